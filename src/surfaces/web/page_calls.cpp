#include "surfaces/web/page_calls.hpp"

#include <algorithm>

#include "call/observer.hpp"
#include "core/base/digest.hpp"
#include "surfaces/web/approvals.hpp"

namespace opkit::web {
namespace {

constexpr std::size_t most_page_calls = 64;
constexpr std::ptrdiff_t most_results_kept = 64;
constexpr std::chrono::milliseconds progress_wait{200};

}  // namespace

struct PageCalls::Call final : CallObserver {
  Call(std::mutex& calls_mutex, std::string name) : mutex(calls_mutex), op(std::move(name)) {}

  void starting(const Clearance& /*clearance*/, const std::string& call_id) override {
    const std::scoped_lock lock(mutex);
    id = call_id;
  }
  void running(Capture& /*capture*/) override {}

  std::mutex& mutex;  ///< Guards `id` and `result`.
  std::string op;
  std::string ticket = random_id();
  std::stop_source stop;
  std::string id;
  std::optional<CallResult> result;
};

PageCalls::PageCalls(const Site& site, Duration approval_patience)
    : site_(site),
      approval_patience_(approval_patience),
      workers_({.threads = most_page_calls, .tasks = most_page_calls, .bytes = 64 * mib}) {}

PageCalls::~PageCalls() {
  const std::scoped_lock lock(mutex_);
  for (const auto& call : calls_) call->stop.request_stop();
}

Result<Json> PageCalls::start(std::string op, Work work, std::size_t bytes) {
  const auto call = std::make_shared<Call>(mutex_, std::move(op));
  {
    const std::scoped_lock lock(mutex_);
    if (!workers_.submit([this, call, work = std::move(work)] { run(call, work); }, bytes))
      return fail(Outcome::unavailable, "the page has too many calls under way", "cancel some, or wait");
    calls_.push_back(call);
  }
  return progress(call->ticket);
}

void PageCalls::run(const std::shared_ptr<Call>& call, const Work& work) {
  CallSettings options{.surface = "page", .stop = call->stop.get_token(), .save_output = true};
  options.observer = call.get();
  options.approve = [&](const CallPlan& plan) {
    return await_approval(site_, {call->ticket, "page", approval_patience_}, plan.to_json(),
                          call->stop.get_token());
  };
  CallResult result;
  try {
    result = work(std::move(options));
  } catch (const std::exception& fault) {
    result = CallResult::from({Outcome::internal, fault.what()});
  }
  const std::scoped_lock lock(mutex_);
  call->result = std::move(result);
  std::erase(calls_, call);
  calls_.push_back(call);
  const auto has_ended = [](const auto& each) { return each->result.has_value(); };
  if (std::ranges::count_if(calls_, has_ended) > most_results_kept)
    calls_.erase(std::ranges::find_if(calls_, has_ended));
  ended_.notify_all();
}

Result<std::shared_ptr<PageCalls::Call>> PageCalls::find(const std::string& ticket) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(calls_, [&](const auto& call) { return call->ticket == ticket; });
  if (found != calls_.end()) return *found;
  return fail(Outcome::not_found, "this server no longer knows that call", "look for it under Activity");
}

Result<Json> PageCalls::progress(const std::string& ticket) {
  return find(ticket).map([&](const std::shared_ptr<Call>& call) {
    Json answer{{"ticket", ticket}, {"op", call->op}};
    std::unique_lock lock(mutex_);
    if (ended_.wait_for(lock, progress_wait, [&] { return call->result.has_value(); })) {
      answer["result"] = call->result->to_json();
    } else if (!call->id.empty()) {
      answer["id"] = call->id;
    } else if (auto approval = read_approval(site_, ticket)) {
      answer["approval"] = std::move(*approval);
    }
    return answer;
  });
}

Result<Json> PageCalls::cancel(const std::string& ticket) {
  return find(ticket).and_then([&](const std::shared_ptr<Call>& call) {
    call->stop.request_stop();
    return progress(ticket);
  });
}

Json PageCalls::under_way() {
  Json list = Json::array();
  const std::scoped_lock lock(mutex_);
  for (const auto& call : calls_) {
    if (!call->result) list.push_back({{"ticket", call->ticket}, {"op", call->op}});
  }
  return list;
}

}  // namespace opkit::web
