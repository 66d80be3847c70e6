#pragma once

#include "core/base/units.hpp"

namespace opkit {

/// Files are dated by a clock that lags a few milliseconds. This waits until it has passed `time`, so that
/// every later change is dated after `time`. It gives up after 50 ms, in case the clock was set back.
void await_file_clock(WallTime time);

}  // namespace opkit
