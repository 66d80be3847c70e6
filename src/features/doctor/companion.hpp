#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <thread>

#include "call/settings.hpp"
#include "core/base/files.hpp"
#include "core/base/text.hpp"

namespace opkit::doctor {

/// What a companion offers to other calls, in the order in which it prints them.
enum class Offer : std::uint8_t { process, port, temp_file };

/// A second call, which runs beside a probe for as long as this object lives.
class Companion {
 public:
  /// `call` runs the probe's action `accompany`, which waits for a lock on `leash`.
  Companion(const std::string& leash, const std::function<void(const CallSettings&)>& call);
  Companion(const Companion&) = delete;
  Companion& operator=(const Companion&) = delete;
  ~Companion();

  /// Empty where the companion could not make it.
  [[nodiscard]] std::string target(Offer offer) const;

 private:
  Fd leash_;
  std::string offers_;
  std::thread thread_;
};

}  // namespace opkit::doctor
