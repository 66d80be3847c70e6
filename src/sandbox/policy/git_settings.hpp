#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "core/store/repository.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit {

/// Parts of the user's own git configuration, each as the text of a configuration file. Never credentials,
/// URL rewrites or aliases.
struct GitSettings {
  std::string config;  ///< The user's name, and the settings that affect `git status`.
  std::string ignore_file;
  std::string signing;
  std::string filters;  ///< Only for opkit's own calls of git, since a filter's command may hold a key.
};

GitSettings git_settings(const Context& context, const std::optional<Repository>& repository);

/// One setting, as the text of a configuration file.
std::string git_config_entry(std::string_view key, std::string_view value);
/// Text that includes `file` in the repository at `git_dir`, or in all below it if that ends with a slash.
std::string git_include_for(std::string_view git_dir, std::string_view file);

/// What git needs in a throwaway home: content by name.
std::map<std::string, std::string> git_home_files(const GitSettings& settings, const std::string& workspace,
                                                  const std::optional<Repository>& repository,
                                                  Access to_git_data, bool home_is_shared = false);

/// Git LFS looks for objects beside those of an alternate, so this finds them when `lfs.storage` is
/// elsewhere.
inline constexpr std::string_view lfs_filter_with_own_objects =
    R"sh(GIT_ALTERNATE_OBJECT_DIRECTORIES="$(git rev-parse --git-path objects)" git-lfs filter-process)sh";

/// Where the settings send git for more: absolute paths, with their links still in.
struct GitPointers {
  Strings hook_folders;
  Strings included_files;  ///< Whether or not their condition holds now.
};

Result<GitPointers> git_pointers(const Context& context, const Repository& repository);

struct GitConfigEntry {
  std::string scope;
  std::string file;
  std::string key;
  std::string value;
};

/// All that the user's own git would read, in its order. This runs git each time.
Result<std::vector<GitConfigEntry>> read_git_config(const Context& context,
                                                    const std::optional<Repository>& repository);

/// The value that counts, or "". `key` is in lower case.
std::string git_config_value(const std::vector<GitConfigEntry>& entries, std::string_view key);

}  // namespace opkit
