#include "sandbox/os/read_lease.hpp"

#include <fcntl.h>

#include <cerrno>
#include <csignal>

namespace opkit {

Result<ReadLease> ReadLease::take(const std::string& path) {
  ReadLease lease;
  Fd file = Fd::open(path, O_RDONLY | O_NONBLOCK);
  // A waiting writer raises SIGIO, which would end this process. SIGURG is ignored by default.
  if (file && fcntl(file.get(), F_SETSIG, SIGURG) == 0 && fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0) {
    lease.file_ = std::move(file);
  } else if (errno == EAGAIN) {
    return fail(Outcome::unavailable, path + " is open for writing, so it could change while it runs",
                "end the program that has it open");
  }
  return lease;
}

ReadLease& ReadLease::operator=(ReadLease&& other) noexcept {
  std::swap(file_, other.file_);
  return *this;
}

// Unlocks explicitly: a starting child may hold a copy of the descriptor, so closing would not be enough.
ReadLease::~ReadLease() {
  if (file_) fcntl(file_.get(), F_SETLEASE, F_UNLCK);
}

bool ReadLease::has_waiting_writer() const { return file_ && fcntl(file_.get(), F_GETLEASE) != F_RDLCK; }

}  // namespace opkit
