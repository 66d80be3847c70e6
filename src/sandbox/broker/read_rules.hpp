#pragma once

#include <set>
#include <string>
#include <vector>

#include "sandbox/broker/gate.hpp"
#include "sandbox/broker/harmless_files.hpp"

namespace opkit::broker {

/// What the broker may open for reading at the basic level. It is outside the command's Landlock domain, so
/// these rules alone keep it from what that forbids.
class ReadRules {
 public:
  ReadRules(const Setting& setting, const Gate& gate, const HarmlessFiles& harmless);

  /// By the path alone, which is the command's and holds no link. Not for /proc and the common devices.
  [[nodiscard]] bool allows(const std::string& path) const;
  [[nodiscard]] bool is_hidden_file(const FileStatus& status) const {
    return hidden_files_.contains({status.st_dev, status.st_ino});
  }
  /// Whether the file at an allowed path is a hidden one under another name, or may be an editor's copy of
  /// one.
  [[nodiscard]] bool hides(const std::string& path, const FileStatus& status) const;
  /// All of it, for an entry that exists.
  [[nodiscard]] bool allows(const Place& place) const;
  /// Whether Landlock cannot let the command list the folder, since a hidden one may lie below.
  [[nodiscard]] bool leads_to_hidden(const std::string& folder) const;
  /// Whether an absolute path leads into the system's folders, where nothing points at the sandbox's own.
  [[nodiscard]] bool is_of_system(const std::string& text) const;

 private:
  const Setting& setting_;
  const Gate& gate_;
  const HarmlessFiles& harmless_;
  std::set<std::pair<dev_t, ino_t>> hidden_files_;
  std::vector<Fd> held_;  ///< Those files, so that no other gets their numbers.
  std::set<std::string, std::less<>> folders_with_hidden_;
  std::set<std::string> shown_beside_;  ///< The files of a secret's name in those, at the start.
  std::set<std::string, std::less<>> folders_above_hidden_;
};

/// One of those that any command may use, such as /dev/null.
bool is_common_device(std::string_view path);

}  // namespace opkit::broker
