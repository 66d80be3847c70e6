#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "surfaces/mcp/options.hpp"
#include "surfaces/mcp/session.hpp"

namespace opkit::mcp {

/// One request, and the way back to its client.
struct Exchange {
  Message request;
  std::shared_ptr<Session> session;
  Send send;
  std::stop_token stop;
  Clock::time_point received = Clock::now();
};

/// Asks a client's user about destructive calls. Every member is thread-safe.
class Approvals {
 public:
  struct Decision {
    bool approved = false;
    std::optional<Answer> reply;  ///< In place of the call's result: the question, or a protocol error.
  };

  explicit Approvals(const ServerOptions& options) : options_(options) {}

  /// May wait for a person.
  Decision decide(const Exchange& exchange, const Json& plan);

 private:
  /// A question that went out as `input_required`. Its state is a random name for it and holds nothing.
  struct Question {
    std::string state;
    std::string subject;
    Clock::time_point expiry;
  };

  Decision decide_in_rounds(const Message& request, const Json& plan);
  std::string open_question(std::string subject);
  bool close_question(const std::string& state, const std::string& subject);

  const ServerOptions& options_;
  std::mutex mutex_;
  std::deque<Question> open_;
};

}  // namespace opkit::mcp
