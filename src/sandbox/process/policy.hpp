#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/paths.hpp"

namespace opkit {

/// From least to most.
enum class Access : std::uint8_t { hidden, read, connect, write };

enum class Network : std::uint8_t {
  none,
  proxy,  ///< Only through the broker, or without one through a listener that the caller serves.
  host,
};

inline constexpr std::uint16_t proxy_port = 48080;

/// In the text of a home file, this stands for the command's temporary folder.
inline constexpr std::string_view temp_folder_mark = "<temporary folder>";

/// Calls that share a home all get the same `.gitconfig`. Where one needs more, it has this home file too.
inline constexpr const char* own_git_settings = ".gitconfig-read-only";

/// In a variable for the basic level, this stands for the command's home.
inline constexpr std::string_view home_folder_mark = "<home>";

/// A readable folder that the command may seem to change: what it writes goes to `upper`.
struct Layer {
  std::string folder;
  std::string upper;
  std::string work;              ///< Empty, and used once.
  bool must_be_written = false;  ///< Where no overlay can be mounted, `upper` alone is better than `folder`.
};

/// Changes below `folder` go to `upper`. `work` is an empty folder on the same file system.
struct Overlay {
  std::string folder;
  std::string upper;
  std::string work;
};

/// The rule of the nearest folder above `path`; null where there is none.
template <class Rules>
const typename Rules::value_type* rule_above(const Rules& rules, std::string_view path) {
  while (path.size() > 1) {
    path = parent_of(path);
    if (const auto found = rules.find(path); found != rules.end()) return &*found;
  }
  return nullptr;
}

/// What a confined command may touch. It states intent; a back end enforces it, or refuses.
/// Every command also gets a private temporary folder and a home.
struct Policy {
  /// By real path. The longest match wins, and what matches none is hidden.
  std::map<std::string, Access, std::less<>> paths;
  std::map<std::string, std::string> links;  ///< Other names of visible paths, such as /bin.
  std::string workspace;
  std::string home;                               ///< The user's own.
  std::map<std::string, std::string> home_files;  ///< Content by name, for the throwaway home.
  std::string cache;                              ///< A writable path that also serves as ~/.cache.
  bool shares_memory_files = true;                ///< It may use a /dev/shm that other commands can read.
  /// The folder that holds the shared sandbox's temporary folder and home. Empty for throwaway ones.
  std::string lasting;
  std::vector<Overlay> overlays;
  /// Files that the command gets in place of hidden ones, by the hidden path.
  std::map<std::string, std::string> stand_ins;
  std::vector<Layer> layers;
  std::string layers_top;     ///< Holds their upper and work folders.
  bool mounts_cache = false;  ///< `cache` holds a mount point for each visible path below ~/.cache.
  /// These replace the launch's variables at the basic level, which has no mounts.
  std::map<std::string, std::string> basic_variables;

  [[nodiscard]] Access access_to(std::string_view path) const {
    const auto own = paths.find(path);
    const auto* rule = own != paths.end() ? &*own : rule_above(paths, path);
    return rule != nullptr ? rule->second : Access::hidden;
  }
};

}  // namespace opkit
