#pragma once

#include <memory>
#include <optional>
#include <string>

#include "call/record.hpp"
#include "sandbox/keeper/link.hpp"
#include "sandbox/policy/confinement.hpp"
#include "sandbox/process/run.hpp"

namespace opkit {

/// Whether the op's calls run in the workspace's shared sandbox, as far as its definition tells.
bool is_shared(const Op& op);

/// The sandbox of one command: a fresh one, or the workspace's shared one.
class Placement {
 public:
  /// Starts making it. `shared` is false for a call that must be fresh, whatever its op says.
  static Result<std::unique_ptr<Placement>> make(const Context& context, const Isolation& isolation,
                                                 bool shared, keeper::Starting starting);

  [[nodiscard]] Child& child() const { return *child_; }
  [[nodiscard]] ConfinementOptions confinement_options(const Context& context, bool in_server);
  Result<void> start(const Launch& launch, const std::string& call_id);
  /// Once it has started: the name of the shared `OwnLoopback`, or nothing in a fresh sandbox.
  [[nodiscard]] std::string loopback() const {
    return is_among_others_ && keeper_ ? keeper_->loopback() : "";
  }
  /// Many times a second. Ends the command if the shared sandbox is stopped.
  void tick();
  void end(const Run& run);
  /// Says what differed from a plain shell.
  void report(const Context& context, const Launch& launch, const Run& run, const Secrets& secrets,
              CallResult& result);

 private:
  Result<void> join_shared(const Context& context, keeper::Starting starting);
  std::optional<Strings> ask_keeper(const Context& context, const ScannedTree& tree,
                                    const SecretFiles& secret_files);
  void name_unreached_servers(CallResult& result);

  SandboxLevel most_ = SandboxLevel::full;
  std::string lasting_;
  std::optional<keeper::Link> keeper_;
  std::string difference_;  ///< What it lacks of the shared sandbox, and why.
  std::unique_ptr<Child> child_;
  bool is_on_host_network_ = false;
  bool is_among_others_ = false;
  bool was_stopped_ = false;
};

}  // namespace opkit
