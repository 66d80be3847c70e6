#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/store/context.hpp"
#include "features/install/config_text.hpp"
#include "opkit/op.hpp"

// The agent hosts that opkit knows, and the entry that tells each how to start `opkit mcp`.
namespace opkit::install {

/// How a variable of the host's environment reaches the server.
enum class Forwarding : std::uint8_t {
  inherited,   ///< Without being asked for.
  by_name,     ///< Only if `env_vars` names it.
  referenced,  ///< Perhaps only if `env` refers to it.
  restored,    ///< The same, and the server must repair its value: see `restore_variables`.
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

/// The manifest's name in the letters that every host accepts, else "opkit".
std::string server_name(const Catalog& catalog);

/// The program and arguments of a server's entry.
Strings command_words(const Json& entry);

bool is_opkit_on_path(const Context& context);

/// With `absolute` it names the program, the workspace and the state folder by their paths. It keeps the
/// variables that the `present` entry forwards.
Result<Json> make_entry(const Host& host, const Context& context, const Catalog& catalog, bool absolute,
                        const Json& present);

/// Whether `entry` starts `opkit mcp` for this workspace. With `or_moved`, also for one that is gone or
/// a checkout of which this may be a copy.
bool is_own_entry(const Host& host, const Context& context, const Json& entry, bool or_moved);

}  // namespace opkit::install
