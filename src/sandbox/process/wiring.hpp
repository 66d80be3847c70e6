#pragma once

#include <cstdint>

namespace opkit {

/// What a program's standard streams are connected to.
enum class Wiring : std::uint8_t {
  pipes,
  silent_input,   ///< Standard input stays open, and nothing comes.
  closed_output,  ///< Standard output is a pipe whose reader has gone.
  terminal,       ///< A fresh pseudo-terminal is all three, and the controlling one. It reads as stdout.
};

}  // namespace opkit
