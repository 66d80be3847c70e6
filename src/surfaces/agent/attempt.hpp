#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/units.hpp"
#include "surfaces/agent/wire.hpp"

namespace opkit::agent {

inline constexpr std::size_t max_event_size = 8 * mib;

/// Splits server-sent events, wherever the stream was cut into pieces. It keeps only their data: every API
/// repeats the event's name there.
class EventSplitter {
 public:
  /// `on_data` returns false to hear no more.
  explicit EventSplitter(std::function<bool(std::string_view)> on_data) : on_data_(std::move(on_data)) {}

  /// An event over `max_event_size` is `bad_output`.
  Result<void> add(std::string_view bytes);
  /// Gives out a last event that has its line end but lacks the blank line.
  void finish();

 private:
  void end_line();
  void end_event();

  std::function<bool(std::string_view)> on_data_;
  std::string line_;
  std::string data_;
  bool after_return_ = false;
  bool listening_ = true;
};

inline constexpr std::size_t max_response_size = 64 * mib;

struct Failure {
  Error error;
  bool may_pass = false;  ///< The same request may work later.
  HttpHead head;
};

/// Sends one request and reads the turn from its response.
tl::expected<ModelTurn, Failure> attempt_turn(const Transport& transport, const HttpRequest& request,
                                              TurnReader& reader);

/// How long to wait before asking again, after `earlier` retries. Nothing means giving up.
std::optional<Duration> retry_delay(const Failure& failure, int earlier);

}  // namespace opkit::agent
