#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/text.hpp"

// Pure rules about a repository's `config` file.
namespace opkit {

/// The values of each key, as `git config --list` spells it.
using GitKeys = std::map<std::string, Strings, std::less<>>;

/// From the output of `git config --list --null`.
GitKeys parse_git_keys(std::string_view listing);

/// Whether no changed key can make git run something, or send the user's own push or fetch elsewhere.
bool is_harmless_change(const GitKeys& before, const GitKeys& after);

/// The file without its credentials. Each changed line ends in a numbered comment.
std::string redact_git_config(std::string_view config);
/// Puts the lines of `original` back into an edited copy of its redaction, each once. Nothing where one of
/// them would be lost.
std::optional<std::string> restore_git_config(std::string_view edited, std::string_view original);

}  // namespace opkit
