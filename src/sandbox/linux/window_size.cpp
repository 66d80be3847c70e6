#include "sandbox/os/window_size.hpp"

#include <sys/ioctl.h>

namespace opkit {

void copy_window_size(int from, int to) {
  if (winsize size{}; ioctl(from, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) ioctl(to, TIOCSWINSZ, &size);
}

}  // namespace opkit
