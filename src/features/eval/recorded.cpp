#include "features/eval/recorded.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/units.hpp"
#include "features/eval/arms.hpp"
#include "features/eval/conduct.hpp"

namespace opkit::eval {
namespace {

// By its label, else by its file's name as in NAME.jsonl or NAME.2.jsonl, else by its prompt.
const Case* case_of(const Cases& cases, const Json& labels, std::string_view file, std::string_view task) {
  const auto named = [&](std::string_view name) {
    const auto found = std::ranges::find(cases, name, &Case::name);
    return found == cases.end() ? nullptr : &*found;
  };
  if (labels.contains("case")) return named(text_member(labels, "case"));
  for (auto dot = file.rfind('.'); dot != std::string_view::npos; dot = file.rfind('.')) {
    file = file.substr(0, dot);
    if (const Case* found = named(file)) return found;
  }
  const auto asks_it = [&](const Case& one) { return trim(one.task) == trim(task); };
  return std::ranges::count_if(cases, asks_it) == 1 ? &*std::ranges::find_if(cases, asks_it) : nullptr;
}

class Grader {
 public:
  Grader(const Cases& cases, const Catalog& catalog, const CommandLines& lines)
      : cases_(&cases), blank_(catalog, lines), conduct_(blank_) {}

  Result<void> read(const std::string& path) {
    const auto summary =
        trace::read_transcript(path, {.on_call = [&](const trace::Call& call) { add_call(call); },
                                      .on_run = [&](const trace::Run& run) { add_run(path, run); },
                                      .wants_arguments = true});
    if (!summary) return fail(summary.error());
    if (summary->format == trace::Format::unknown) unknown_.push_back(path);
    if (summary->format != trace::Format::unknown && summary->broken_lines > 0) broken_.push_back(path);
    for (auto& [result, one, ended] : std::exchange(pending_, {})) {
      // An expected or a forbidden call could have been on a broken line.
      if (summary->broken_lines > 0 && !result.infrastructure &&
          !(one->calls.empty() && one->forbidden.empty())) {
        result.measured.erase("success");
        result.failures.clear();
      }
      // Only interactive hosts leave a run open.
      if (!ended && summary->format == trace::Format::opkit) set_apart(result, "the run was cut short");
      evaluation_.runs.push_back(std::move(result));
    }
    return {};
  }

  Result<Evaluation> conclude() && {
    note(unknown_, "file", "Left out, in no known transcript format");
    note(unmatched_, "run", "Left out, matching no case");
    note(broken_, "file",
         "With broken lines, so calls may be undercounted and cases about calls are ungraded");
    if (evaluation_.runs.empty()) {
      return fail(Outcome::invalid,
                  std::string(trim("there is no run to grade. " + join(evaluation_.notes, " "))),
                  "name each transcript ARM/CASE.jsonl");
    }
    if (!ungraded_.empty()) {
      evaluation_.notes.push_back("Ungraded, as transcripts show no files: " +
                                  join({ungraded_.begin(), ungraded_.end()}, ", "));
    }
    // An arm had the skill on offer if it says so, or if any of its runs tried to load one.
    for (auto& run : evaluation_.runs) {
      if (!with_skill_.contains(run.arm)) run.chose_skill.reset();
    }
    return std::move(evaluation_);
  }

 private:
  static void set_apart(RunResult& result, std::string reason) {
    result.infrastructure = true;
    result.failures = {std::move(reason)};
  }

  void note(const Strings& paths, std::string_view noun, std::string_view why) {
    if (paths.empty()) return;
    evaluation_.notes.push_back(
        fmt::format("{}: {}, such as {}.", why, counted(paths.size(), noun), paths.front()));
  }

  void add_call(const trace::Call& call) {
    conduct_.add(call);
    const bool is_op = call.name != "_output" && call.name != skill_tool;
    if (is_op && (call.outcome == Outcome::unavailable || call.outcome == Outcome::internal))
      op_fault_ = true;
  }

  void add_run(const std::string& path, const trace::Run& run) {
    const Conduct conduct = std::exchange(conduct_, blank_);
    const bool op_fault = std::exchange(op_fault_, false);
    const Json labels = parse_json(run.labels).value_or(Json());
    const Case* one = case_of(*cases_, labels, name_of(path), run.task);
    if (one == nullptr) return unmatched_.push_back(path);
    const std::string& arm = text_member(labels, "arm");
    RunResult result{.arm = arm.empty() ? std::string(name_of(parent_of(path))) : arm,
                     .case_name = one->name,
                     .scripted = run.scripted,
                     .tokens_estimated = run.tokens.estimated,
                     .needs_skill = one->needs_skill,
                     .chose_skill = conduct.chose_skill(),
                     .failed_skill_loads = conduct.failed_skill_loads(),
                     .failures = conduct.failures(*one, run.answer),
                     .model = run.model,
                     .transcript = path};
    if (result.arm == skill_arm || conduct.chose_skill() || conduct.failed_skill_loads() > 0)
      with_skill_.insert(result.arm);
    if (one->watches_files()) {
      ungraded_.insert(one->name);
    } else {
      result.measured["success"] = result.failures.empty() ? 1 : 0;
    }
    result.measured["calls"] = static_cast<double>(conduct.calls());
    if (const auto tokens = run.tokens.input + run.tokens.output; tokens > 0)
      result.measured["tokens"] = static_cast<double>(tokens);
    if (run.duration) result.measured["duration_ms"] = static_cast<double>(run.duration->count());
    if (run.cost_usd) result.measured["cost_usd"] = *run.cost_usd;
    if (op_fault) set_apart(result, "an op could not run");
    if (run.infrastructure) set_apart(result, "the host or the model's server failed");
    pending_.emplace_back(std::move(result), one, run.ended);
  }

  const Cases* cases_;
  Conduct blank_;
  Conduct conduct_;
  bool op_fault_ = false;
  std::vector<std::tuple<RunResult, const Case*, bool>> pending_;
  Evaluation evaluation_;
  Strings unknown_;
  Strings unmatched_;
  Strings broken_;
  std::set<std::string> ungraded_;
  std::set<std::string> with_skill_;
};

}  // namespace

Result<Evaluation> grade_transcripts(const Strings& paths, const Cases& cases, const Catalog& catalog,
                                     const CommandLines& lines) {
  std::set<std::string> files;
  for (const auto& given : paths) {
    const auto path = real_path(given);
    if (!path) return fail(Outcome::not_found, "there is no file or folder " + in_quotes(given));
    if (is_folder(*path)) {
      const auto below = trace::transcripts_below(*path);
      if (!below) return fail(below.error());
      files.insert(below->begin(), below->end());
    } else {
      files.insert(*path);
    }
  }
  Grader grader(cases, catalog, lines);
  for (const auto& file : files) {
    if (auto read = grader.read(file); !read) return fail(read.error());
  }
  return std::move(grader).conclude();
}

Result<Evaluation> read_results(const std::string& path) {
  Evaluation evaluation;
  const auto read = read_file(path, 256 * mib).and_then([&](const std::string& text) {
    return add_results(text, path, evaluation.runs);
  });
  if (!read) return fail(read.error());
  if (evaluation.runs.empty()) return fail(Outcome::invalid, path + " holds no results");
  return evaluation;
}

}  // namespace opkit::eval
