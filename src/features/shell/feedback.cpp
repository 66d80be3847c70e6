#include "features/shell/feedback.hpp"

#include <unistd.h>

#include <algorithm>

#include "call/standing.hpp"

namespace opkit::shell {
namespace {

constexpr TextSize most_remarks{.bytes = 2500, .lines = 20};

// As the command line prints them.
TextSize size_of_remarks(const CallResult& result, const Strings& later_notes) {
  TextSize size;
  if (!result.ok() && (result.outcome != Outcome::failed || !result.hint.empty()))
    size.add(fmt::format("\nopkit: {}: {}\n", traits(result.outcome).name, printable(result.message)));
  if (!result.hint.empty()) size.add(fmt::format("hint: {}\n", printable(result.hint)));
  for (const Strings* notes : {&result.notes, &later_notes}) {
    for (const auto& note : *notes) size.add(fmt::format("\nnote: {}\n", printable(note)));
  }
  return size;
}

void bound_remarks(CallResult& result) {
  const auto clip = [](std::string& text) {
    constexpr std::size_t longest = most_remarks.bytes / 3;
    if (text.size() > longest) text = std::string(utf8_head(text, longest)) + " [... cut]";
  };
  clip(result.message);
  clip(result.hint);
  std::ranges::for_each(result.notes, clip);
  while (!result.notes.empty() && !size_of_remarks(result, {}).fits({most_remarks.bytes, most_remarks.lines}))
    result.notes.pop_back();
}

// An opkit inside the line has met the same refusal, and has said so itself.
void drop_repeated_remarks(Capture& capture, CallResult& result) {
  if (result.notes.empty() && result.hint.empty()) return;
  const std::string output = capture.sample();
  const auto was_said = [&](const std::string& remark) { return contains(output, ": " + remark + '\n'); };
  std::erase_if(result.notes, was_said);
  if (was_said(result.hint)) result.hint.clear();
}

}  // namespace

Feedback::Feedback(ShellCall& call)
    : script_(call.line.text.value_or("")), pipelines_(pipelines_in(script_)) {
  if (!pipelines_.empty() && !PipeWatch::would_disturb(call.dialect, script_)) watch_.emplace(call.dialect);
  const auto* host = std::ranges::find(host_outputs, call.line.host, &HostOutput::id);
  if (host != host_outputs.end() && call.options.on_output) {
    stream_.emplace(host->shell, STDOUT_FILENO,
                    [print = call.options.on_output](auto bytes) { return print(Stream::out, bytes); });
    call.options.on_output = [this](Stream /*stream*/, std::string_view bytes) {
      return stream_->add(bytes);
    };
    // Every host shows the two streams as one text, with one limit.
    call.options.output_is_joined = true;
    call.op.max_output = host->shell.success.bytes;
  }
  call.options.observer = this;
  call.finishers.emplace_back([this](CallResult& result) { finish(result); });
}

std::vector<int> Feedback::descriptors() const {
  return watch_ && watch_->descriptor() >= 0 ? std::vector{watch_->descriptor()} : std::vector<int>();
}

void Feedback::starting(const AuthorisedCall& authorised, const std::string& id) {
  id_ = id;
  if (authorised.plan.standing) standing_notes_ = authorised.plan.standing->notes;
}

void Feedback::launching(Strings& argv, std::map<std::string, std::string>& environment) {
  if (watch_) watch_->install(argv, environment);
}

void Feedback::keep_output(Capture& capture) {
  const std::string problem = capture.keep_saved();
  rest_ = problem.empty() ? hint_for_shell(SavedRest{id_}) : "the rest was not saved: " + problem;
}

void Feedback::running(Capture& capture) {
  if (!stream_) return;
  if (rest_.empty() && stream_->may_overflow({})) keep_output(capture);
  stream_->release_overdue(rest_);
}

// Hints come from the paths and variables that the line names, and not from those of a script around it.
void Feedback::ended(Strings& argv) {
  if (!script_.empty()) argv = {argv.front(), "-c", script_};
}

void Feedback::reporting(Capture& capture, CallResult& result) {
  drop_repeated_remarks(capture, result);
  if (const auto endings = watch_ ? watch_->endings() : std::vector<PipeEnding>(); !endings.empty())
    report_pipe_failures(endings, pipelines_, capture.sample(), result);
  if (!stream_ || !stream_->may_overflow(most_remarks + size_of_remarks({}, standing_notes_))) return;
  keep_output(capture);
  lines_ = capture.lines(Stream::out);
}

void Feedback::finish(CallResult& result) {
  // The shell's own failure needs no line, so that a refusal takes only one.
  if (result.outcome == Outcome::failed && !result.hint.empty())
    result.notes.push_back(std::exchange(result.hint, {}));
  if (!stream_) return;
  bound_remarks(result);
  const bool has_failed = !result.ok() || result.details.contains("pipe_failures");
  stream_->finish({.ok = result.ok(),
                   .remarks = size_of_remarks(result, standing_notes_),
                   .lines = lines_,
                   .focus = has_failed ? Focus::cause : Focus::start_and_errors,
                   .rest = rest_});
}

}  // namespace opkit::shell
