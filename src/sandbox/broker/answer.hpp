#pragma once

#include <cerrno>
#include <cstdint>
#include <tl/expected.hpp>

#include "core/base/files.hpp"

namespace opkit::broker {

/// A value, or the errno that the caller gets.
template <class Value>
using OrErrno = tl::expected<Value, int>;

inline tl::unexpected<int> errno_of(int error = errno) { return tl::unexpected(error); }

/// 0 for a system call that worked, else its errno.
inline int error_of(long result) { return result < 0 ? errno : 0; }

/// What becomes of a trapped system call.
struct Answer {
  enum class Kind : std::uint8_t {
    done,        ///< With `error`, which may be 0.
    descriptor,  ///< It returns `file`.
    to_kernel,   ///< The kernel performs it after all, and Landlock decides.
    later,       ///< It would block, so it is tried again shortly.
  };

  static Answer of(int error) { return {Kind::done, error}; }
  static Answer returning(std::int64_t value) { return {.value = value}; }
  static Answer to_kernel() { return {Kind::to_kernel}; }
  static Answer later() { return {Kind::later}; }

  Kind kind = Kind::done;
  int error = 0;
  Fd file;
  bool closes_on_exec = false;
  bool may_run = false;        ///< The file is a program, which cannot start while the broker has it open.
  bool awaits_writer = false;  ///< The file is a FIFO's reading end, and is handed over once it has another.
  bool is_connecting = false;  ///< The broker has begun the connection, and the kernel need only wait for it.
  bool only_looks = false;     ///< The call changes nothing, so its restart is served anew.
  std::int64_t value = 0;      ///< What a call that is `done` returns.
};

}  // namespace opkit::broker
