#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "call/settings.hpp"
#include "core/base/temp_folder.hpp"
#include "features/audit/audit.hpp"

namespace opkit::audit {

enum class End : std::uint8_t {
  not_run,
  exited,
  signalled,
  waiting,  ///< Asleep and silent for longer than the audit's patience.
  busy,     ///< Still at work at the deadline.
  flooded,  ///< Stopped for printing more than is kept.
};

/// What one call did.
struct Observation {
  Strings argv;
  Wiring wiring = Wiring::pipes;
  End end = End::not_run;
  int code = 0;  ///< The exit code, or the signal.
  std::string out;
  std::string err;
  Duration duration{};

  [[nodiscard]] bool exited() const { return end == End::exited; }
  [[nodiscard]] bool succeeded() const { return exited() && code == 0; }
  [[nodiscard]] bool shows(std::string_view text) const { return contains(out, text) || contains(err, text); }

  /// Such as "exit 2".
  [[nodiscard]] std::string ending() const;
  /// The ending, and how each stream starts.
  [[nodiscard]] std::string summary() const;
  /// Such as "at a terminal".
  [[nodiscard]] std::string_view setting() const;

  // Verdicts on this call, still without their check's name.
  [[nodiscard]] Verdict passes(std::string seen) const;
  [[nodiscard]] Verdict fails(std::string seen, std::string fix) const;
  [[nodiscard]] Verdict settles_nothing(std::string seen, std::string fix) const;
};

// What the stand-ins for the user's pager and editor print.
inline constexpr std::string_view pager_sign = "[opkit audit: pager]";
inline constexpr std::string_view editor_sign = "[opkit audit: editor]";

/// Runs an audit's calls, in throwaway folders that are removed with it.
class Lab {
 public:
  Lab(const Context& caller, const Subject& audited, std::stop_token stop);

  Result<void> open();

  /// A new folder with `work`, which holds `files`, and `home`. Calls in it can change nothing else.
  std::string new_room(const Files& files = {});
  /// Calls the command with `args`, confined. After a fault nothing runs.
  Observation call(const std::string& room, const Strings& args, Wiring wiring = Wiring::pipes,
                   const std::optional<std::string>& input = {});
  /// Runs the tasks side by side.
  void run_all(const std::vector<std::function<void()>>& tasks);

  /// Notes something that keeps the audit from being made. The first one counts.
  void abandon(Error error);
  Result<void> health();

  [[nodiscard]] Duration deadline() const;

  const Subject& subject;
  const std::string secret;  ///< A made-up value, to see whether a call prints it.
  Strings secret_variables;  ///< They hold it in every call.
  /// The first call that printed it. Read it once the calls are over.
  std::optional<Observation> leak;

 private:
  /// Whether it needs the caller's workspace.
  bool locate_command();
  [[nodiscard]] Op op_for(const std::string& room) const;
  [[nodiscard]] std::string stand_ins() const { return folder_.path() + "/bin"; }

  Context context_;
  std::stop_token stop_;
  Strings command_;
  Strings readable_;
  TempFolder folder_;
  std::atomic<unsigned> rooms_ = 0;
  std::mutex mutex_;
  std::optional<Error> fault_;
};

}  // namespace opkit::audit
