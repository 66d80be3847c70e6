#pragma once

#include <string>

#include "base/units.hpp"
#include "call/plan.hpp"
#include "output/masker.hpp"

namespace opkit {

/// Adds the caller's variables that look like tokens: a shell may have expanded one into the command line.
Secrets with_callers_tokens(const Site& site, Secrets secrets);

/// An argv as it may be stored: bounded, and with secrets and the caller's tokens masked.
Json argv_for_record(const Site& site, const Strings& argv, const Secrets& secrets);

/// Gives a call its id and its time, and its line in the log.
class Recorder {
 public:
  Recorder(const Site& site, const CallOptions& options, std::string id = {});

  const std::string& id();

  /// A record that cannot be written does not undo the call; the result says so.
  CallResult finish(CallResult result, std::string_view op, const Plan* plan = nullptr,
                    const Secrets& secrets = {});

 private:
  [[nodiscard]] Json record_of(const CallResult& result, const Plan* plan, const Secrets& secrets) const;

  const Site& site_;
  const CallOptions& options_;
  std::string id_;
  WallTime time_ = std::chrono::system_clock::now();
  Clock::time_point start_ = Clock::now();
};

}  // namespace opkit
