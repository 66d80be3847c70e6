#pragma once

#include <map>
#include <string>
#include <string_view>

namespace opkit {

/// What mounts do at the full level, for a broker that has none: it gives a folder of the sandbox's own a
/// name such as /tmp. It goes by spelling alone, so links must be followed by its caller.
class PathMap {
 public:
  /// The host's `folder` stands at `name`.
  void mount(const std::string& name, const std::string& folder);
  /// The same for a copy of `name`, through which nothing of the host's shows. Call it last.
  void cover(const std::string& name, const std::string& copy);
  /// The host's own entry shows through whatever is mounted above it.
  void keep(const std::string& path);
  /// The folder only leads to kept entries, and takes no others.
  void seal(const std::string& path);
  /// Shows the host's entry, or no longer, while the command runs.
  void show(const std::string& path, bool exists);

  /// Where the command's `path` lies on the host.
  [[nodiscard]] std::string on_host(std::string_view path) const;
  /// The command's name for a path that the kernel reports.
  [[nodiscard]] std::string as_seen(std::string path) const;
  /// Whether `on_host` gives another path.
  [[nodiscard]] bool moves(std::string_view path) const;
  [[nodiscard]] bool lies_in_sealed(std::string_view path) const;
  /// If so, this is a view, and nothing that does not move may be written.
  [[nodiscard]] bool has_copies() const { return has_copies_; }

 private:
  struct Entry {
    std::string on_host;
    bool is_sealed = false;
    bool is_shown = false;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  [[nodiscard]] const Entries::value_type* entry_for(std::string_view path) const;

  bool has_copies_ = false;
  Entries entries_;
  std::map<std::string, std::string> names_;  ///< By the host's folder.
};

}  // namespace opkit
