#include "sandbox/os/descriptors.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/base/paths.hpp"
#include "core/base/text.hpp"

namespace opkit {

constexpr std::array<std::string_view, 2> descriptor_folders{"/dev/fd/", "/proc/self/fd/"};

std::optional<std::string> path_of_descriptor(int fd) {
  return real_path(fmt::format("/proc/self/fd/{}", fd));
}

Fd open_for_lookups(const std::string& folder) { return Fd::open(folder, O_PATH | O_DIRECTORY); }

// Descriptors that opkit opened close on exec, so any other was inherited.
void close_inherited_descriptors() {
  for (const auto& entry : readable_entries("/proc/self/fd")) {
    const int fd = parse_number<int>(entry.name).value_or(0);
    if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0) close(fd);
  }
}

void signal_when_readable(int fd, int signal) {
  fcntl(fd, F_SETOWN, getpid());
  fcntl(fd, F_SETSIG, signal);
  fcntl(fd, F_SETFL, O_NONBLOCK | O_ASYNC);
}

void enlarge_pipe(int fd, std::size_t bytes) { fcntl(fd, F_SETPIPE_SZ, static_cast<int>(bytes)); }

PollableFlag::PollableFlag() : event_(eventfd(0, EFD_CLOEXEC)) {}

void PollableFlag::set() const { eventfd_write(event_.get(), 1); }

}  // namespace opkit
