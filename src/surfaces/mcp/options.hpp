#pragma once

#include <functional>
#include <stop_token>

#include "call/approval.hpp"
#include "opkit/op.hpp"

namespace opkit::mcp {

struct ServerOptions {
  /// The job tools, tasks, and long calls that become jobs. A job's supervisor is a second run of this
  /// very program, so only the opkit executable may set this.
  bool jobs = false;
  /// The tools that read saved output and evidence, which only a toolbox that keeps records has.
  bool records = true;
  std::string version;  ///< Of the server; empty for opkit's own.
  /// Some hosts give up on a call after 60 s.
  Duration detach_after = std::chrono::seconds(45);
  /// How long a question about a destructive call stays open.
  Duration approval_lifetime = std::chrono::minutes(10);
  /// Decides on a destructive call for a client that cannot ask its user. Unset, such a call is `denied`.
  /// It may block until the token is stopped, and may run on several threads at once.
  std::function<Verdict(const Json& plan, std::stop_token)> fallback_approver;
};

}  // namespace opkit::mcp
