#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// What each host makes of a skill that departs from the Agent Skills format.
namespace opkit::skill {

enum class Flaw : std::uint8_t {
  no_front_matter,
  no_name,
  no_description,
  odd_name,  ///< Malformed, or not the folder's.
  long_name,
  long_field,
  repeated_key,
  bare_colon,     ///< `: ` in a value without quotes.
  bare_brackets,  ///< A value such as `[a] [b]` without quotes.
};

struct HostRules {
  std::string_view host;               ///< Empty for a folder that many hosts read.
  std::vector<Flaw> tolerated;         ///< It loads the skill all the same.
  std::vector<std::string_view> keys;  ///< Those that it obeys beyond the format's.
};

/// For a folder of skills, such as `.claude/skills`.
const HostRules& rules_for(std::string_view root);

/// Whether any host obeys this key beyond the format's.
bool is_hosts_key(std::string_view key);

}  // namespace opkit::skill
