#pragma once

#include <optional>
#include <set>
#include <string>

#include "core/base/text.hpp"
#include "opkit/outcome.hpp"

namespace opkit {

/// Digests or object names in a file of the state folder, one a line. Safe beside other processes. Past
/// 100,000 it forgets the older half.
class DigestSet {
 public:
  /// With an empty path it lasts only as long as this object.
  explicit DigestSet(std::string path) : path_(std::move(path)) {}

  /// As the file was at the first question, with what has been added here since.
  Result<const std::set<std::string>*> all();
  /// False too where the file cannot be read.
  bool has(const std::string& digest);
  Result<void> add(const Strings& digests);

 private:
  std::string path_;
  std::optional<std::set<std::string>> digests_;
};

}  // namespace opkit
