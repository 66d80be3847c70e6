#pragma once

#include <map>
#include <string>
#include <string_view>

#include "sandbox/policy/tool_table.hpp"

// The text of a tool's settings file. No I/O, and no regular expression: every call reads these files.
namespace opkit {

/// `text` itself where it holds no credential.
std::string without_credentials(std::string_view text, SettingsFormat format);

/// The values that may name a place, by the last part of their keys.
std::map<std::string, std::string, std::less<>> paths_in_settings(std::string_view text,
                                                                  SettingsFormat format);

}  // namespace opkit
