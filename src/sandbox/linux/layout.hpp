#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sandbox/linux/bare/blueprint.hpp"
#include "sandbox/linux/lasting_folders.hpp"
#include "sandbox/process/child.hpp"

namespace opkit {

/// A policy in the terms of one level, and the owner of all that a blueprint points to.
struct Layout {
  std::vector<bare::OverlayMount> overlays;
  std::vector<bare::LayerMount> layers;
  std::map<std::string, std::string> variables;  ///< These replace the launch's.
  std::vector<bare::Node> nodes;
  std::vector<bare::Mount> mounts;
  std::vector<const char*> pins;
  std::vector<bare::LandlockRule> rules;
  std::string home;  ///< As the command sees them.
  std::string temp;
  Strings scratch_folders;  ///< Those that go with the sandbox, and /dev/shm.
  std::shared_ptr<PathMap> paths;
  bool serves_reads = false;
  bool shows_later = false;
  std::string host_files;            ///< The identities of those that are shown or masked.
  std::vector<Furniture> furniture;  ///< What the lasting folders need.
  /// With lasting folders: each mount, with its name among them if it is one.
  std::map<std::string, std::string, std::less<>> lasting_names;

  /// Nothing for a path that is no entry of a lasting folder.
  [[nodiscard]] std::optional<std::string> lasting_path(std::string_view path) const {
    const auto* mount = rule_above(lasting_names, path);
    if (mount == nullptr || mount->second.empty()) return std::nullopt;
    return mount->second + std::string(path.substr(mount->first.size()));
  }

  const char* keep(std::string text) { return strings_.emplace_back(std::move(text)).c_str(); }

 private:
  std::deque<std::string> strings_;
};

struct Enforcement {
  int abi;
  bool brokered;
};

/// What Landlock allows at a path that the command may write. A broker does all but bind sockets and open
/// devices.
std::uint64_t rights_to_write(const std::string& path, bool brokered);

/// A new root that holds only what the policy shows.
void lay_out_full(const Policy& policy, bool brokered, Layout& layout);

inline std::string home_file_text(std::string text, const Layout& layout) {
  if (const auto at = text.find(temp_folder_mark); at != std::string::npos)
    text.replace(at, temp_folder_mark.size(), layout.temp);
  return text;
}

/// Landlock rules over the host's own tree. `scratch` is an empty folder, which gets the home and the
/// temporary folder unless those are lasting.
Result<void> lay_out_basic(const Policy& policy, const std::string& scratch, Enforcement enforcement,
                           Layout& layout);

/// In every view. Its files are the devices that any command may use.
inline constexpr auto common_nodes = std::to_array<bare::Node>({
    {bare::NodeKind::folder, "/proc", ""},
    {bare::NodeKind::folder, "/dev", ""},
    {bare::NodeKind::folder, "/dev/pts", ""},
    {bare::NodeKind::file, "/dev/null", ""},
    {bare::NodeKind::file, "/dev/zero", ""},
    {bare::NodeKind::file, "/dev/full", ""},
    {bare::NodeKind::file, "/dev/random", ""},
    {bare::NodeKind::file, "/dev/urandom", ""},
    {bare::NodeKind::file, "/dev/tty", ""},
    {bare::NodeKind::link, "/dev/fd", "/proc/self/fd"},
    {bare::NodeKind::link, "/dev/stdin", "/proc/self/fd/0"},
    {bare::NodeKind::link, "/dev/stdout", "/proc/self/fd/1"},
    {bare::NodeKind::link, "/dev/stderr", "/proc/self/fd/2"},
    {bare::NodeKind::link, "/dev/ptmx", "pts/ptmx"},
});

}  // namespace opkit
