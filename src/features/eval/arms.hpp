#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "features/eval/command_line.hpp"
#include "opkit/agent.hpp"

// The three ways in which a model is given the same ops.
namespace opkit::eval {

inline constexpr std::string_view cli_arm = "cli";
inline constexpr std::string_view skill_arm = "skill";
inline constexpr std::string_view native_arm = "native";
inline constexpr auto arm_names = std::to_array({cli_arm, skill_arm, native_arm});

struct OfferedSkill {
  std::string name;
  std::string description;
  std::map<std::string, std::string> files;
};

/// The skill that `opkit skill` would write.
Result<OfferedSkill> generated_skill(const Catalog& catalog);
/// A skill's folder, with the text files in and below it.
Result<OfferedSkill> read_skill(const std::string& folder);

struct Equipment {
  Toolbox toolbox;
  CommandLines lines;
  OfferedSkill skill;
};

struct ArmSetup {
  AgentTools tools;
  std::string system;  ///< To add to the system prompt.
};

/// Every op runs through `call`. The tools refer to `equipment`.
Result<ArmSetup> set_up_arm(std::string_view arm, const Equipment& equipment, const CallOp& call);

}  // namespace opkit::eval
