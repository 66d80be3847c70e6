#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "opkit/call.hpp"
#include "surfaces/mcp/message.hpp"

namespace opkit::mcp {

inline constexpr std::chrono::milliseconds shortest_progress_gap{100};
inline constexpr std::chrono::seconds longest_progress_gap{5};
inline constexpr std::size_t longest_progress_message = 200;

/// Sends a function's latest progress, and a sign of life while it reports none. The function holds the
/// call's thread, so this has one of its own, until it is destroyed or `stop` is.
class FunctionProgress {
 public:
  FunctionProgress(Json token, Send send, std::stop_token stop);

  void report(const ProgressNotice& notice);

 private:
  void keep_sending(const std::stop_token& ended);

  Json token_;
  Send send_;
  std::stop_token stop_;
  std::mutex mutex_;
  std::condition_variable_any never_notified_;
  ProgressNotice latest_;
  bool is_new_ = false;
  std::jthread sender_;
};

}  // namespace opkit::mcp
