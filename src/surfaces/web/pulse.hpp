#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "core/store/open_page.hpp"
#include "opkit/json.hpp"
#include "surfaces/web/http.hpp"

namespace opkit::web {

/// Sends open pages a line of JSON whenever `changes` gives a new one, and now and then to show that the
/// connection lives. While any listens, the workspace's page counts as open.
class Pulse {
 public:
  Pulse(const Context& context, std::function<Json()> changes)
      : context_(context), changes_(std::move(changes)) {}

  /// On the server's thread.
  void listen(std::unique_ptr<Responder> responder);

 private:
  void send_changes(const std::stop_token& stop);
  void forget(const Responder* responder);

  const Context& context_;
  std::function<Json()> changes_;
  std::mutex mutex_;
  std::condition_variable_any joined_;
  std::map<const Responder*, std::unique_ptr<Responder>> listeners_;
  std::optional<Claim> open_;
  std::string last_line_;  ///< Empty while a listener has had none.
  std::jthread thread_;
};

}  // namespace opkit::web
