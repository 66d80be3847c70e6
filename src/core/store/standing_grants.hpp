#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/store/context.hpp"

// What the owner has allowed to every ad hoc command of a workspace, with `opkit allow`.
namespace opkit {

enum class GrantKind : std::uint8_t { read, write, socket, host, pass_env, publish };

inline constexpr std::array grant_kinds{GrantKind::read, GrantKind::write,    GrantKind::socket,
                                        GrantKind::host, GrantKind::pass_env, GrantKind::publish};

/// As in JSON, such as `pass_env`.
std::string_view name_of(GrantKind kind);
inline bool is_path(GrantKind kind) { return kind <= GrantKind::socket; }

struct StandingGrant {
  GrantKind kind = GrantKind::read;
  std::string value;   ///< A path is absolute, with its links still in.
  std::string target;  ///< Where a path led when it was allowed. The grant holds only while it leads there.

  [[nodiscard]] bool is(const StandingGrant& other) const {
    return kind == other.kind && value == other.value;
  }
};

using StandingGrants = std::vector<StandingGrant>;

/// In the order in which they were given. A damaged file is `unavailable`.
Result<StandingGrants> load_standing_grants(const Context& context);

/// Stores what `change` makes of them, unless it fails, and gives that. Safe beside other writers.
Result<StandingGrants> change_standing_grants(const Context& context,
                                              const std::function<Result<void>(StandingGrants&)>& change);

}  // namespace opkit
