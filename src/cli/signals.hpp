#pragma once

#include <stop_token>

namespace opkit::cli {

/// From now on INT, TERM and HUP request a stop on the token and no longer end the process.
/// The request comes from a signal handler, so poll the token: never give it a `std::stop_callback`.
std::stop_token stop_on_signals();

/// The first of those signals to have come, or 0.
int stopping_signal();

}  // namespace opkit::cli
