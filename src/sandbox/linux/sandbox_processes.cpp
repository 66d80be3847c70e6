#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include "core/base/units.hpp"
#include "sandbox/linux/usage.hpp"
#include "sandbox/os/networks.hpp"
#include "sandbox/process/stopping.hpp"

namespace opkit {
namespace {

std::string about_process(pid_t pid, std::string_view file) {
  return read_file(fmt::format("/proc/{}/{}", pid, file), 64 * mib).value_or("");
}

// The last of its ids is the one in its own namespace.
pid_t id_inside(pid_t pid) {
  const std::string status = about_process(pid, "status");
  for (const auto line : split(status, '\n')) {
    if (line.starts_with("NSpid:")) return parse_number<pid_t>(split(line, '\t').back()).value_or(pid);
  }
  return pid;
}

bool shares_our_network(pid_t pid) {
  const auto network = [](const std::string& process) {
    return status_of("/proc/" + process + "/ns/net").value_or(FileStatus{}).st_ino;
  };
  return network(std::to_string(pid)) == network("self");
}

std::vector<std::uint16_t> listening_ports(pid_t pid) {
  std::set<std::string> sockets;
  const std::string descriptors = fmt::format("/proc/{}/fd/", pid);
  for (const auto& entry : readable_entries(descriptors)) {
    std::error_code gone;
    std::string target = std::filesystem::read_symlink(descriptors + entry.name, gone);
    if (target.starts_with("socket:")) sockets.insert(std::move(target));
  }
  if (sockets.empty()) return {};
  std::set<std::uint16_t> ports;
  for (const auto& socket : sockets_listening_near(pid)) {
    if (sockets.contains(fmt::format("socket:[{}]", socket.inode))) ports.insert(socket.port);
  }
  return {ports.begin(), ports.end()};
}

}  // namespace

std::vector<SandboxProcess> processes_of(const Membership& call) {
  std::vector<SandboxProcess> processes;
  for (const pid_t pid : members_of(call)) {
    const std::string line = about_process(pid, "cmdline");
    const auto words = split(line, '\0');
    if (!words.empty())
      processes.push_back(
          {id_inside(pid), {words.begin(), words.end()}, listening_ports(pid), shares_our_network(pid)});
  }
  std::ranges::sort(processes, {}, &SandboxProcess::pid);
  return processes;
}

bool stop_processes_of(const Membership& call) {
  using namespace std::chrono_literals;
  for (const pid_t pid : members_of(call)) kill(pid, SIGTERM);
  for (const auto start = Clock::now(); Clock::now() - start < 4s; std::this_thread::sleep_for(20ms)) {
    if (processes_of(call).empty()) return true;
    if (Clock::now() - start < 2s) continue;
    for (const pid_t pid : members_of(call)) kill(pid, SIGKILL);
  }
  return false;
}

// Without a mark, the id of a supervisor that has died says nothing.
void end_processes_of(const Membership& call) {
  constexpr int most_rounds = 100;
  for (int round = 0; call.mark && round < most_rounds; ++round) {
    const auto members = members_of(call);
    if (members.empty()) return;
    for (const pid_t pid : members) kill(pid, SIGKILL);
  }
}

}  // namespace opkit
