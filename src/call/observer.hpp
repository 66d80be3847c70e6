#pragma once

#include <map>
#include <string>
#include <vector>

#include "call/capture.hpp"
#include "call/pipeline.hpp"

namespace opkit {

/// Accompanies a call's program, on the call's own thread.
class CallObserver {
 public:
  CallObserver() = default;
  CallObserver(const CallObserver&) = delete;
  CallObserver& operator=(const CallObserver&) = delete;
  virtual ~CallObserver() = default;

  /// For the program to inherit under their numbers, where the call passes standard input on.
  [[nodiscard]] virtual std::vector<int> descriptors() const { return {}; }

  virtual void starting(const AuthorisedCall& authorised, const std::string& id) = 0;
  /// What it changes here is not recorded.
  virtual void launching(Strings& /*argv*/, std::map<std::string, std::string>& /*environment*/) {}
  /// Many times a second, until the program has ended.
  virtual void running(Capture& capture) = 0;
  /// From here on, argv only serves to explain the result.
  virtual void ended(Strings& /*argv*/) {}
  virtual void reporting(Capture& /*capture*/, CallResult& /*result*/) {}
  /// For a function, in place of all those.
  virtual void calling_function() {}
};

}  // namespace opkit
