#pragma once

#include <stop_token>
#include <string>

#include "call/approval.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/store/context.hpp"
#include "opkit/op.hpp"

// A call that waits for the owner is a file in the state folder, so it may be in any process. The file
// never changes, and the caller keeps it locked. A decision renames it, which only one can do.
namespace opkit::web {

inline constexpr std::size_t max_waiting_approvals = 32;
inline constexpr std::size_t max_plan_bytes = 256 * kib;

struct Approval {
  std::string id;
  std::string surface;
  Duration patience{};
};

/// Waits for the owner's word on `plan`. `unasked` at once where no page is open.
Verdict await_approval(const Context& context, const Approval& approval, const Json& plan,
                       const std::stop_token& stop);

/// The ids, sorted, of the calls that wait. Removes what callers that died have left.
Strings waiting_approvals(const Context& context);

/// With `id`, `surface`, `time`, `expires` and `plan`. `not_found` once the call no longer waits.
Result<Json> read_approval(const Context& context, const std::string& id);

/// `verdict` is `approved`, `rejected` or `withdrawn`.
Result<void> decide_approval(const Context& context, const std::string& id, Verdict verdict);

}  // namespace opkit::web
