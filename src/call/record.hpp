#pragma once

#include <optional>
#include <string>

#include "call/plan.hpp"
#include "call/settings.hpp"
#include "core/base/units.hpp"
#include "core/output/masker.hpp"
#include "core/store/running_calls.hpp"

namespace opkit {

/// In a result's details: the caller's variables that the command did not get. They move to the record.
inline constexpr const char* withheld_key = "withheld_env";
/// The same for those of them that it may have missed, with the flag for each.
inline constexpr const char* missed_key = "missed_env";

/// Adds the caller's variables that look like tokens: a shell may have expanded one into the command line.
Secrets with_callers_tokens(const Context& context, Secrets secrets);

/// Makes what a caller typed fit to store: bounded, and with every secret masked, by its value or its shape.
/// Where the stored secrets cannot be read, the text is left out.
class Redactor {
 public:
  Redactor(const Context& context, const Secrets& secrets);

  [[nodiscard]] std::string text(std::string_view text) const;
  [[nodiscard]] Json argv(const Strings& argv) const;
  /// By value alone: the call's secrets, the workspace's stored ones and the caller's tokens.
  [[nodiscard]] const Masker& known() const { return known_; }

 private:
  Result<Secrets> stored_;
  Masker known_;
};

Json argv_for_record(const Context& context, const Strings& argv, const Secrets& secrets);

/// Gives a call its id and its time, and its line in the log.
class Recorder {
 public:
  Recorder(const Context& context, const CallSettings& options, std::string id = {});

  const std::string& id();

  /// Lists the call as running once it has taken a moment, so that a quick one pays nothing.
  /// True when it first finds a page open.
  bool note_running(const Plan& plan, const Secrets& secrets);

  /// Masks known secrets in opkit's own words.
  /// A record that cannot be written does not undo the call; the result says so.
  CallResult finish(CallResult result, std::string_view op, const Plan* plan = nullptr,
                    const Secrets& secrets = {});

 private:
  [[nodiscard]] Json record_of(const CallResult& result, const Plan* plan, const Redactor& redactor) const;

  const Context& context_;
  const CallSettings& options_;
  std::string id_;
  WallTime time_ = std::chrono::system_clock::now();
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_look_ = start_;
  bool is_settled_ = false;  ///< `note_running` has no more to do.
  std::optional<RunningNote> running_;
};

}  // namespace opkit
