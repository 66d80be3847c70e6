#include "sandbox/os/processes.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstring>

#include "core/base/files.hpp"

namespace opkit {

void set_process_name(const char* name) { prctl(PR_SET_NAME, name); }

std::string signal_name(int number) {
  const char* name = sigabbrev_np(number);
  return name != nullptr ? fmt::format("SIG{}", name) : "";
}

std::string process_id_scope() {
  return std::to_string(status_of("/proc/self/ns/pid").value_or(FileStatus{}).st_ino);
}

std::string shared_memory_path(const std::string& name) { return "/dev/shm/" + name; }

bool can_inspect_process(pid_t pid, ProcessDetail detail) {
  if (detail == ProcessDetail::limits) {
    // The kernel makes the same check for reading a limit as for setting it.
    rlimit limit{};
    return prlimit(pid, RLIMIT_CORE, nullptr, &limit) == 0;
  }
  const char* name = detail == ProcessDetail::command_line ? "cmdline" : "environ";
  const Fd file = Fd::open(fmt::format("/proc/{}/{}", pid, name), O_RDONLY);
  char first = 0;
  return read(file.get(), &first, 1) == 1;
}

}  // namespace opkit
