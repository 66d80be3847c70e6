#pragma once

#include <optional>

#include "core/base/units.hpp"
#include "surfaces/agent/wire.hpp"

namespace opkit::agent {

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
