#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

// Where each development tool keeps its programs, settings, downloads and credentials.
// ARCHITECTURE.md says how to add a row.
namespace opkit {

/// What a command gets of a place.
enum class PlaceRole : std::uint8_t {
  installed,     ///< Programs and their data: read-only.
  manager,       ///< The same, and so is any folder of its usual name that PATH leads into.
  settings,      ///< A file, less its credentials.
  certificates,  ///< A file of them, less any private key, or the hashed names in a folder.
  secret,        ///< Hidden, even where a grant shows the folder around it.
  downloads,     ///< A store that serves read-only. Where the tool is in use, it gets a layer.
  store,         ///< One that the tool has to write. Without a layer, a private folder takes its place.
  choice,       ///< A file at the top of the store before it. The newer copy wins: the user's or the layer's.
  build_cache,  ///< It holds other projects' code, so a private folder always takes its place.
};

/// How credentials are found in a settings file.
enum class SettingsFormat : std::uint8_t {
  lines,  ///< A key and a value on each: INI, YAML and the like.
  toml,
  xml,
  pem,
  mise,     ///< TOML whose `env` and `vars` tables may hold anything.
  gradle,   ///< Any property that is not Gradle's own may be a password.
  bundler,  ///< A key that names a host has its password for a value.
};

struct ToolPlace {
  PlaceRole role{};
  /// Alternatives between `|`, of which the first that is set counts. Each starts with one of:
  ///   `/`      the root
  ///   `~`      the home folder
  ///   `.`      the tool's `folder`
  ///   `$NAME`  the caller's variable, else that key of a settings file earlier in the row
  ///   `^`      each folder above the workspace, if an earlier place of the row exists
  /// In the last part, one `*` matches any text.
  std::string_view where;
  SettingsFormat format = SettingsFormat::lines;
};

/// A variable that opkit sets where the tool is in use.
struct ToolSetting {
  enum class When : std::uint8_t { always, basic, basic_and_offline };
  When when{};
  std::string_view name;
  /// `<store>` is the row's first store as the command is to use it, `<real>` the user's own and `<private>`
  /// the workspace's. `<home>` is the command's home, and `<value>` what the variable held.
  std::string_view value;
};

/// Lists of words have spaces between.
struct Tool {
  std::string_view name;
  std::string_view folder;    ///< Spelled like a place.
  std::string_view programs;  ///< A command line that holds one of these words uses the tool.
  std::string_view signs;     ///< So does a project with one of these files. One `*` matches any text.
  /// Passed on to a declared op, as are those that the places name. One `*` matches any text.
  std::string_view variables;
  std::initializer_list<ToolPlace> places;
  std::initializer_list<ToolSetting> sets;
};

std::span<const Tool> tool_table();

}  // namespace opkit
