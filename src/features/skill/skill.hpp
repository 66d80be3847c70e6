#pragma once

#include <map>
#include <string>
#include <string_view>

#include "opkit/op.hpp"

// Agent Skills: a folder whose SKILL.md teaches an agent to call the ops from a shell.
namespace opkit::skill {

inline constexpr std::string_view main_file = "SKILL.md";
inline constexpr std::string_view default_command = "opkit run";

// The format's limits, then what it recommends for a body: 500 lines and 5,000 tokens.
inline constexpr std::size_t max_name = 64;
inline constexpr std::size_t max_description = 1024;
inline constexpr std::size_t advised_lines = 500;
inline constexpr std::size_t advised_bytes = 20'000;

struct Skill {
  std::string name;                          ///< Also the name of its folder.
  std::map<std::string, std::string> files;  ///< By path below that folder.
  std::string mark;                          ///< A line in each file, by which it is known as generated.
};

/// `command` is what stands before an op's name on a command line. The result depends on nothing else,
/// so it is the same in every checkout.
Skill make_skill(const Catalog& catalog, std::string_view command = default_command);

/// Whether `text` is within the advised size.
bool is_short_enough(std::string_view text);

/// The nearest name that the format allows; empty where `name` has no letter or digit.
std::string skill_name(std::string_view name);

}  // namespace opkit::skill
