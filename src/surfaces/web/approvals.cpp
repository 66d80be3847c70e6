#include "surfaces/web/approvals.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <thread>
#include <utility>

#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/store/open_page.hpp"

namespace opkit::web {
namespace {

constexpr int approval_version = 1;
constexpr std::chrono::milliseconds decision_interval{50};
/// A page that is loaded again is closed for a moment.
constexpr std::chrono::seconds reload_allowance{3};

/// A decision, and how the file's name ends after it.
using DecidedStage = std::pair<Verdict, std::string_view>;
constexpr std::array<DecidedStage, 3> decided_stages{
    {{Verdict::rejected, "rejected"}, {Verdict::withdrawn, "withdrawn"}, {Verdict::approved, "approved"}}};

std::string approvals_folder(const Context& context) { return context.workspace_state + "/approvals"; }

std::string approval_file(const Context& context, const std::string& id, std::string_view stage) {
  return fmt::format("{}/{}.{}", approvals_folder(context), id, stage);
}

bool move_approval(const Context& context, const std::string& id, std::string_view from,
                   std::string_view to) {
  return std::rename(approval_file(context, id, from).c_str(), approval_file(context, id, to).c_str()) == 0;
}

bool is_waiting(const Context& context, const std::string& id) {
  return is_id(id) && require_state(context) && is_claimed(approval_file(context, id, "waiting"));
}

tl::unexpected<Error> no_longer_waiting() {
  return fail(Outcome::not_found, "this call no longer waits: it was decided, cancelled or out of time");
}

std::string approval_text(const Approval& approval, const Json& plan) {
  const auto now = std::chrono::system_clock::now();
  return dump_json({{"v", approval_version},
                    {"id", approval.id},
                    {"surface", approval.surface},
                    {"time", format_time(now)},
                    {"expires", format_time(now + approval.patience)},
                    {"plan", plan}});
}

void wait_for_decision(const Context& context, const Approval& approval, const std::stop_token& stop) {
  const auto deadline = Clock::now() + approval.patience;
  auto last_open = Clock::now();
  while (exists(approval_file(context, approval.id, "waiting")) && !stop.stop_requested()) {
    const auto now = Clock::now();
    if (page_is_open(context)) last_open = now;
    if (now >= deadline || now - last_open > reload_allowance) return;
    std::this_thread::sleep_for(decision_interval);
  }
}

}  // namespace

Verdict await_approval(const Context& context, const Approval& approval, const Json& plan,
                       const std::stop_token& stop) {
  if (!page_is_open(context) || waiting_approvals(context).size() >= max_waiting_approvals)
    return Verdict::unasked;
  const std::string text = approval_text(approval, plan);
  if (text.size() > max_plan_bytes || !make_folders(approvals_folder(context))) return Verdict::unasked;
  const auto remove = [&](std::string_view stage) {
    return unlink(approval_file(context, approval.id, stage).c_str()) == 0;
  };
  const Claim claim(Fd::open(approval_file(context, approval.id, "draft"), O_RDWR | O_CREAT | O_EXCL));
  if (!claim || !write_all(claim.fd(), text) || !move_approval(context, approval.id, "draft", "waiting")) {
    remove("draft");
    return Verdict::unasked;
  }
  wait_for_decision(context, approval, stop);
  // In this order, a decision either counts or is told that it came too late.
  Verdict verdict = Verdict::unanswered;
  if (!remove("waiting")) {
    const auto* const decided = std::ranges::find_if(decided_stages, remove, &DecidedStage::second);
    if (decided != decided_stages.end()) verdict = decided->first;
  }
  return stop.stop_requested() ? Verdict::withdrawn : verdict;
}

Strings waiting_approvals(const Context& context) {
  Strings ids;
  if (!require_state(context)) return ids;
  for (const auto& entry : readable_entries(approvals_folder(context))) {
    if (entry.name.ends_with(".draft")) continue;
    if (const auto path = approvals_folder(context) + '/' + entry.name; !is_claimed(path)) {
      unlink(path.c_str());
    } else if (entry.name.ends_with(".waiting")) {
      ids.push_back(entry.name.substr(0, entry.name.find('.')));
    }
  }
  std::ranges::sort(ids);
  return ids;
}

Result<Json> read_approval(const Context& context, const std::string& id) {
  if (!is_waiting(context, id)) return no_longer_waiting();
  auto approval = read_file(approval_file(context, id, "waiting"), max_plan_bytes).and_then(parse_json);
  if (!approval) return no_longer_waiting();
  if (member(*approval, "v") != approval_version)
    return fail(Outcome::unavailable, "this call comes from another version of opkit");
  return approval;
}

Result<void> decide_approval(const Context& context, const std::string& id, Verdict verdict) {
  const auto* const stage = std::ranges::find(decided_stages, verdict, &DecidedStage::first);
  if (stage != decided_stages.end() && is_waiting(context, id) &&
      move_approval(context, id, "waiting", stage->second))
    return {};
  return no_longer_waiting();
}

}  // namespace opkit::web
