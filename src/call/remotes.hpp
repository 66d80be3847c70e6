#pragma once

#include "call/plan.hpp"

namespace opkit {

/// Whether `name` is one of the remotes that the trust covers.
bool is_trusted_remote(const Trust& trust, const std::string& name);

/// For an op with `remotes`: grants it the trusted remotes' hosts and credentials, and gives its git settings
/// under which it reaches no other remote and runs no program that the workspace could choose.
Result<void> bind_remotes(const Context& context, const Trust& trust, Plan& plan);

}  // namespace opkit
