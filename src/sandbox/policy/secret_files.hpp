#pragma once

#include <string>
#include <string_view>

#include "core/base/text.hpp"

namespace opkit {

/// Whether people keep secrets under this name: `.env`, its kin, and editors' copies, but no template.
bool is_secret_name(std::string_view name);
/// Such as `.env.example`.
bool is_template_name(std::string_view name);

/// Whether this is a tool's settings file, which is a secret only while it holds a credential.
bool is_settings_name(std::string_view name);
bool holds_credential(std::string_view settings);

/// Which files of a workspace may be secrets, by their paths alone.
struct SecretFiles {
  std::string root;
  Strings patterns;  ///< The manifest's `hide`.

  /// Whether the manifest names this file or folder.
  [[nodiscard]] bool lists(std::string_view path) const;
  [[nodiscard]] bool may_be_secret(std::string_view path) const;
  /// Also true for what lies in a folder that the manifest names.
  [[nodiscard]] bool covers(std::string_view path) const;
};

}  // namespace opkit
