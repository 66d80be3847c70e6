#include "features/shell/pipe_failures.hpp"

#include <algorithm>
#include <csignal>
#include <span>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/op/names.hpp"
#include "core/output/excerpt.hpp"
#include "core/output/redact.hpp"
#include "sandbox/os/processes.hpp"
#include "sandbox/policy/hints.hpp"

namespace opkit::shell {
namespace {

using trace::Stage;

constexpr int killed_by = 128;

void add_pipelines(std::string_view script, int depth_left, std::vector<Pipeline>& found) {
  Pipeline open;
  for (auto& stage : trace::parse_whole_script(script)) {
    const bool is_substitution = stage.words.front().text == trace::substitution;
    if ((is_substitution || stage.program() == "eval") && depth_left > 0)
      add_pipelines(stage.words.back().text, depth_left - 1, found);
    if (is_substitution) continue;
    open.push_back(std::move(stage));
    if (open.back().piped) continue;
    if (open.size() > 1) found.push_back(std::move(open));
    open.clear();
  }
}

Pipeline named_stages(const PipeEnding& ending) {
  Pipeline stages;
  for (const auto& command : ending.commands) {
    if (auto parsed = trace::parse_script(command); !parsed.empty())
      stages.push_back(std::move(parsed.front()));
  }
  return stages;
}

// bash names no group. Where the line keeps a pipe of its own open, it names other commands too.
bool agrees_with(const Pipeline& named, Pipeline written) {
  std::erase_if(written, [](const Stage& stage) { return stage.ends_group; });
  const bool names_more = named.size() > written.size();
  return !std::ranges::search(names_more ? named : written, names_more ? written : named, {}, &Stage::name,
                              &Stage::name)
              .empty() &&
         (names_more || named.front().name() == written.front().name());
}

// The pipelines that the ending can be that of.
std::vector<Pipeline> candidates_for(const PipeEnding& ending, const std::vector<PipeEnding>& endings,
                                     std::vector<Pipeline> written) {
  const Pipeline named = named_stages(ending);
  if (named.size() == ending.codes.size()) return {named};
  std::erase_if(written, [&](const Pipeline& pipeline) {
    return pipeline.size() != ending.codes.size() || (!named.empty() && !agrees_with(named, pipeline));
  });
  if (!named.empty()) return written;
  // Where each has run once, their order tells. zsh repeats a pipeline's codes after an assignment or a test.
  for (const bool skips_repeats : {false, true}) {
    std::size_t count = 0;
    std::size_t place = 0;
    for (const auto& other : endings) {
      const bool repeats = skips_repeats && &other != endings.data() && (&other - 1)->codes == other.codes;
      if (other.codes.size() == ending.codes.size() && !repeats) ++count;
      if (&other == &ending) place = count - 1;
    }
    if (count == written.size()) return {written[place]};
  }
  return written;
}

// As in `for …; do CONDITION && echo …; done | sort`.
bool has_code_of_condition(const Stage& stage) {
  return stage.ends_group && stage.after == "&&" && is_one_of(stage.program(), {"echo", "printf"});
}

// Finding nothing, or a difference, is such a program's answer.
bool is_an_answer(const Stage& stage, int code) {
  constexpr int from_xargs = 123;
  const auto searches = [](std::string_view program) {
    return is_one_of(program, {"grep", "egrep", "fgrep", "zgrep", "rg", "ag", "pgrep"});
  };
  const bool runs_a_search = std::ranges::any_of(stage.words, searches, &trace::Word::text);
  if (stage.program() == "xargs") return code == from_xargs && runs_a_search;
  if (code != 1) return false;
  if (stage.program() == "find") return runs_a_search && stage.has("+");
  return has_code_of_condition(stage) || searches(stage.program()) ||
         is_one_of(stage.name(), {"git grep", "git diff", "git config", "git check-ignore"}) ||
         is_one_of(stage.program(), {"diff", "cmp", "which", "pidof", "lsof", "read", "test", "[", "[["});
}

// A loop in the middle of a pipeline is read as the end of one and the start of another.
bool is_a_loops_answer(const std::vector<Pipeline>& written, int code) {
  const auto is_loop = [](const Pipeline& pipeline) { return pipeline.front().ends_group; };
  return std::ranges::any_of(written, is_loop) && std::ranges::all_of(written, [&](const Pipeline& pipeline) {
           return !is_loop(pipeline) || is_an_answer(pipeline.front(), code);
         });
}

// Nothing where it counts bytes, or in a way that is not plain.
std::optional<std::uint64_t> lines_wanted_by(const Stage& head) {
  constexpr std::uint64_t by_default = 10;
  if (head.words.size() == 1) return by_default;
  std::string flags;
  for (const auto& word : std::span(head.words).subspan(1)) flags += word.text;
  return parse_number<std::uint64_t>(std::string_view(flags).substr(flags.starts_with("-n") ? 2 : 1));
}

enum class Reader : std::uint8_t { stayed, may_have_left, left };

// A program that ignores SIGPIPE picks a code of its own when its reader leaves.
Reader reader_of(std::span<const Stage> later, int code, const std::string& output) {
  constexpr int python_could_not_flush = 120;
  const auto can_leave = [](const Stage& stage) {
    return is_one_of(stage.program(), {"head", "grep", "rg", "sed", "awk"});
  };
  if (std::ranges::none_of(later, can_leave)) return Reader::stayed;
  if (code == python_could_not_flush || mentions(output, {"broken pipe", "brokenpipe", "epipe"}))
    return Reader::left;
  const auto head = std::ranges::find(later, "head", &Stage::program);
  if (head == later.end()) return Reader::stayed;
  const bool is_whole = head + 1 == later.end() && !contains(output, "[... ");
  // The sample has one newline of its own.
  return is_whole && count_newlines(output) <= lines_wanted_by(*head) ? Reader::stayed
                                                                      : Reader::may_have_left;
}

std::string command_of(const Stage& stage) {
  Strings words;
  for (const auto& word : stage.words) words.push_back(word.text);
  words = redact_words(words);
  for (auto& word : words) {
    if (contains(word, " ")) word = shell_words({word});
  }
  return quotation(join(words, " "));
}

// Null where the stage's code is no failure, or may be none.
Json failure_at(std::size_t index, int code, const std::vector<Pipeline>& candidates,
                const std::string& output) {
  Json failure{{"stage", index + 1}, {"exit_code", code}};
  for (const auto& pipeline : candidates) {
    const Reader reader = reader_of(std::span(pipeline).subspan(index + 1), code, output);
    if (reader == Reader::left || is_an_answer(pipeline[index], code)) return {};
    if (reader == Reader::may_have_left && code < killed_by) failure["reader_may_have_left"] = true;
  }
  const auto is_like_first = [&](const Pipeline& pipeline) {
    return !has_code_of_condition(pipeline[index]) &&
           command_of(pipeline[index]) == command_of(candidates.front()[index]);
  };
  if (!candidates.empty() && std::ranges::all_of(candidates, is_like_first))
    failure["command"] = command_of(candidates.front()[index]);
  return failure;
}

std::string failure_in_words(const Json& failure) {
  const int code = failure.value("exit_code", 0);
  std::string cause = code > killed_by ? signal_name(code - killed_by) : "";
  if (code == trace::timeout_exit_code) cause = "that of `timeout`";
  return fmt::format(
      "{} exited with code {}{}{}",
      failure.contains("command") ? '`' + text_member(failure, "command") + '`'
                                  : fmt::format("stage {}", failure.value("stage", 0)),
      code, cause.empty() ? "" : " (" + cause + ')',
      failure.contains("reader_may_have_left") ? ", perhaps only because `head` stopped reading" : "");
}

}  // namespace

std::vector<Pipeline> pipelines_in(std::string_view script) {
  constexpr int deepest = 4;
  std::vector<Pipeline> found;
  if (contains(script, "|")) add_pipelines(script, deepest, found);
  return found;
}

void report_pipe_failures(const std::vector<PipeEnding>& endings, const std::vector<Pipeline>& written,
                          std::string_view output, CallResult& result) {
  constexpr std::size_t most_listed = 20;
  constexpr std::size_t most_named = 3;
  const std::string lowered = lower_case(output);
  Json failures = Json::array();
  for (const auto& ending : endings) {
    for (std::size_t index = 0; index + 1 < ending.codes.size() && failures.size() < most_listed; ++index) {
      const int code = ending.codes[index];
      if (code == 0 || code == killed_by + SIGPIPE) continue;
      const auto candidates = candidates_for(ending, endings, written);
      if (candidates.empty() && index > 0 && is_a_loops_answer(written, code)) continue;
      Json failure = failure_at(index, code, candidates, lowered);
      if (!failure.is_null() && std::ranges::count(failures, failure) == 0)
        failures.push_back(std::move(failure));
    }
  }
  if (failures.empty()) return;
  Strings named;
  for (const auto& failure : failures) named.push_back(failure_in_words(failure));
  result.notes.insert(result.notes.begin(), "a pipe hid that " + list_some(named, most_named));
  result.details["pipe_failures"] = std::move(failures);
}

}  // namespace opkit::shell
