#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "core/store/standing_grants.hpp"
#include "opkit/op.hpp"

namespace opkit {

/// Whether the op comes from a built-in pack, whose grants no user can edit.
bool is_built_in(const Op& op);

/// A path as a flag takes it in the caller's folder.
std::string typed_path(const Context& context, std::string_view path);

/// Whether the path lies in one of the places for credentials in the home folder, such as `~/.ssh`.
bool is_users_credential(const Context& context, std::string_view path);

/// One flag that a hint has named, with its value as typed.
struct Advice {
  GrantKind kind;
  std::string value;
};

/// The name of the op that a line of `opkit shell` becomes, and the origin of an `exec` that is typed there.
inline constexpr const char* shell_op_name = "shell";

/// For what no standing grant should open: credentials, and the files that programs outside obey.
inline constexpr const char* leave_to_user = "ask the user to do this step";

/// Says how to grant something: with the exact flag for `exec`, the exact `opkit allow` line for the shell,
/// or the exact manifest line for an op.
struct Adviser {
  const Op& op;
  bool ad_hoc = false;
  std::vector<Advice>* given = nullptr;  ///< Gets each path and host that is advised.

  /// An agent in the shell can give no flag, and only its user can grant.
  [[nodiscard]] bool is_for_shell() const {
    return ad_hoc && (op.name == shell_op_name || op.origin == shell_op_name);
  }
  /// For an ad hoc command: how to get what `flags` give.
  [[nodiscard]] std::string with_flags(std::string_view verb, const std::string& flags) const;

  /// A path as the flag or the manifest takes it.
  [[nodiscard]] std::string spell(const Context& context, std::string_view path) const;

  [[nodiscard]] std::string read(const std::string& path) const;
  [[nodiscard]] std::string read_all(const Strings& paths) const;
  [[nodiscard]] std::string write(const Strings& paths) const;
  [[nodiscard]] std::string socket(const std::string& path) const;
  /// With no hosts, the whole network.
  [[nodiscard]] std::string network(const Strings& hosts) const;
  [[nodiscard]] std::string limit(std::string_view name) const;
  [[nodiscard]] std::string timeout() const;

 private:
  void remember(GrantKind kind, const Strings& values) const;
  [[nodiscard]] std::string place() const;
  [[nodiscard]] std::string grant(std::string_view flag, std::string_view key, Strings held,
                                  const Strings& added) const;
};

}  // namespace opkit
