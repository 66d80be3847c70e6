#pragma once

#include <optional>
#include <string>

#include "sandbox/policy/environment.hpp"
#include "sandbox/policy/resolved_grants.hpp"

// Commits are signed by an agent outside the sandbox, so that no command needs a private key.
namespace opkit {

/// Where the socket of an SSH or GnuPG agent is granted, shows the public keys that go with it, and gives the
/// variables that lead git there.
Variables lend_signing_agent(const Context& context, const ResolvedGrants& resolved_grants, Policy& policy);

struct SigningAgent {
  std::optional<std::string> socket;  ///< Its real path, if it is running.
  std::string how_to_start;
};

/// The agent that git would sign with.
SigningAgent find_signing_agent(const Context& context, const ResolvedGrants& resolved_grants);

}  // namespace opkit
