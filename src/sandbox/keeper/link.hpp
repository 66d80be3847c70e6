#pragma once

#include <optional>
#include <string>

#include "core/store/context.hpp"
#include "sandbox/policy/scan.hpp"
#include "sandbox/process/child.hpp"

namespace opkit::keeper {

enum class Starting : std::uint8_t { never, on_demand };

/// One call's connection to the keeper, which stays for as long as any is open.
class Link {
 public:
  /// `not_found` where none runs, and none was to be started.
  static Result<Link> open(const Context& context, SandboxLevel most, Starting starting);

  /// The name of the `OwnLoopback` for calls without namespaces.
  [[nodiscard]] const std::string& loopback() const { return loopback_; }
  /// Once.
  Joining take_joining() { return std::move(joining_); }
  /// What may have to be hidden in a tree as it is now. Nothing where the keeper does not watch it.
  std::optional<Strings> watched_answers(const ScannedTree& tree, const SecretFiles& secret_files);
  void note_start(const std::string& call_id, const Child& child);
  /// Unless the supervisor is known to have ended all the call's processes, this does it.
  void note_end(bool was_supervised);
  /// Whether the sandbox has been stopped, or its keeper has died.
  bool is_over();

  /// The other calls that run, by their ids.
  Result<std::map<std::string, Membership>> running_calls();

 private:
  Fd socket_;
  std::string loopback_;
  Joining joining_;
  Membership membership_;
  bool sees_same_mounts_ = false;
  bool is_over_ = false;
};

}  // namespace opkit::keeper
