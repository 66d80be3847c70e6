#pragma once

#include <string>
#include <string_view>

// Tells a credential from a setting. Every `exec` asks about every variable, so no pattern is compiled.
namespace opkit {

/// Whether a value can be no secret, whatever its name: a switch such as `1` or `false`, or paths that exist.
bool is_plain_value(std::string_view value, const std::string& cwd);

/// By the name, as with `GITHUB_TOKEN`. The value only tells a count, as of `MAX_TOKENS`, from a token.
bool has_credential_name(std::string_view name, std::string_view value);

/// By the value: a URL with a password, a private key, `password=...`, a known kind of token, or a long
/// random run that is no part of an existing path. The name only tells a commit or a checksum from a key.
bool has_credential_value(std::string_view name, std::string_view value, const std::string& cwd);

}  // namespace opkit
