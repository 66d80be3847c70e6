#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "core/base/units.hpp"
#include "surfaces/mcp/message.hpp"
#include "surfaces/mcp/options.hpp"

namespace opkit::mcp {

/// One client's unanswered calls, and the questions that it has yet to answer. Every member is thread-safe.
class Session {
 public:
  /// The call's stop token; nothing where the id is already in use.
  std::optional<std::stop_token> begin(const Json& id);
  void end(const Json& id);

  /// An id that names no call is ignored: a cancellation may cross its answer.
  void cancel(const Json& id);
  void cancel_all();

  /// What `initialize` settled.
  struct Handshake {
    std::string revision;
    std::string client;
    Json capabilities;
  };
  void set_handshake(Handshake handshake);
  // Each is empty before `initialize`.
  std::string revision();
  std::string client();
  Json capabilities();

  /// Sends the client a request and waits for its result. Null for an error, or where none comes.
  Json ask(const Send& send, Json request, Clock::duration patience, const std::stop_token& stop);
  void take_response(const Message& response);
  /// The client will send nothing more, so no question waits any longer.
  void end_input();

 private:
  std::mutex mutex_;
  std::map<std::string, std::stop_source> calls_;
  Handshake handshake_;
  std::map<std::string, std::optional<Json>> questions_;
  std::condition_variable_any answered_;
  bool input_ended_ = false;
};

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
    Verdict verdict = Verdict::unasked;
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
