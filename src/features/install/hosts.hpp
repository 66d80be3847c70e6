#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "features/install/syntax.hpp"

namespace opkit::install {

/// How a variable of the host's environment reaches the server.
enum class Forwarding : std::uint8_t {
  inherited,   ///< Without being asked for.
  by_name,     ///< Only if `env_vars` names it.
  referenced,  ///< Perhaps only if `env` refers to it.
};

struct Host {
  std::string_view name;
  std::string_view title;
  std::string_view file;
  std::string_view other_file;  ///< Used instead where it exists.
  const Syntax& (*syntax)() = jsonc_syntax;
  std::string_view new_file;  ///< What a file starts out with.
  std::string_view servers_key = "mcpServers";
  std::string_view type;  ///< The entry's `type`, if it needs one.
  bool command_is_list = false;
  std::string_view env_key = "env";
  Forwarding forwarding = Forwarding::inherited;
  std::string_view reference_start;  ///< A variable's name and "}" complete it.
  std::string_view workspace_variable;
  std::array<std::string_view, 2> expanded;  ///< Text that the host does not take literally.
  std::string_view skill_root = ".agents/skills";
  std::string_view skill_step;
  std::array<std::string_view, 2> steps;  ///< What is left for the user to do.
};

Strings host_names();
/// An unknown name is `invalid`.
Result<const Host*> find_host(std::string_view name);

}  // namespace opkit::install
