#pragma once

#include <set>
#include <string>

#include "sandbox/broker/ref_tips.hpp"
#include "sandbox/policy/digest_set.hpp"

namespace opkit::broker {

/// A protected file's bytes, or a link's text.
struct Content {
  mode_t mode = 0;
  std::string bytes;
};

/// What the user has had at each protected path: on disk, or in a commit that their own refs have led to.
class KnownContent {
 public:
  KnownContent(const Setting& setting, RefTips& tips);

  /// For what is on disk, before it goes.
  void remember(const std::string& path, const Content& content);
  /// `root` is the protected folder or file that holds `path`. Where git cannot say, the answer is no.
  bool knows(const std::string& path, const std::string& root, const Content& content);

 private:
  /// A view of the workspace has another path.
  [[nodiscard]] std::string real(const std::string& path) const;
  void read_history(const std::string& root);

  const Setting& setting_;
  RefTips& tips_;
  DigestSet on_disk_;
  std::set<std::string> in_history_;
  std::set<std::string> roots_read_;
};

}  // namespace opkit::broker
