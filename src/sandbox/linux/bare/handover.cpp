#include "sandbox/linux/bare/handover.hpp"

#include <linux/futex.h>
#include <sys/socket.h>

// NOLINTBEGIN(*-avoid-c-arrays): std::array's members would be library code
namespace opkit::bare {
namespace {

struct Attachment {
  [[nodiscard]] cmsghdr* header() { return reinterpret_cast<cmsghdr*>(bytes); }
  [[nodiscard]] int* descriptors() { return reinterpret_cast<int*>(bytes + CMSG_LEN(0)); }

  alignas(cmsghdr) char bytes[CMSG_SPACE(sizeof(Descriptors::items))];
};

}  // namespace

void raise_flag(int& flag) {
  __atomic_store_n(&flag, 1, __ATOMIC_RELEASE);
  sys(SYS_futex, &flag, FUTEX_WAKE_PRIVATE, 1);
}

void await_flag(int& flag) {
  const timespec patience{1, 0};  // In case the waking fails.
  while (__atomic_load_n(&flag, __ATOMIC_ACQUIRE) == 0)
    sys(SYS_futex, &flag, FUTEX_WAIT_PRIVATE, 0, &patience);
}

int send_with(int socket, char byte, const Descriptors& descriptors) {
  const std::size_t size = descriptors.count * sizeof(int);
  Attachment attached{};
  attached.header()->cmsg_len = CMSG_LEN(size);
  attached.header()->cmsg_level = SOL_SOCKET;
  attached.header()->cmsg_type = SCM_RIGHTS;
  for (std::size_t i = 0; i < descriptors.count; ++i) attached.descriptors()[i] = descriptors.items[i];
  iovec data{&byte, 1};
  const msghdr message{nullptr, 0, &data, 1, &attached, size == 0 ? 0 : CMSG_SPACE(size), 0};
  return sys(SYS_sendmsg, socket, &message, MSG_NOSIGNAL, untrapped_open);
}

int receive_with(int socket, char& byte, Descriptors& descriptors) {
  Attachment attached{};
  iovec data{&byte, 1};
  msghdr message{nullptr, 0, &data, 1, &attached, CMSG_LEN(sizeof descriptors.items), 0};
  const int result = sys(SYS_recvmsg, socket, &message, MSG_CMSG_CLOEXEC);
  const std::size_t length = attached.header()->cmsg_len;
  descriptors.count = length == 0 ? 0 : (length - CMSG_LEN(0)) / sizeof(int);
  for (std::size_t i = 0; i < descriptors.count; ++i) descriptors.items[i] = attached.descriptors()[i];
  return result;
}

}  // namespace opkit::bare
// NOLINTEND(*-avoid-c-arrays)
