#include "call/approval.hpp"

#include "call/settings.hpp"

namespace opkit {
namespace {

Verdict verdict_on(const CallSettings& settings, const CallPlan& plan) {
  if (!settings.approve) return Verdict::unasked;
  if (const auto* approver = settings.approve.target<Approver>()) return approver->ask(plan);
  return settings.approve(plan) ? Verdict::approved : Verdict::rejected;
}

}  // namespace

Result<void> seek_approval(const CallSettings& settings, const CallPlan& plan, const std::string& refusal,
                           std::string how_to_approve) {
  const Verdict verdict = verdict_on(settings, plan);
  switch (settings.stop.stop_requested() ? Verdict::withdrawn : verdict) {
    case Verdict::approved: return {};
    case Verdict::rejected:
      return fail(Outcome::denied, refusal + ": the user rejected it",
                  "do not try it again, or in another way, unless the user asks for that");
    case Verdict::unanswered:
      return fail(Outcome::denied, refusal + ": the user was asked, and gave no answer",
                  "that is not a no; tell the user, and call again once they can answer");
    case Verdict::withdrawn:
      return fail(Outcome::cancelled, "it was cancelled while it waited for approval, and did not run");
    case Verdict::unasked: break;
  }
  return fail(Outcome::denied, refusal, std::move(how_to_approve));
}

}  // namespace opkit
