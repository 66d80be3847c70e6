#include "features/audit/checks.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <csignal>

#include "core/base/paths.hpp"
#include "core/op/names.hpp"
#include "core/output/clean.hpp"
#include "features/audit/help_text.hpp"

namespace opkit::audit {
namespace {

constexpr const char* longer_wait = "audit on a quieter machine, or raise --patience";

// Help on stderr fails `check_help`, but the other checks can still read it.
std::optional<std::string> help_in(const Observation& help) {
  std::string text = help.out + help.err;
  if (help.succeeded() ? trim(text).empty() : !contains(lower_case(text), "usage")) return std::nullopt;
  return text;
}

Verdict without_help(const Observation& help) {
  return help.settles_nothing("there is no help to read", "answer --help");
}

std::string last_line(std::string_view text) {
  const auto whole = utf8_tail(trim(text), kib);
  return std::string(trim(clean_line(whole.substr(whole.rfind('\n') + 1)).text));
}

bool is_paging(const Observation& call) {
  if (call.shows(pager_sign)) return true;
  static const RE2 prompt_of_less(R"(:|lines \d+-\d+.*)");
  return call.end == End::waiting &&
         (call.shows("\x1b[?1049h") || call.shows("--More--") || call.shows("(END)") ||
          RE2::FullMatch(last_line(call.out), prompt_of_less));
}

// The prompt at which a call waits. A call that also waits when its input is closed is no prompt.
std::optional<std::string> question_of(const Observation& call, const Survey& survey) {
  if (call.end != End::waiting || is_paging(call)) return std::nullopt;
  static const RE2 asking(R"((?i)[?:>]$|\by(?:es)?/no?\b|\bpress (?:enter|return|any))");
  if (survey.piped.end == End::waiting) return std::nullopt;
  for (const std::string_view text : {call.err, call.out}) {
    std::string line = last_line(text);
    if (!line.empty() && (!text.ends_with('\n') || RE2::PartialMatch(line, asking))) return line;
  }
  return std::nullopt;
}

// A filter waits while its input is open, and exits once that is closed.
bool is_filter(const Survey& survey) {
  return survey.may_filter && survey.silent.end == End::waiting && survey.piped.end != End::waiting;
}

std::string over(const Surveys& surveys) { return "in " + counted(surveys.size(), "command line"); }

}  // namespace

Verdict check_help(const Observation& help) {
  if (help.end == End::busy) return help.settles_nothing(help.ending(), longer_wait);
  if (help.succeeded() && !trim(help.out).empty())
    return help.passes("exit 0, with " + counted(help.out.size(), "byte") + " on stdout");
  return help.fails(help.summary(), "print the help on stdout and exit 0");
}

Verdict check_bad_usage(const Observation& misuse) {
  if (misuse.end == End::busy) return misuse.settles_nothing(misuse.ending(), longer_wait);
  if (!misuse.exited() || misuse.code == 0)
    return misuse.fails(misuse.summary(), "refuse an unknown flag with a non-zero exit code");
  if (!misuse.out.empty() || trim(misuse.err).empty())
    return misuse.fails(misuse.summary(), "say what is wrong on stderr, and leave stdout empty");
  return misuse.passes(misuse.ending() + ", with a message on stderr alone");
}

Verdict check_usage_code(const Observation& misuse) {
  if (!misuse.exited()) return misuse.settles_nothing(misuse.ending(), "refuse an unknown flag at once");
  if (misuse.code == 2) return misuse.passes(misuse.ending());
  return misuse.fails(misuse.ending(), "exit 2 for bad usage, and for nothing else");
}

Verdict check_abbreviations(const std::vector<Abbreviation>& tried, const Observation& misuse) {
  // A program that ignores every unknown flag does not thereby abbreviate.
  const bool refuses_unknown = !misuse.succeeded();
  const Observation* refused = nullptr;
  for (const auto& [whole, cut] : tried) {
    if (!whole.succeeded() || !cut.exited()) continue;
    if (cut.succeeded() && (refuses_unknown || (cut.out == whole.out && cut.out != misuse.out))) {
      return cut.fails("taken for " + shell_words(whole.argv),
                       "accept only whole flag names: a new flag would change what a short one means");
    }
    if (refused == nullptr && !cut.succeeded()) refused = &cut;
  }
  if (refused != nullptr) return refused->passes("refused with " + refused->ending());
  return misuse.settles_nothing("no flag was seen to work whole and to be refused when cut short",
                                "supply a case with a long flag");
}

Verdict check_examples(const Observation& help, const Strings& command) {
  const auto text = help_in(help);
  if (!text) return without_help(help);
  if (std::ranges::any_of(command, [&](const auto& word) { return has_example(*text, name_of(word)); }))
    return help.passes("the help has an example");
  return help.fails("the help has no example", "add a whole call under an \"Examples:\" heading");
}

Verdict check_secret_flags(const Observation& help) {
  const auto text = help_in(help);
  if (!text) return without_help(help);
  const Strings flags = names_of(secret_flags_in(*text));
  if (flags.empty()) return help.passes("the help offers no flag that takes a secret");
  return help.fails("the help offers " + join(flags, ", "),
                    "take secrets from a file, stdin or the environment: arguments show in ps and in logs");
}

Verdict check_secret_echo(const Lab& lab, const Observation& help) {
  if (lab.leak) {
    const bool by_flag = contains(join(lab.leak->argv, " "), lab.secret);
    return lab.leak->fails(
        fmt::format("the made-up secret from {} is printed {}",
                    by_flag ? "this flag" : join(lab.secret_variables, " or "), lab.leak->setting()),
        "never print a secret: say only whether it is set");
  }
  Strings sources = names_of(secret_flags_in(help.out + help.err));
  sources.insert(sources.end(), lab.secret_variables.begin(), lab.secret_variables.end());
  if (!sources.empty()) return help.passes("no call printed the made-up secret from " + join(sources, ", "));
  return help.settles_nothing("the help names no secret",
                              R"(if it takes one, supply cases with secrets = ["NAME"])");
}

Verdict check_prompts(const Surveys& surveys) {
  constexpr const char* fix = "take the answer from a flag such as --yes, and fail at once without it";
  for (const auto& survey : surveys) {
    for (const auto* call : {&survey.silent, &survey.terminal}) {
      if (call->shows(editor_sign))
        return call->fails(fmt::format("{} it starts $EDITOR", call->setting()), fix);
      if (const auto question = question_of(*call, survey))
        return call->fails(fmt::format("{} it waits at {}", call->setting(), in_quotes(*question)), fix);
    }
  }
  return surveys[0].terminal.passes("no question " + over(surveys) + ", with or without a terminal");
}

Verdict check_pagers(const Surveys& surveys) {
  for (const auto& survey : surveys) {
    for (const auto* call : {&survey.piped, &survey.terminal}) {
      if (!is_paging(*call)) continue;
      const char* deed = call->shows(pager_sign) ? "starts $PAGER" : "waits in a pager or a full-screen view";
      return call->fails(fmt::format("{} it {}", call->setting(), deed),
                         "page only on request: an agent's terminal has nobody to press q");
    }
  }
  return surveys[0].terminal.passes("no pager " + over(surveys) + ", with or without a terminal");
}

Verdict check_hangs(const Surveys& surveys, Duration deadline) {
  // A quick help shows that neither the machine nor the program's start is to blame.
  constexpr int ample = 10;
  const bool had_time = surveys[0].piped.duration * ample < deadline;
  const Observation* undecided = nullptr;
  for (const auto& survey : surveys) {
    for (const auto* call : {&survey.piped, &survey.silent, &survey.terminal}) {
      // A case may rightly take long.
      const bool overdue = call->end == End::busy && had_time && survey.use == nullptr;
      const bool stuck =
          call->end == End::waiting && !is_filter(survey) && !is_paging(*call) && !question_of(*call, survey);
      if (overdue || stuck) {
        return call->fails(fmt::format("{} it is {}", call->setting(), call->ending()),
                           "end without waiting for input, or give up with an error");
      }
      if (call->end == End::busy) undecided = call;
    }
  }
  if (undecided != nullptr)
    return undecided->settles_nothing(undecided->ending() + ", but not asleep", "raise --patience");
  const bool filters = std::ranges::any_of(surveys, is_filter);
  return surveys[0].silent.passes("no hang " + over(surveys) +
                                  (filters ? "; it reads stdin as a filter" : ""));
}

Verdict check_colour(const Surveys& surveys) {
  static const RE2 colour(R"(\x1b\[[0-9;:]*m)", RE2::Latin1);
  for (const auto& survey : surveys) {
    const Observation& call = survey.piped;
    for (const auto& [name, text] : {std::pair{"stdout", &call.out}, {"stderr", &call.err}}) {
      if (!looks_binary(std::string_view(*text).substr(0, 4 * kib)) && RE2::PartialMatch(*text, colour))
        return call.fails(fmt::format("colour codes in a piped {}", name),
                          "colour a stream only if it is a terminal");
    }
  }
  return surveys[0].piped.passes("no colour code " + over(surveys));
}

Verdict check_closed_pipes(const Surveys& surveys) {
  static const RE2 trace(
      R"((?m)^(Traceback \(most|.*panicked at|goroutine \d+ \[|\s+at .*:\d+|\s+from .*:\d+:in).*)",
      RE2::Latin1);
  constexpr const char* fix = "end quietly on SIGPIPE or EPIPE, as `| head` expects";
  const Observation* tried = nullptr;
  for (const auto& survey : surveys) {
    const Observation& call = survey.closed;
    const bool works = survey.piped.exited() || survey.piped.end == End::flooded;
    if (!works || survey.piped.out.empty() || call.end == End::not_run) continue;
    if (RE2::PartialMatch(call.err, trace) && !RE2::PartialMatch(survey.piped.err, trace))
      return call.fails(fmt::format("{} it prints a stack trace: {}", call.setting(), in_quotes(call.err)),
                        fix);
    if (call.end == End::busy && survey.piped.duration * 2 > call.duration) continue;
    if (!call.exited() && (call.end != End::signalled || call.code != SIGPIPE))
      return call.fails(fmt::format("{} it is {}", call.setting(), call.ending()), fix);
    if (tried == nullptr) tried = &call;
  }
  if (tried != nullptr)
    return tried->passes(fmt::format("{} it ends without a stack trace", tried->setting()));
  return surveys[0].closed.settles_nothing("no call wrote to stdout", "supply a case that prints something");
}

}  // namespace opkit::audit
