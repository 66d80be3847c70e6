#include "sandbox/broker/process_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/major.h>
#include <sys/sysmacros.h>

#include <charconv>

#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/units.hpp"

namespace opkit::broker {
namespace {

int number_at_start_of(std::string_view text) {
  int number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

}  // namespace

pid_t process_in(std::string_view path) {
  constexpr std::string_view proc = "/proc/";
  return path.starts_with(proc) ? number_at_start_of(path.substr(proc.size())) : 0;
}

bool may_read_in_proc(std::string_view path, Kinship& kinship) {
  const pid_t process = process_in(path);
  if (process == 0) return true;
  const std::string_view name = name_of(path);
  const std::string_view above = name_of(parent_of(path));
  const bool is_public =
      number_at_start_of(name) != 0
          ? is_one_of(above, {"proc", "task"})
          : number_at_start_of(above) != 0 && is_one_of(name, {"stat", "statm", "status", "cmdline", "comm",
                                                               "cgroup", "mounts", "mountinfo", "task"});
  return kinship.of(process) >= (is_public ? Kin::neighbour : Kin::own);
}

OrErrno<std::string> terminal_of(pid_t thread) {
  constexpr int fields_before = 4;  // After the name: state, parent, group and session.
  const std::string line =
      read_all(Fd::open(fmt::format("/proc/{}/stat", thread), O_RDONLY).get(), 4 * kib, "").value_or("");
  std::string_view rest = std::string_view(line).substr(std::min(line.rfind(')') + 2, line.size()));
  for (int field = 0; field < fields_before; ++field) take_until(rest, ' ');
  const auto device = static_cast<unsigned>(number_at_start_of(rest));
  if (major(device) != UNIX98_PTY_SLAVE_MAJOR) return errno_of(ENXIO);
  return fmt::format("/dev/pts/{}", minor(device));
}

}  // namespace opkit::broker
