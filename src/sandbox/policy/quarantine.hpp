#pragma once

#include <string>
#include <utility>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/store/site.hpp"
#include "sandbox/process/child.hpp"

namespace opkit {

/// The protected paths in folders that one command may write.
class ProtectedPaths {
 public:
  ProtectedPaths() = default;
  ProtectedPaths(Strings absent, Strings present)
      : absent_(std::move(absent)), present_(std::move(present)) {}

  /// While the command runs. Notes what the present ones hold, but spares a quick call that work.
  void glance();
  /// Those that it could have made: absent at its start, or removed meanwhile and not restored as they were.
  [[nodiscard]] Strings unguarded(const Child& child) const;

 private:
  Strings absent_;
  Strings present_;
  Strings contents_;
  Clock::time_point start_ = Clock::now();
};

/// Moves the protected paths that a command has created into the state folder. Returns a note on each.
Strings quarantine(const Site& site, const Strings& absent_protected, const std::string& call_id);

}  // namespace opkit
