#pragma once

#include <string>

#include "sandbox/policy/hints.hpp"

namespace opkit {

/// The part of `denial_hint` that is about hosts and sockets. `text` is the output in lower case.
std::string network_hint(const Mishap& mishap, const std::string& text);

}  // namespace opkit
