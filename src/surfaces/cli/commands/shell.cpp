#include "features/shell/shell.hpp"

#include <unistd.h>

#include <csignal>

#include "call/toolbox.hpp"
#include "features/shell/arrival.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/front.hpp"
#include "surfaces/cli/terminal_relay.hpp"

namespace opkit::cli {
namespace {

Result<shell::Arrival> arrival_of(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  const shell::Line given{.text = line.value("-c"),
                          .host = line.value("--host").value_or(""),
                          .shell = line.value("--program").value_or("")};
  if (line.has("--workspace")) return shell::receive(given, line.values("--workspace"));
  return invocation.toolbox().map([&](const Toolbox& toolbox) { return shell::Arrival{toolbox, given, {}}; });
}

// The caller's side of one line: its signals, its terminal and its exit code.
class ShellCaller {
 public:
  ShellCaller(const Invocation& invocation, Front front)
      : invocation_(invocation), front_(std::move(front)) {}

  void attach(CallSettings& options, bool is_interactive) {
    Front::collect_signals();
    options.next_signal = [this] { return front_.next_signal(); };
    options.answer_early = [this](const CallResult& result) { answer(result, true); };
    if (options.on_output) {
      // Where a signal has made opkit give up on a stalled reader, that signal is to end the line.
      options.on_output = [](Stream stream, std::string_view bytes) {
        return print(stream, bytes) || print_error(stream) == EINTR;
      };
    }
    if (!is_interactive) return;
    options.wiring = Wiring::terminal;
    options.on_terminal = [this](int terminal) { relay_.emplace(terminal); };
  }

  int answer(const CallResult& result, bool goes_on) {
    constexpr int by_signal = 128;
    if (code_) return *code_;
    relay_.reset();
    const int signal = result.signal.value_or(0);
    const bool is_callers_doing =
        front_.has_got(signal) || (signal == SIGPIPE && print_error(Stream::out) == EPIPE);
    code_ = is_callers_doing && !invocation_.line.has("--json")
                ? by_signal + signal
                : deliver({.result = result}, invocation_.line, ExitStyle::wrapper, invocation_.speaker);
    if (goes_on) Front::part_from_caller();
    // Otherwise the front reaps this process: the basic level is that of containers, whose first process may
    // never collect an orphan.
    if (goes_on || is_callers_doing || result.sandbox == SandboxLevel::full)
      front_.release(*code_, is_callers_doing ? signal : 0);
    return *code_;
  }

 private:
  const Invocation& invocation_;
  Front front_;
  std::optional<TerminalRelay> relay_;
  std::optional<int> code_;
};

Result<Report> run_shell(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  // Codex gives a command a terminal only where the model has asked for one, to type into.
  const bool is_interactive =
      (!line.has("-c") || line.value("--host") == "codex") && isatty(STDIN_FILENO) != 0;
  if (is_interactive && line.has("--json"))
    return fail(Outcome::invalid, "an interactive shell has no --json", "give it a line with -c LINE");
  const auto arrival = arrival_of(invocation);
  if (!arrival) return fail(arrival.error());
  if (arrival->refusal)
    return Report{.result =
                      refuse_call(arrival->toolbox, shell::op_name, *arrival->refusal, {.surface = "shell"})};
  auto front = Front::leave_behind(is_interactive);
  if (!front) return fail(front.error());
  ShellCaller caller(invocation, std::move(*front));

  auto options = call_options(line);
  if (!options) return fail(options.error());
  caller.attach(*options, is_interactive);
  return Report{.done = caller.answer(shell::run_line(arrival->toolbox, arrival->line, *options), false)};
}

}  // namespace

Command shell_command() {
  return {
      .details =
          "The line runs unchanged in your bash or zsh, in the workspace's shared sandbox,\n"
          "with the standing grants and no timeout. opkit exits with its code.\n"
          "What it starts in the background lives on; `opkit sandbox status` lists that.\n"
          "Without -c you get a shell inside, or it reads a script from standard input.",
      .flags = {{"-c", "LINE", "The command line to run"},
                {"--host", "HOST", "The agent host that reads the output"},
                {"--workspace", "DIR", "With --host: a workspace that the current folder must lie in", true},
                {"--program", "PATH", "The bash or zsh to run, in place of yours"}},
      .examples = {"opkit shell -c 'make test | tail'", "opkit shell -c 'npm start >server.log 2>&1 &'",
                   "opkit shell"},
      .exit_style = ExitStyle::wrapper,
      .records_refusals = true,
      .handler = run_shell};
}

}  // namespace opkit::cli
