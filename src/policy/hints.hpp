#pragma once

#include <string>
#include <string_view>

#include "os/child.hpp"
#include "policy/advice.hpp"
#include "policy/reach.hpp"

namespace opkit {

/// A confined command that failed.
struct Mishap {
  const Site& site;
  const Reach& reach;
  const Launch& launch;
  Adviser adviser;
  SandboxLevel level;
  std::string_view output;
};

/// Where the output suggests that the sandbox was the cause, and the policy agrees, says which grant would
/// allow it. Only a guess, so it never decides an outcome.
std::string denial_hint(const Mishap& mishap);

}  // namespace opkit
