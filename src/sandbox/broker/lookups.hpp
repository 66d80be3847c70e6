#pragma once

#include <functional>
#include <string>
#include <unordered_set>

#include "core/base/text.hpp"
#include "sandbox/process/path_map.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit::broker {

struct Notice;
class Listener;

/// The existing paths that a command tried and could not see, in the order in which it first did.
struct Unseen {
  Strings paths;
  std::size_t omitted = 0;
  bool has_gaps = false;  ///< A process had closed its memory.
};

/// Watches a command's look-ups, for `--explain`. It decides nothing: the kernel performs each of them, so a
/// thread that swaps a path only spoils the list.
class Lookups {
 public:
  struct Sight {
    const Policy& policy;
    std::string home;  ///< The command's.
    Strings scratch_folders;
    const PathMap* paths = nullptr;  ///< Set where it looks at the host's tree, and has no view of its own.
  };

  explicit Lookups(Sight sight) : sight_(std::move(sight)) {}

  /// Notes the path of any trapped call that looks one up. True where the call was trapped only for that, and
  /// goes back to the kernel.
  bool watch(const Notice& notice, const Listener& listener);

  [[nodiscard]] const Unseen& unseen() const { return unseen_; }

 private:
  void note(std::string path);

  Sight sight_;
  Unseen unseen_;
  std::unordered_set<std::size_t> noted_;
};

}  // namespace opkit::broker
