#include "sandbox/broker/request.hpp"

#include <linux/limits.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <utime.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include "sandbox/os/process_memory.hpp"

namespace opkit::broker {
namespace {

class RequestReader {
 public:
  RequestReader(const Notice& notice, const TrappedCall& call)
      : notice_(notice),
        call_(call),
        request_{.operation = call.operation, .thread = notice.thread, .flags = call.flags} {}

  OrErrno<Request> read() && {
    for (std::size_t at = 0; at < call_.arguments.size() && error_ == 0; ++at)
      take(call_.arguments[at], notice_.arguments.at(at), notice_.arguments.at(at + 1));
    if (error_ != 0) return errno_of(error_);
    if (request_.operation != Operation::open && request_.operation != Operation::rename &&
        (request_.flags & AT_EMPTY_PATH) != 0 && request_.path.text.empty())
      request_.path.is_descriptor = true;
    return std::move(request_);
  }

 private:
  void take(char role, std::uint64_t argument, std::uint64_t next) {
    const auto number = static_cast<int>(argument);
    switch (role) {
      case 'd': request_.path.folder = number; break;
      case 'D': request_.second.folder = number; break;
      case 'f': request_.path = {number, {}, true}; break;
      case 'p': take_path(argument); break;
      case 'P': request_.second.text = text_at(argument); break;
      case 'o': request_.flags = number; break;
      case 'm': request_.mode = static_cast<std::uint16_t>(argument); break;
      case 'u': request_.user = static_cast<uid_t>(argument); break;
      case 'g': request_.group = static_cast<gid_t>(argument); break;
      case 'l': request_.length = static_cast<std::int64_t>(argument); break;
      case 't': request_.value = text_at(argument); break;
      case 'n': request_.name = text_at(argument); break;
      case 'v': request_.value = bytes_at(argument, next, XATTR_SIZE_MAX); break;
      case 'h': take_open_how(argument, next); break;
      case 'a': take_address(argument, static_cast<std::uint32_t>(next)); break;
      case 'e':
        request_.value = bytes_at(argument, static_cast<std::uint32_t>(next), sizeof(sockaddr_storage));
        break;
      case 's': break;
      default: take_times(role, argument);
    }
  }

  // `futimens` is `utimensat` without a path.
  void take_path(std::uint64_t address) {
    request_.path.is_descriptor =
        address == 0 && request_.operation == Operation::change_times && request_.path.folder != AT_FDCWD;
    if (!request_.path.is_descriptor) request_.path.text = text_at(address);
  }

  void take_open_how(std::uint64_t address, std::uint64_t size) {
    constexpr std::uint64_t known_restrictions = 0x3F;
    const auto how = value_at<open_how>(address);
    const bool creates = (how.flags & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY))) != 0;
    if (size < sizeof how || (how.flags >> 32U) != 0 || (how.resolve & ~known_restrictions) != 0 ||
        (how.mode & ~static_cast<std::uint64_t>(creates ? ALLPERMS : 0)) != 0)
      error_ = EINVAL;
    request_.flags = static_cast<int>(how.flags);
    request_.mode = static_cast<mode_t>(how.mode);
    request_.resolve = how.resolve;
  }

  // Any other address than a file's leaves the path empty.
  void take_address(std::uint64_t address, std::uint32_t size) {
    sockaddr_un named{};
    request_.path = {};
    if (size > sizeof named || copy(address, &named, size) != size || named.sun_family != AF_UNIX) return;
    const std::string_view path(static_cast<const char*>(named.sun_path), sizeof named.sun_path);
    request_.path.text = path.substr(0, path.find('\0'));
  }

  void take_times(char role, std::uint64_t address) {
    if (address == 0) return;
    if (role == 'T') {
      request_.times = value_at<std::array<timespec, 2>>(address);
    } else if (role == 'U') {
      const auto times = value_at<utimbuf>(address);
      request_.times = {{{times.actime, 0}, {times.modtime, 0}}};
    } else {
      const auto in_nanoseconds = [](timeval time) {
        return timespec{time.tv_sec,
                        time.tv_usec >= 0 && time.tv_usec < 1'000'000 ? time.tv_usec * 1000 : -1};
      };
      const auto times = value_at<std::array<timeval, 2>>(address);
      request_.times = {in_nanoseconds(times[0]), in_nanoseconds(times[1])};
    }
  }

  // Stops short at memory that is not mapped.
  std::size_t copy(std::uint64_t address, void* to, std::size_t size) {
    const auto count = read_process_memory(notice_.thread, address, to, size);
    if (count < 0) error_ = errno;
    return static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }

  template <class Value>
  Value value_at(std::uint64_t address) {
    Value value{};
    if (copy(address, &value, sizeof value) != sizeof value && error_ == 0) error_ = EFAULT;
    return value;
  }

  std::string bytes_at(std::uint64_t address, std::uint64_t size, std::size_t limit) {
    std::string bytes(size <= limit ? size : 0, '\0');
    if (size > limit) error_ = E2BIG;
    if (!bytes.empty() && copy(address, bytes.data(), size) != size && error_ == 0) error_ = EFAULT;
    return bytes;
  }

  // In pieces that never cross a page, since the next one may not be mapped.
  std::string text_at(std::uint64_t address) {
    std::array<char, 512> piece;  // NOLINT(*-member-init): filled by copy
    std::string text;
    while (error_ == 0 && text.size() < PATH_MAX) {
      const std::uint64_t from = address + text.size();
      const std::string_view copied(piece.data(),
                                    copy(from, piece.data(), piece.size() - (from % piece.size())));
      const auto end = copied.find('\0');
      text += copied.substr(0, end);
      if (end != std::string_view::npos) break;
    }
    if (text.size() >= PATH_MAX) error_ = ENAMETOOLONG;
    return text;
  }

  const Notice& notice_;
  const TrappedCall& call_;
  Request request_;
  int error_ = 0;
};

}  // namespace

bool is_network_call(const Notice& notice) {
  return std::ranges::count(trapped_network_calls, notice.number, &TrappedCall::number) != 0;
}

OrErrno<Request> read_request(const Notice& notice) {
  using Table = std::span<const TrappedCall>;
  const Table table = is_network_call(notice) ? Table(trapped_network_calls) : Table(trapped_calls);
  const auto call = std::ranges::find(table, notice.number, &TrappedCall::number);
  if (call == table.end()) return errno_of(ENOSYS);
  return read_request(notice, *call);
}

OrErrno<Request> read_request(const Notice& notice, const TrappedCall& call) {
  return RequestReader(notice, call).read();
}

}  // namespace opkit::broker
