#pragma once

#include <string>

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

  virtual void starting(const AuthorisedCall& authorised, const std::string& id) = 0;
  /// Many times a second, until the program has ended.
  virtual void running(Capture& capture) = 0;
};

}  // namespace opkit
