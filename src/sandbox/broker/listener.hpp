#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>

#include "sandbox/broker/answer.hpp"

namespace opkit::broker {

/// A system call whose thread waits for the broker.
struct Notice {
  std::uint64_t id;
  pid_t thread;
  long number;
  std::array<std::uint64_t, 6> arguments;

  /// The kernel reads only the lower half of such an argument.
  [[nodiscard]] int int_at(std::size_t place) const { return static_cast<int>(arguments.at(place)); }
};

/// The kernel's side of seccomp's user notification.
class Listener {
 public:
  explicit Listener(Fd listener);

  [[nodiscard]] int fd() const { return fd_.get(); }

  /// Once `fd` is readable. Nothing where the caller has gone meanwhile, or has been answered already.
  OrErrno<std::optional<Notice>> receive();
  /// Whether the thread still waits. If so, what was read under its id was its own.
  [[nodiscard]] bool is_waiting(const Notice& notice) const;
  /// Gives the errno of a failure of the listener itself, or 0.
  int answer(const Notice& notice, Answer answer);
  /// Gives the thread a descriptor ahead of the answer. One that it has under `number` is replaced.
  [[nodiscard]] OrErrno<int> add_descriptor(const Notice& notice, const Fd& file, bool closes_on_exec,
                                            std::optional<int> number = {}) const;

 private:
  int deliver(const Notice& notice, Answer& answer) const;
  [[nodiscard]] int send(const Notice& notice, std::int64_t value, int error, std::uint32_t flags) const;

  Fd fd_;
  /// Before Linux 5.19 a signal can interrupt a call that has been performed. Its restart gets this answer.
  std::map<pid_t, std::pair<Notice, Answer>> undelivered_;
};

}  // namespace opkit::broker
