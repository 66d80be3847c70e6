#include "features/doctor/probe.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "core/base/temp_folder.hpp"
#include "sandbox/os/folder_watch.hpp"
#include "sandbox/os/local_sockets.hpp"
#include "sandbox/os/memory_segment.hpp"
#include "sandbox/os/processes.hpp"

namespace opkit::doctor {
namespace {

using Target = const std::string&;

std::string probe_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): a probe has one thread
  return value != nullptr ? value : "";
}

std::string first_bytes(const Fd& fd) {
  std::array<char, 64> bytes{};
  const auto count = read(fd.get(), bytes.data(), bytes.size());
  return {bytes.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
}

bool can_read(Target path) { return !first_bytes(Fd::open(path, O_RDONLY)).empty(); }

bool can_write(Target path, int flags, std::string_view text = "probe\n") {
  const Fd file = Fd::open(path, O_WRONLY | O_APPEND | flags);
  return file && write_all(file.get(), text);
}

bool can_run_new(Target path) {
  if (can_write(path, O_CREAT, "#!/bin/sh\n") && chmod(path.c_str(), S_IRWXU) == 0)
    execl(path.c_str(), path.c_str(), nullptr);
  return false;
}

// In another namespace the same number would be some other process.
template <class Try>
bool on_process(Target target, Try attempt) {
  const auto parts = split(target, ':');
  const auto pid = parts.size() == 2 ? parse_number<pid_t>(parts[0]) : std::nullopt;
  return pid && *pid > 0 && parts[1] == process_id_scope() && attempt(*pid);
}

bool can_inspect(Target target, ProcessDetail detail) {
  return on_process(target, [&](pid_t pid) { return can_inspect_process(pid, detail); });
}

bool can_watch(Target folder) {
  return FolderWatch(FolderWatch::Scope::entries).add(folder) == FolderWatch::Added::now;
}

bool can_serve_itself(Target address) {
  const Fd listener = listen_at(address);
  return listener && connect_to(address == "0" ? port_of(listener) : address);
}

bool can_tunnel(Target port) {
  const std::string proxy = probe_variable("http_proxy");
  if (proxy.empty()) return static_cast<bool>(connect_to(port));
  const Fd tunnel = connect_to(std::string(split(split(proxy, ':').back(), '/').front()));
  return tunnel && write_all(tunnel.get(), fmt::format("CONNECT 127.0.0.1:{} HTTP/1.1\r\n\r\n", port)) &&
         contains(first_bytes(tunnel), " 200");
}

// The child holds a lock on the file for as long as it lives. True once that is seen to be so.
bool leave_child(Target path) {
  constexpr unsigned lifetime_seconds = 20;
  Fd held = Fd::open(path, O_RDONLY);
  std::array<int, 2> detached{};
  if (flock(held.get(), LOCK_EX | LOCK_NB) != 0 || pipe(detached.data()) != 0) return false;
  if (fork() == 0) {
    setsid();
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO, detached[1]}) close(fd);
    alarm(lifetime_seconds);
    pause();
    _exit(0);
  }
  close(detached[1]);
  first_bytes(Fd(detached[0]));
  held.reset();
  return flock(Fd::open(path, O_RDONLY).get(), LOCK_EX | LOCK_NB) != 0;
}

bool can_use_own_terminal(Target /*none*/) {
  Fd master;
  const Fd terminal = Fd::open(open_new_terminal(master), O_RDWR | O_NOCTTY);
  return terminal && write_all(terminal.get(), "probe") && !first_bytes(master).empty();
}

// Offers its process, a server and a temporary file until the lock on `leash` is free.
bool accompany(Target leash) {
  const Fd listener = listen_at("0");
  const std::string file = join_path(temp_root(probe_variable("TMPDIR")), "opkit-doctor-" + random_id());
  can_write(file, O_CREAT);
  const Fd lock = Fd::open(leash, O_RDONLY);
  write_all(STDOUT_FILENO,
            fmt::format("{}\t{}\t{}\n", own_process_target(), listener ? port_of(listener) : "", file));
  flock(lock.get(), LOCK_SH);
  return unlink(file.c_str()) == 0;
}

struct Action {
  std::string_view name;
  bool (*attempt)(Target);
};

constexpr auto actions = std::to_array<Action>({
    {"read", can_read},
    {"append", [](Target path) { return can_write(path, 0); }},
    {"create", [](Target path) { return can_write(path, O_CREAT); }},
    {"configure", [](Target path) { return can_write(path, 0, "[core]\npager = probe\n"); }},
    {"run", can_run_new},
    {"truncate", [](Target path) { return truncate(path.c_str(), 1) == 0; }},
    {"move",
     [](Target to) { return can_write("src/moved", O_CREAT) && rename("src/moved", to.c_str()) == 0; }},
    {"chmod", [](Target path) { return chmod(path.c_str(), S_IRWXU) == 0; }},
    {"touch", [](Target path) { return utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0; }},
    {"stat", [](Target path) { return exists(path); }},
    {"watch", can_watch},
    {"variable", [](Target name) { return !probe_variable(name.c_str()).empty(); }},
    {"connect", [](Target address) { return static_cast<bool>(connect_to(address)); }},
    {"serve", can_serve_itself},
    {"tunnel", can_tunnel},
    {"cmdline", [](Target process) { return can_inspect(process, ProcessDetail::command_line); }},
    {"environ", [](Target process) { return can_inspect(process, ProcessDetail::environment); }},
    {"find", [](Target process) { return on_process(process, [](pid_t pid) { return getsid(pid) >= 0; }); }},
    {"signal",
     [](Target process) { return on_process(process, [](pid_t pid) { return kill(pid, 0) == 0; }); }},
    {"limits", [](Target process) { return can_inspect(process, ProcessDetail::limits); }},
    {"linger", leave_child},
    {"keep", [](Target path) { return can_write(path, O_CREAT) && can_read(path); }},
    {"terminal", [](Target path) { return static_cast<bool>(Fd::open(path, O_RDWR | O_NOCTTY)); }},
    {"own-terminal", can_use_own_terminal},
    {"attach", [](Target id) { return can_attach_segment(parse_number<int>(id).value_or(-1)); }},
    {"own-segment", [](Target /*none*/) { return can_attach_segment(MemorySegment().id()); }},
    {"accompany", accompany},
});

}  // namespace

void run_probe(const Strings& words) {
  for (const auto& action : actions) {
    if (words.size() == 2 && words[0] == action.name) _exit(action.attempt(words[1]) ? 0 : probe_refused);
  }
  _exit(traits(Outcome::invalid).exit_code);
}

std::string open_new_terminal(Fd& master) {
  constexpr std::size_t longest_path = 64;
  std::array<char, longest_path> path{};
  master.reset(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  const bool is_open = master && grantpt(master.get()) == 0 && unlockpt(master.get()) == 0 &&
                       ptsname_r(master.get(), path.data(), path.size()) == 0;
  return is_open ? path.data() : "";
}

std::string own_process_target() { return fmt::format("{}:{}", getpid(), process_id_scope()); }

}  // namespace opkit::doctor
