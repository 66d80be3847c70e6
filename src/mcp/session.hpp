#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "opkit/json.hpp"

namespace opkit::mcp {

/// One client's unanswered calls, by request id. Every member is thread-safe.
class Session {
 public:
  /// The call's stop token; nothing where the id is already in use.
  std::optional<std::stop_token> begin(const Json& id);
  void end(const Json& id);

  /// An id that names no call is ignored: a cancellation may cross its answer.
  void cancel(const Json& id);
  void cancel_all();

 private:
  std::mutex mutex_;
  std::map<std::string, std::stop_source> calls_;
};

}  // namespace opkit::mcp
