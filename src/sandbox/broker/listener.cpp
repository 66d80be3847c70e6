#include "sandbox/broker/listener.hpp"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <system_error>

namespace opkit::broker {

Listener::Listener(Fd listener) : fd_(std::move(listener)) {
  // From Linux 6.6: the broker runs on the caller's processor, which spares two wake-ups across cores.
  constexpr unsigned long set_flags = SECCOMP_IOW(4, __u64);
  constexpr unsigned long wake_up_in_turn = 1;
  ioctl(fd_.get(), set_flags, wake_up_in_turn);
}

OrErrno<std::optional<Notice>> Listener::receive() {
  seccomp_notif received{};
  if (ioctl(fd_.get(), SECCOMP_IOCTL_NOTIF_RECV, &received) != 0) {
    if (errno == ENOENT || errno == EINTR) return std::nullopt;
    return errno_of();
  }
  Notice notice{received.id, static_cast<pid_t>(received.pid), received.data.nr};
  std::ranges::copy(received.data.args, notice.arguments.begin());
  auto earlier = undelivered_.extract(notice.thread);
  if (earlier.empty() || earlier.mapped().first.number != notice.number ||
      earlier.mapped().first.arguments != notice.arguments)
    return notice;
  if (const int error = answer(notice, std::move(earlier.mapped().second)); error != 0)
    return errno_of(error);
  return std::nullopt;
}

// A call that is wrongly taken for gone would never be answered.
bool Listener::is_waiting(const Notice& notice) const {
  while (ioctl(fd_.get(), SECCOMP_IOCTL_NOTIF_ID_VALID, &notice.id) != 0) {
    if (errno == ENOENT) return false;
    if (errno != EINTR) throw std::system_error(errno, std::system_category(), "checking a system call");
  }
  return true;
}

int Listener::send(const Notice& notice, std::int64_t value, int error, std::uint32_t flags) const {
  seccomp_notif_resp response{notice.id, value, -error, flags};
  return error_of(ioctl(fd_.get(), SECCOMP_IOCTL_NOTIF_SEND, &response));
}

OrErrno<int> Listener::add_descriptor(const Notice& notice, const Fd& file, bool closes_on_exec,
                                      std::optional<int> number) const {
  seccomp_notif_addfd addition{notice.id, number ? static_cast<__u32>(SECCOMP_ADDFD_FLAG_SETFD) : 0,
                               static_cast<__u32>(file.get()), static_cast<__u32>(number.value_or(0)),
                               static_cast<__u32>(closes_on_exec ? O_CLOEXEC : 0)};
  const int added = ioctl(fd_.get(), SECCOMP_IOCTL_NOTIF_ADDFD, &addition);
  return added >= 0 ? OrErrno<int>(added) : errno_of();
}

int Listener::deliver(const Notice& notice, Answer& answer) const {
  if (answer.kind == Answer::Kind::to_kernel) return send(notice, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE);
  if (answer.kind == Answer::Kind::done) return send(notice, answer.value, answer.error, 0);
  seccomp_notif_addfd addition{notice.id, answer.may_run ? 0 : static_cast<__u32>(SECCOMP_ADDFD_FLAG_SEND),
                               static_cast<__u32>(answer.file.get()), 0,
                               static_cast<__u32>(answer.closes_on_exec ? O_CLOEXEC : 0)};
  int number = ioctl(fd_.get(), SECCOMP_IOCTL_NOTIF_ADDFD, &addition);
  // Linux 5.13 cannot add a descriptor and answer in one step.
  if (number < 0 && errno == EINVAL && std::exchange(addition.flags, 0) != 0)
    number = ioctl(fd_.get(), SECCOMP_IOCTL_NOTIF_ADDFD, &addition);
  if (number < 0) return errno == ENOENT || errno == ESRCH ? ENOENT : send(notice, 0, errno, 0);
  if (addition.flags != 0) return 0;
  answer.file.reset();
  return send(notice, number, 0, 0);
}

int Listener::answer(const Notice& notice, Answer answer) {
  constexpr std::size_t most_undelivered = 64;
  const int error = deliver(notice, answer);
  if (error != ENOENT) return error;
  const bool was_performed =
      answer.kind == Answer::Kind::done ? answer.error == 0 : static_cast<bool>(answer.file);
  // Most such threads were killed, and never come back.
  if (undelivered_.size() == most_undelivered) undelivered_.erase(undelivered_.begin());
  if (was_performed && !answer.only_looks)
    undelivered_.insert_or_assign(notice.thread, std::pair(notice, std::move(answer)));
  return 0;
}

}  // namespace opkit::broker
