#include "surfaces/cli/report.hpp"

#include <cerrno>
#include <csignal>

#include "call/result.hpp"
#include "core/base/columns.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "surfaces/cli/console.hpp"

namespace opkit::cli {
namespace {

bool reader_has_gone() { return print_error(Stream::out) == EPIPE || print_error(Stream::err) == EPIPE; }

int wrapper_exit_code(const CallResult& result) {
  constexpr int timed_out = 124;
  constexpr int refused = 125;
  constexpr int cannot_run = 126;
  constexpr int no_such_program = 127;
  constexpr int by_signal = 128;
  const int own = result.exit_code.value_or(result.ok() ? 0 : refused);
  if (traits(result.outcome).refusal) return own == cannot_run || own == no_such_program ? own : refused;
  if (result.outcome == Outcome::timeout) return timed_out;
  if (result.outcome == Outcome::killed) return by_signal + result.signal.value_or(SIGKILL);
  if (result.outcome != Outcome::cancelled) return own;
  if (stopping_signal() != 0) return by_signal + stopping_signal();
  return reader_has_gone() ? by_signal + SIGPIPE : refused;
}

std::string outcome_line(const CallResult& result, ExitStyle style, std::string_view name) {
  const OutcomeTraits& outcome = traits(result.outcome);
  if (result.outcome == Outcome::ok || result.outcome == Outcome::empty) {
    return result.message.empty() ? "" : fmt::format("{}: {}\n", name, result.message);
  }
  if (result.outcome == Outcome::cancelled && reader_has_gone()) return {};
  if (result.outcome == Outcome::failed && style == ExitStyle::wrapper && result.hint.empty()) return {};
  return fmt::format("{}: {}: {}\n", name, outcome.name,
                     result.message.empty() ? outcome.meaning : result.message);
}

std::string preview_text(const Changes& changes, Outcome outcome) {
  Rows rows;
  for (const auto& change : changes.listed) rows.push_back({std::string(name_of(change.kind)), change.path});
  return fmt::format("opkit: preview: {}{} would change\n{}{}",
                     is_cut_short(outcome) ? "it did not finish; up to there " : "",
                     counted(changes.listed.size() + changes.omitted, "path"), columns(std::move(rows), "  "),
                     *changes.diff);
}

void write_plain(const Report& report, ExitStyle style, std::string_view name) {
  const CallResult& result = report.result;
  if (!traits(result.outcome).refusal) {
    print(Stream::out,
          printable(report.text + columns(member_rows(result.plan ? result.plan->to_json()
                                                                  : member(result.details, "plan")))));
  }
  if (result.changes && result.changes->diff) say(preview_text(*result.changes, result.outcome));
  say(outcome_line(result, style, name));
  if (!result.hint.empty()) say(fmt::format("hint: {}\n", result.hint));
  for (const auto& note : result.notes) say(fmt::format("note: {}\n", note));
  if (result.details.contains("allow"))
    say(fmt::format("for every call: {}\n", text_member(result.details, "allow")));
}

void write_bare_json(const CallResult& result) {
  if (result.data && !traits(result.outcome).refusal) print(Stream::out, dump_json(*result.data) + '\n');
  if (!result.ok()) {
    print(Stream::err, error_line(result));
    return;
  }
  for (const auto& note : result.notes) say(fmt::format("note: {}\n", note));
}

int write_report(const Report& report, const CommandLine& line, ExitStyle style, const Speaker& speaker) {
  const CallResult& result = report.result;
  const Stream stream = traits(result.outcome).refusal ? Stream::err : Stream::out;
  if (line.has("--json") && speaker.embeds) {
    write_bare_json(result);
  } else if (line.has("--json")) {
    print(stream, dump_json(result.to_json()) + '\n');
  } else if (line.has("--brief") && report.text.empty()) {
    const std::string text = printable(result.brief());
    print(stream, text.ends_with('\n') ? text : text + '\n');
  } else {
    write_plain(report, style, speaker.name);
  }
  return style == ExitStyle::wrapper ? wrapper_exit_code(result) : traits(result.outcome).exit_code;
}

// A reader may leave when it has seen enough; any other failure has lost output.
bool output_is_lost() {
  const int error = print_error(Stream::out);
  return error != 0 && error != EPIPE && error != EINTR;
}

}  // namespace

Report Report::of(Json data, std::string text, Outcome outcome) {
  Report report{.text = std::move(text)};
  report.result.outcome = outcome;
  report.result.data = std::move(data);
  return report;
}

std::string error_line(const CallResult& result) {
  const OutcomeTraits& outcome = traits(result.outcome);
  std::string message = result.message.empty() ? std::string(outcome.meaning) : result.message;
  if (!result.hint.empty()) message += "; " + result.hint;
  return dump_json({{"error", outcome.name}, {"message", message}}) + '\n';
}

int deliver(const Report& report, const CommandLine& line, ExitStyle style, const Speaker& speaker) {
  if (report.done) return *report.done;
  if (!output_is_lost()) {
    const int code = write_report(report, line, style, speaker);
    if (!output_is_lost()) return code;
  }
  const Error lost{Outcome::unavailable,
                   "cannot write to standard output: " + error_text(print_error(Stream::out))};
  return write_report({.result = CallResult::from(lost, report.result.op)}, line, style, speaker);
}

}  // namespace opkit::cli
