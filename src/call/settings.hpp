#pragma once

#include "call/hints.hpp"
#include "opkit/call.hpp"
#include "sandbox/process/wiring.hpp"

namespace opkit {

class CallObserver;
class LazyView;
struct Door;

/// How full `result`, made with the budget `max_output`, leaves a host's room. Above 1 the host would cut it.
using Fullness = double (*)(const CallResult& result, std::size_t max_output);

/// `CallOptions`, and the switches that only opkit's own surfaces and features set.
struct CallSettings {
  CallMode mode = CallMode::run;
  std::string surface = "library";  ///< Named in the record.
  std::stop_token stop;
  /// Gets the program's bytes as they come, secrets masked, and the result then holds no output.
  /// Returning false says that the reader has gone, which cancels the call.
  std::function<bool(Stream, std::string_view)> on_output;
  /// `on_output` writes both streams to one file. Text then comes through one pipe, which keeps its order.
  bool output_is_joined = false;
  bool bound_output = false;  ///< Put the bounded output into the result even so.
  bool save_output = false;   ///< Save all output as it comes, not just that of a shortened result.
  std::optional<Duration> idle_timeout;  ///< End a program that prints nothing for this long.
  /// Set by a server. It gets the work of making the next call's sandbox, to do after it has answered.
  std::function<void(std::function<void()>)> prepare_next;
  bool idle_only_asleep = false;  ///< Time spent computing, or waiting for a core, is not idle.
  Wiring wiring = Wiring::pipes;
  std::vector<std::string> unset_env;         ///< Left out of the environment that opkit builds.
  std::map<std::string, std::string> masked;  ///< By name: values to mask in output, like the op's secrets.
  /// Asked once before a destructive op, about the plan that then runs. Unset, the call is `denied`.
  std::function<bool(const CallPlan& plan)> approve;
  std::function<void(const ProgressNotice&)> on_progress;
  bool pass_stdin = false;  ///< Hand on this process's standard input, if it is a pipe or a file.
  bool explain = false;     ///< List the existing paths that the command tried and could not see.
  CallObserver* observer = nullptr;
  const Door* door = nullptr;            ///< Set where opkit is to work inside the call.
  LazyView* view = nullptr;              ///< A test's view, for the mode `preview` to run in.
  HintWording wording = hint_for_shell;  ///< Null where the reader is not known yet, as for a job.
  Fullness fullness = nullptr;           ///< Set, the output is shortened until the result fits.
  /// Has the last word on the result of a call that was allowed, before it is recorded.
  std::function<void(CallResult&)> amend;
  std::function<int()> stop_signal;  ///< The one that `stop` stands for. Unset or 0: TERM.
  /// Gives a signal to pass to the program's process group, or 0. Nothing else then cancels the call.
  std::function<int()> next_signal;
  /// Set, the processes that the program leaves behind live on. If there are any, this gets the recorded
  /// result at once, `on_output` gets no more, and the call returns when the last has gone.
  std::function<void(const CallResult&)> answer_early;
  /// With `Wiring::terminal`: gets opkit's end of it, once the program has started.
  std::function<void(int terminal)> on_terminal;
};

inline CallSettings settings_for(const CallOptions& options, std::string surface = "library") {
  return {.mode = options.mode,
          .surface = std::move(surface),
          .stop = options.stop,
          .on_output = options.on_output,
          .masked = options.masked,
          .approve = options.approve,
          .on_progress = options.on_progress};
}

}  // namespace opkit
