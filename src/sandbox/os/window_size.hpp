#pragma once

namespace opkit {

/// From one terminal to another, whose programs get WINCH only if that changes it.
void copy_window_size(int from, int to);

}  // namespace opkit
