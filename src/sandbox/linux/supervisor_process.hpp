#pragma once

#include <sys/types.h>

#include <memory>

#include "opkit/outcome.hpp"
#include "sandbox/linux/bare/blueprint.hpp"

namespace opkit {

/// Owns the supervisor's process and the memory that it runs in.
class SupervisorProcess {
 public:
  SupervisorProcess();
  SupervisorProcess(const SupervisorProcess&) = delete;
  SupervisorProcess& operator=(const SupervisorProcess&) = delete;
  /// The supervisor must have reported or died. Does not wait for its namespaces to be torn down.
  ~SupervisorProcess();

  bare::Blueprint& blueprint();
  Result<void> spawn();
  /// Blocks until it has exited, and so no longer uses this process's memory.
  void await_exit();
  [[nodiscard]] pid_t pid() const;

  /// Lets the supervisor run on this thread's core, which is idle while it waits for the set-up.
  void lend_this_processor() const;
  void free_of_processors() const;

  struct Memory;

 private:
  void move_to_another_processor();
  std::unique_ptr<Memory> memory_;
};

}  // namespace opkit
