#pragma once

#include <stop_token>
#include <string>

namespace opkit::cli {

/// From now on INT, TERM and HUP request a stop on the token and no longer end the process.
/// The request comes from a signal handler, so poll the token: never give it a `std::stop_callback`.
std::stop_token stop_on_signals();

/// For code that may never look at the token: three seconds after one of those signals, the process
/// writes `last_words` to stderr and exits as `cancelled`. Call it once, before `stop_on_signals`.
void exit_if_stop_is_ignored(std::string last_words);

/// The first of those signals to have come, or 0.
int stopping_signal();

}  // namespace opkit::cli
