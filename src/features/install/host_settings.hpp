#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/store/context.hpp"
#include "features/install/hosts.hpp"

// What a host's own files say. They are protected or out of a command's sight, so the user wrote them.
namespace opkit::install {

struct SettingsFile {
  std::string path;
  Json value;
};

/// The user's, the project's and the administrator's, each outranking those before it. One that is missing or
/// does not parse is left out.
std::vector<SettingsFile> settings_of(const Host& host, const Context& context);

/// The value in force at `path`, or null.
Json setting_at(const std::vector<SettingsFile>& files, const Strings& path);

/// Something that a host starts by itself, and not for its model.
struct OwnCommand {
  enum class Kind : std::uint8_t { line, words, plugin };

  Kind kind = Kind::line;
  std::string title;
  Strings words;  ///< Of a `line`, just that.
};

std::vector<OwnCommand> own_commands(const Host& host, const Context& context);

/// Whether the host has started `text` as one of its own commands. The text alone never shows that, since a
/// model can type any: the host's variables must say so too.
bool is_own_command(const Host& host, const Context& context, const std::string& text);

/// Whether the host's variables say that its shell tool has not started this process.
bool is_hosts_own_process(const Host& host, const Context& context);

}  // namespace opkit::install
