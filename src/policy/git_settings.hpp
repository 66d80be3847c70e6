#pragma once

#include <optional>
#include <string>

#include "store/repository.hpp"
#include "store/site.hpp"

namespace opkit {

/// The part of the user's own git configuration that commands get: the identity and the settings that
/// decide what counts as a change. Never credentials, URL rewrites, aliases or signing.
struct GitSettings {
  std::string config;  ///< The text of a ~/.gitconfig; may be empty.
  std::string ignore_file;
};

GitSettings git_settings(const Site& site, const std::optional<Repository>& repository);

}  // namespace opkit
