#include "sandbox/os/messages.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/units.hpp"
#include "sandbox/os/descriptors.hpp"

namespace opkit {
namespace {

constexpr std::size_t longest_message = 64 * kib;

struct alignas(cmsghdr) DescriptorSpace {
  std::array<char, CMSG_SPACE(most_message_descriptors * sizeof(int))> bytes{};
};

// An address holds about 100 bytes, so it leads through the open folder.
Fd message_socket(const std::string& path, int flags, int (*attach)(int, const sockaddr*, socklen_t)) {
  const Fd folder = open_for_lookups(std::string(parent_of(path)));
  if (!folder) return {};
  sockaddr_un address{AF_UNIX, {}};
  fmt::format("/proc/self/fd/{}/{}", folder.get(), name_of(path))
      .copy(&address.sun_path[0], sizeof address.sun_path - 1);
  Fd made(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0));
  if (made && attach(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    made.reset();
  return made;
}

}  // namespace

Fd listen_for_messages(const std::string& path) {
  unlink(path.c_str());
  Fd listener = message_socket(path, SOCK_NONBLOCK, bind);
  if (listener && listen(listener.get(), SOMAXCONN) != 0) listener.reset();
  return listener;
}

Fd connect_for_messages(const std::string& path) { return message_socket(path, SOCK_NONBLOCK, connect); }

bool send_message(const Fd& socket, const Strings& words, const std::vector<int>& descriptors) {
  std::string bytes;
  for (const auto& word : words) bytes.append(word).push_back('\0');
  errno = EMSGSIZE;
  if (bytes.size() > longest_message || descriptors.size() > most_message_descriptors) return false;
  const std::size_t size = descriptors.size() * sizeof(int);
  DescriptorSpace space;
  iovec data{bytes.data(), bytes.size()};
  const msghdr message{nullptr, 0, &data, 1, &space, size == 0 ? 0 : CMSG_SPACE(size), 0};
  if (cmsghdr* header = CMSG_FIRSTHDR(&message)) {
    header->cmsg_len = CMSG_LEN(size);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), descriptors.data(), size);
  }
  return sendmsg(socket.get(), &message, MSG_NOSIGNAL | MSG_DONTWAIT) == std::ssize(bytes);
}

std::optional<Message> receive_message(const Fd& socket, int milliseconds) {
  pollfd readable{socket.get(), POLLIN, 0};
  int ready = 0;
  while ((ready = poll(&readable, 1, milliseconds)) < 0 && errno == EINTR) {
  }
  if (ready == 0) errno = ETIMEDOUT;
  if (ready <= 0) return std::nullopt;
  std::array<char, longest_message> bytes;  // NOLINT(*-member-init): filled by recvmsg
  DescriptorSpace space;
  iovec data{bytes.data(), bytes.size()};
  msghdr message{nullptr, 0, &data, 1, &space, sizeof space, 0};
  const auto size = recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (size == 0) errno = ECONNRESET;
  if (size <= 0) return std::nullopt;
  Message received;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) {
    std::vector<int> numbers((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(header), numbers.size() * sizeof(int));
    for (const int number : numbers) received.descriptors.emplace_back(number);
  }
  for (std::string_view rest(bytes.data(), size); !rest.empty();)
    received.words.emplace_back(take_until(rest, '\0'));
  return received;
}

}  // namespace opkit
