#pragma once

#include <set>
#include <string>
#include <vector>

#include "call/overlay_changes.hpp"
#include "call/plan.hpp"
#include "core/output/masker.hpp"
#include "core/store/scratch.hpp"

namespace opkit {

/// A throwaway layer over all that a command may write.
class Preview {
 public:
  /// Rewrites `policy` so that nothing reaches the disk, the cache or a socket. `folders` get a layer
  /// even if the command may not write them.
  static Result<Preview> begin(const Site& site, const Reach& reach, Policy& policy,
                               std::set<std::string> folders = {});

  /// Adds `changes` and `diff` to the result, each within `budget` bytes.
  void report(const Site& site, const Policy& policy, const Masker& masker, std::size_t budget,
              CallResult& result) const;

 private:
  explicit Preview(ScratchFolder scratch) : scratch_(std::move(scratch)) {}
  Result<void> add_overlay(const std::string& folder, Policy& policy);
  Result<void> add_placeholder(const Overlay& overlay, const std::string& path, bool is_file);

  ScratchFolder scratch_;
  Strings placeholders_;
};

}  // namespace opkit
