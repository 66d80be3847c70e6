#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "opkit/outcome.hpp"

namespace opkit {

struct CallPlan;
struct CallSettings;

/// How a question about a destructive call has ended.
enum class Verdict : std::uint8_t {
  approved,
  rejected,
  unanswered,  ///< It was put to a person, and time ran out or they left.
  withdrawn,   ///< The caller no longer wants the call.
  unasked,     ///< There was no way to put it to anyone.
};

/// An `approve` callback that can also say why it did not approve. A plain one's false is a rejection.
struct Approver {
  std::function<Verdict(const CallPlan&)> ask;

  bool operator()(const CallPlan& plan) const { return ask(plan) == Verdict::approved; }
};

/// Asks the call's `approve`. Anything but a yes is an error that starts with `refusal` and says which it
/// was. `how_to_approve` is its hint only where nobody could be asked.
Result<void> seek_approval(const CallSettings& settings, const CallPlan& plan, const std::string& refusal,
                           std::string how_to_approve);

}  // namespace opkit
