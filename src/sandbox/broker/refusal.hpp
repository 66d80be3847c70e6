#pragma once

#include <cstdint>
#include <string>

namespace opkit::broker {

/// A write that did not happen.
struct Refusal {
  enum class Cause : std::uint8_t { not_granted, is_protected, is_hidden, is_route };

  std::string path;
  Cause cause;
  std::string grant;        ///< The path whose `write` grant allows it. Empty where none does.
  bool is_dropped = false;  ///< The program saw it succeed.
};

}  // namespace opkit::broker
