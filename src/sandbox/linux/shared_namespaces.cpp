#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "sandbox/linux/bare/system_call.hpp"
#include "sandbox/linux/supervisor_process.hpp"
#include "sandbox/process/shared.hpp"

namespace opkit {

SharedNamespaces::SharedNamespaces(bool wanted) {
  std::array<int, 2> ends{};
  if (!wanted || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  control_.reset(ends[0]);
  Fd far_end(ends[1]);
  process_ = std::make_unique<SupervisorProcess>();
  bare::Blueprint& plan = process_->blueprint();
  plan.namespaces = plan.made_ahead = plan.only_holds = true;
  plan.control = far_end.get();
  plan.gate = plan.input = plan.out = plan.err = -1;
  const bool spawned = process_->spawn().has_value();
  far_end.reset();
  if (char ready = 0; spawned && read(control_.get(), &ready, 1) == 1)
    handle_.reset(std::max(-1, bare::sys(SYS_pidfd_open, process_->pid(), 0)));
  if (handle_) return;
  control_.reset();
  process_->await_exit();
}

SharedNamespaces::~SharedNamespaces() {
  control_.reset();
  if (process_) process_->await_exit();
}

Fd watch_mounts() { return Fd::open("/proc/self/mounts", O_RDONLY); }

std::string mount_scope() {
  return std::to_string(status_of("/proc/self/ns/mnt").value_or(FileStatus{}).st_ino);
}

}  // namespace opkit
