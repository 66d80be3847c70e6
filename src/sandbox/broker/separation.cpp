#include "sandbox/broker/separation.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <algorithm>

namespace opkit::broker {

std::optional<Answer> Separation::perform(const Notice& notice, const Listener& listener) {
  const int request = notice.int_at(1);
  if (notice.number == SYS_ioctl && request == TIOCGPTPEER) return terminals.open_peer(notice);
  if (notice.number == SYS_ioctl && request != FIOSETOWN && request != SIOCSPGRP) return std::nullopt;
  const auto* call = std::ranges::find(process_calls, notice.number, &ProcessCall::number);
  if (call != process_calls.end()) return processes.perform(notice, *call, listener);
  if (std::ranges::count(ipc_calls, notice.number) != 0) return ipc.perform(notice, listener);
  return std::nullopt;
}

}  // namespace opkit::broker
