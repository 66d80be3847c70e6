#include "sandbox/broker/caller.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <climits>

#include "core/base/text.hpp"
#include "sandbox/os/process_memory.hpp"

namespace opkit::broker {

OrErrno<std::string> link_text(int folder, const char* path) {
  std::array<char, PATH_MAX> text;  // NOLINT(*-member-init): filled by readlinkat
  const auto length = readlinkat(folder, path, text.data(), text.size());
  if (length < 0) return errno_of();
  return std::string(text.data(), length);
}

std::string descriptor_link(pid_t thread, int descriptor) {
  return descriptor == AT_FDCWD ? fmt::format("/proc/{}/cwd", thread)
                                : fmt::format("/proc/{}/fd/{}", thread, descriptor);
}

std::string own_link(const Fd& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

void LastCaller::switch_to(pid_t thread) {
  if (std::exchange(thread_, thread) == thread) return;
  status_.reset();
  descriptors_.reset();
}

bool LastCaller::has_open(pid_t thread, int descriptor, const FileStatus& file) {
  switch_to(thread);
  if (!descriptors_) descriptors_ = Fd::open(fmt::format("/proc/{}/fd", thread), O_PATH | O_DIRECTORY);
  FileStatus open{};
  return fstatat(descriptors_.get(), std::to_string(descriptor).c_str(), &open, 0) == 0 &&
         open.st_ino == file.st_ino && open.st_dev == file.st_dev;
}

OrErrno<mode_t> LastCaller::umask_of(pid_t thread) {
  constexpr std::string_view label = "\nUmask:\t";
  constexpr int octal = 8;
  switch_to(thread);
  std::array<char, 128> start{};
  if (!status_ || pread(status_.get(), start.data(), start.size(), 0) <= 0) {
    status_ = Fd::open(fmt::format("/proc/{}/status", thread), O_RDONLY);
    if (!status_ || read(status_.get(), start.data(), start.size()) < 0) return errno_of();
  }
  const auto at = std::string_view(start.data(), start.size()).find(label);
  mode_t mask = 0;
  if (at == std::string_view::npos ||
      std::from_chars(&start.at(at) + label.size(), start.end(), mask, octal).ec != std::errc())
    return errno_of(EIO);
  return mask;
}

std::optional<int> number_in_proc(const std::string& path, std::string_view label) {
  std::array<char, 1024> start;  // NOLINT(*-member-init): filled by read
  const Fd file = Fd::open(path, O_RDONLY | O_NONBLOCK);
  const auto size = read(file.get(), start.data(), start.size());
  for (const auto line : split({start.data(), size > 0 ? static_cast<std::size_t>(size) : 0}, '\n')) {
    if (line.starts_with(label) && line.substr(label.size()).starts_with(':'))
      return parse_number<int>(trim(line.substr(label.size() + 1)));
  }
  return std::nullopt;
}

std::optional<int> descriptor_fact(pid_t thread, int descriptor, std::string_view label) {
  return number_in_proc(fmt::format("/proc/{}/fdinfo/{}", thread, descriptor), label);
}

int read_memory(pid_t thread, std::uint64_t address, void* to, std::size_t size) {
  const auto count = read_process_memory(thread, address, to, size);
  if (count < 0) return errno;
  return static_cast<std::size_t>(count) == size ? 0 : EFAULT;
}

int write_memory(pid_t thread, std::uint64_t address, std::string_view bytes) {
  const auto count = write_process_memory(thread, address, bytes.data(), bytes.size());
  if (count < 0) return errno;
  return count == std::ssize(bytes) ? 0 : EFAULT;
}

std::string program_of(pid_t thread) {
  return link_text(AT_FDCWD, fmt::format("/proc/{}/exe", thread).c_str()).value_or("");
}

}  // namespace opkit::broker
