#pragma once

#include <sys/user.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "sandbox/broker/listener.hpp"

namespace opkit::broker {

/// A caller that the broker holds with ptrace, to have it make other system calls in place of its trapped
/// one. They must be ones that the filter lets pass. Landlock judges them, so this gives the command no
/// right.
class BorrowedThread {
 public:
  using Arguments = std::array<std::uint64_t, 6>;

  /// Answers the notice, unless `refusal` is set afterwards.
  BorrowedThread(const Notice& notice, Listener& listener);
  BorrowedThread(const BorrowedThread&) = delete;
  BorrowedThread& operator=(const BorrowedThread&) = delete;
  /// The trapped call then returns what the last `call` gave.
  ~BorrowedThread();

  /// The errno where the thread cannot be traced, as under a debugger; else 0.
  [[nodiscard]] int refusal() const { return refusal_; }

  /// Gives the thread new memory for as long as it is held, and the address of that; 0 on failure.
  std::uint64_t allocate(std::size_t size);
  void call(long number, const Arguments& arguments);

 private:
  std::int64_t inject(long number, const Arguments& arguments);
  bool await_stop(int& status);
  bool run_to_system_call();

  pid_t thread_;
  int refusal_ = 0;
  bool is_stopped_ = false;
  bool is_held_ = false;  ///< It stands in the trapped call, and its signals are blocked.
  bool has_new_program_ = false;
  user_regs_struct registers_{};
  std::uint64_t blocked_signals_ = 0;
  std::uint64_t memory_ = 0;
  std::size_t memory_size_ = 0;
  std::int64_t result_;
};

}  // namespace opkit::broker
