#pragma once

#include <map>
#include <set>
#include <string>

#include "sandbox/broker/resolver.hpp"
#include "sandbox/broker/setting.hpp"

namespace opkit::broker {

/// Notes the files of a secret's name that a call without secrets writes, so that later calls can read them.
/// Each is read as soon as it is complete: a moment later the user may paste a token into it.
class HarmlessFiles {
 public:
  explicit HarmlessFiles(const Setting& setting) : setting_(setting) {}

  /// After a write. `place.status` is that of what was there before.
  void note(const Place& place);
  [[nodiscard]] bool was_written(const std::string& path) const { return written_.contains(path); }

  [[nodiscard]] bool is_waiting() const { return !open_.empty(); }
  void settle(bool is_the_end);

 private:
  const Setting& setting_;
  std::set<std::string> written_;
  std::map<std::string, Fd> open_;
};

}  // namespace opkit::broker
