#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "sandbox/policy/advice.hpp"
#include "sandbox/policy/resolved_grants.hpp"
#include "sandbox/process/child.hpp"

namespace opkit {

/// A confined command that met trouble.
struct Mishap {
  const Context& context;
  const ResolvedGrants& resolved_grants;
  const Launch& launch;
  Adviser adviser;
  SandboxLevel level;
  std::string_view output;
};

/// Only at the start of a word: ModuleNotFoundError is no ENOTFOUND.
bool mentions(std::string_view lower_text, std::initializer_list<std::string_view> phrases);

/// Where the output suggests that the sandbox was the cause, and the policy agrees, says which grant would
/// allow a read or a connection. Only a guess, so it never decides an outcome.
std::string denial_hint(const Mishap& mishap);

}  // namespace opkit
