#include "sandbox/linux/usage.hpp"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "core/base/units.hpp"

namespace opkit {
namespace {

struct ProcessFacts {
  pid_t pid;
  std::uint64_t resident;
  pid_t parent = 0;
};

std::optional<ProcessFacts> facts_of(pid_t pid) {
  // Fields of /proc/PID/stat, counted from the one after the name.
  constexpr std::size_t parent_field = 1;
  constexpr std::size_t resident_field = 21;
  const std::string stat = read_file(fmt::format("/proc/{}/stat", pid), 4 * kib).value_or("");
  const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
  if (fields.size() <= resident_field) return std::nullopt;
  const auto pages = parse_number<std::uint64_t>(fields[resident_field]).value_or(0);
  return ProcessFacts{pid, pages * getpagesize(), parse_number<pid_t>(fields[parent_field]).value_or(0)};
}

std::multimap<pid_t, ProcessFacts> processes_by_parent() {
  std::multimap<pid_t, ProcessFacts> processes;
  for (const auto& entry : readable_entries("/proc")) {
    const auto pid = parse_number<pid_t>(entry.name);
    if (const auto facts = pid ? facts_of(*pid) : std::nullopt) processes.emplace(facts->parent, *facts);
  }
  return processes;
}

// Counts a shared page once among its users, and leaves out mapped files, which the kernel can drop.
std::uint64_t own_memory(const ProcessFacts& process) {
  // Between vfork and exec, a child shows all of its parent's memory as its own.
  if (syscall(SYS_kcmp, process.pid, process.parent, KCMP_VM, 0, 0) == 0) return 0;
  const auto rollup = read_file(fmt::format("/proc/{}/smaps_rollup", process.pid), 16 * kib);
  // Without the right to inspect it, use its resident size. That is 0 if it has ended since.
  if (!rollup) return facts_of(process.pid).value_or(ProcessFacts{}).resident;
  std::uint64_t bytes = 0;
  for (const auto line : split(*rollup, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() > 1 && (words[0] == "Pss_Anon:" || words[0] == "Pss_Shmem:" || words[0] == "SwapPss:")) {
      bytes += parse_number<std::uint64_t>(words[1]).value_or(0) * kib;
    }
  }
  return bytes;
}

// The supervisor comes first. In a shared sandbox orphans get another parent, and only the mark tells.
std::vector<ProcessFacts> family_of(const Membership& call) {
  auto processes = processes_by_parent();
  std::vector<ProcessFacts> family{{call.supervisor, 0}};
  if (FileStatus mark{}; call.mark && fstat(call.mark.get(), &mark) == 0) {
    for (const auto& [parent, process] : processes) {
      const auto own = status_of(fmt::format("/proc/{}/ns/uts", process.pid));
      if (own && own->st_ino == mark.st_ino && process.pid != call.supervisor) family.push_back(process);
    }
    return family;
  }
  for (std::size_t i = 0; i < family.size(); ++i) {
    const auto [first, last] = processes.equal_range(family[i].pid);
    for (auto child = first; child != last; ++child) family.push_back(child->second);
    processes.erase(first, last);
  }
  return family;
}

}  // namespace

std::vector<pid_t> members_of(const Membership& call) {
  std::vector<pid_t> members;
  for (const auto& process : family_of(call)) members.push_back(process.pid);
  members.erase(members.begin());
  return members;
}

bool are_asleep(const Membership& call) {
  for (const auto& process : family_of(call)) {
    const std::string threads = fmt::format("/proc/{}/task/", process.pid);
    for (const auto& thread : readable_entries(threads)) {
      const std::string stat = read_file(threads + thread.name + "/stat", 4 * kib).value_or("");
      const auto state = std::string_view(stat).substr(stat.rfind(')') + 1);
      if (state.starts_with(" R") || state.starts_with(" D")) return false;
    }
  }
  return true;
}

Ceilings measure_members(const Membership& call, std::uint64_t memory_ceiling) {
  const auto family = family_of(call);
  Ceilings usage;
  for (const auto& process : family) usage.memory += process.resident;
  usage.processes = family.size() - 1;
  // Processes are read one by one, and a page passes to the others when one of its users ends or execs, so
  // one pass can count it twice. So each process is read twice, and the lower reading counts.
  std::vector<std::uint64_t> least(family.size(), std::numeric_limits<std::uint64_t>::max());
  for (int pass = 0; pass < 2 && usage.memory > memory_ceiling; ++pass) {
    usage.memory = 0;
    for (std::size_t i = 1; i < family.size(); ++i) {
      least[i] = std::min(least[i], own_memory(family[i]));
      usage.memory += least[i];
    }
  }
  return usage;
}

std::uint64_t measure_folder(const std::string& path) {
  constexpr std::uint64_t block_size = 512;
  std::uint64_t bytes = 0;
  for (const auto& entry : readable_entries(path)) {
    const std::string child = join_path(path, entry.name);
    if (entry.type == EntryType::folder) {
      bytes += measure_folder(child);
    } else if (const auto status = link_status_of(child)) {
      bytes += status->st_blocks * block_size / std::max<nlink_t>(status->st_nlink, 1);
    }
  }
  return bytes;
}

std::uint64_t physical_memory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

}  // namespace opkit
