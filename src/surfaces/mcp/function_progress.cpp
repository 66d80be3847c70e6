#include "surfaces/mcp/function_progress.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit::mcp {

FunctionProgress::FunctionProgress(Json token, Send send, std::stop_token stop)
    : token_(std::move(token)),
      send_(std::move(send)),
      stop_(std::move(stop)),
      sender_([this](const std::stop_token& ended) { keep_sending(ended); }) {}

void FunctionProgress::report(const ProgressNotice& notice) {
  const std::scoped_lock lock(mutex_);
  latest_ = notice;
  is_new_ = true;
}

void FunctionProgress::keep_sending(const std::stop_token& ended) {
  constexpr double least_step = 0.001;
  auto sent_at = Clock::now();
  std::optional<double> sent;
  std::unique_lock lock(mutex_);
  while (!never_notified_.wait_for(lock, ended, shortest_progress_gap,
                                   [&] { return ended.stop_requested() || stop_.stop_requested(); })) {
    if (!std::exchange(is_new_, false) &&
        Clock::now() - sent_at < longest_progress_gap - shortest_progress_gap)
      continue;
    // MCP wants the number to rise with every notice.
    sent = !sent || latest_.done > *sent
               ? latest_.done
               : std::max(*sent + least_step, std::nextafter(*sent, std::numeric_limits<double>::max()));
    sent_at = Clock::now();
    Json params{{"progressToken", token_}, {"progress", *sent}};
    if (latest_.total) params["total"] = std::max(*latest_.total, *sent);
    if (!latest_.message.empty())
      params["message"] = printable(to_utf8(utf8_head(latest_.message, longest_progress_message)));
    lock.unlock();
    send_(make_notification("notifications/progress", std::move(params)));
    lock.lock();
  }
}

}  // namespace opkit::mcp
