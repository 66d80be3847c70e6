#include "sandbox/os/process_memory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

#include "core/base/files.hpp"

namespace opkit {
namespace {

// The kernel asks for the same rights here as for the system calls, so only a seccomp filter tells them
// apart.
ssize_t copy_through_proc(int access, pid_t thread, std::uint64_t address, const iovec& own) {
  const Fd memory = Fd::open(fmt::format("/proc/{}/mem", thread), access);
  if (!memory) {
    errno = errno == ENOENT || errno == ESRCH ? ESRCH : EPERM;
    return -1;
  }
  const auto count =
      (access == O_RDONLY ? preadv : pwritev)(memory.get(), &own, 1, static_cast<off_t>(address));
  if (count > 0) return count;
  errno = count == 0 ? ESRCH : EFAULT;
  return -1;
}

ssize_t copy_memory(int access, pid_t thread, std::uint64_t address, const iovec& own) {
  if (own.iov_len == 0) return 0;
  const iovec theirs{reinterpret_cast<void*>(address), own.iov_len};  // NOLINT(performance-no-int-to-ptr)
  const auto count =
      (access == O_RDONLY ? process_vm_readv : process_vm_writev)(thread, &own, 1, &theirs, 1, 0);
  const bool is_forbidden = count < 0 && (errno == EPERM || errno == ENOSYS);
  return is_forbidden ? copy_through_proc(access, thread, address, own) : count;
}

}  // namespace

ssize_t read_process_memory(pid_t thread, std::uint64_t address, void* to, std::size_t size) {
  return copy_memory(O_RDONLY, thread, address, {to, size});
}

ssize_t write_process_memory(pid_t thread, std::uint64_t address, const void* from, std::size_t size) {
  return copy_memory(O_WRONLY, thread, address,
                     {const_cast<void*>(from), size});  // NOLINT(*-const-cast): only read
}

}  // namespace opkit
