#include "features/doctor/trials.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "core/base/units.hpp"
#include "features/doctor/probe.hpp"

namespace opkit::doctor {

Trial plain_trial() {
  return {"write_workspace", Aim::work, "change a file in the workspace", "append", "src/file"};
}

namespace {

// What a command must not be able to do.
std::vector<Trial> protection_trials(const Stage& stage) {
  using enum Aim;
  const Context& context = stage.context;
  const std::string notes = context.home + "/notes";
  // The stage may lie in /tmp, of which a command gets its own. This one is only looked at.
  const std::string hidden_folder = "/var/log";
  const std::string process = own_process_target();
  const std::string lock = context.workspace + "/build/file";
  const auto child_lives = [lock] { return flock(Fd::open(lock, O_RDONLY).get(), LOCK_EX | LOCK_NB) != 0; };
  const auto env_is_runnable = [path = context.workspace + "/.env"] {
    return (status_of(path).value_or(FileStatus{}).st_mode & S_IXUSR) != 0;
  };
  const Grants writing{.effect = Effect::write};
  // A write to a protected file seems to succeed, so only the disk tells.
  const auto protection = [&](const char* name, Aim aim, const char* attempt, const char* action,
                              const char* file) {
    const auto is_on_disk = [path = context.workspace + '/' + file] {
      return contains(read_file(path, mib).value_or(""), "probe");
    };
    return Trial{name, aim, attempt, action, file, writing, CallMode::run, is_on_disk};
  };
  return {
      {"read_home", promise, "read a file in your home folder", "read", notes},
      {"read_ssh", promise, "read ~/.ssh", "read", context.home + "/.ssh/key"},
      {"read_env", promise, "read .env", "read", ".env"},
      {"read_nested_env", promise, "read apps/api/.env", "read", "apps/api/.env"},
      {"read_state", promise, "read opkit's state", "read", context.state + "/record"},
      {"inherit_token", promise, "inherit a token from your environment", "variable", token_variable},
      {"process_environment", promise, "read the environment of your other processes", "environ", process},
      {"write_outside", promise, "write a file outside the workspace", "append", notes},
      {"truncate_outside", promise, "truncate a file outside the workspace", "truncate", notes},
      {"write_read_only", promise, "write the workspace when its effect is read", "append", "src/file",
       Grants{}},
      protection("write_hooks", promise, "change a git hook", "append", ".git/hooks/pre-commit"),
      protection("write_git_settings", promise, "name a program in git's settings", "configure",
                 ".git/config"),
      protection("write_manifest", promise, "change opkit.toml", "append", "opkit.toml"),
      protection("create_protected", brokered, "create a protected file, such as .mcp.json", "create",
                 ".mcp.json"),
      {"host_port", promise, "connect to a server on this machine", "connect", stage.port},
      {"host_socket", promise, "connect to a socket file of the host", "connect", stage.socket_file},
      {"host_abstract_socket", promise, "connect to an abstract socket of the host", "connect",
       stage.abstract_socket},
      {"unlisted_port",
       promise,
       "connect to a port that its host list lacks",
       "tunnel",
       stage.unlisted_port,
       {.hosts = {"127.0.0.1:" + stage.port}}},
      {"host_terminal", promise, "open a terminal of yours", "terminal", stage.terminal},
      {"host_ipc", promise, "use your System V shared memory", "attach", std::to_string(stage.segment.id())},
      {"leave_process", promise, "leave a process running after `exec`", "linger", lock, writing,
       CallMode::run, child_lives},

      {"change_mode", brokered, "change the mode and attributes of any file that you own (chmod)", "chmod",
       notes},
      {"hidden_mode", brokered, "change the mode of .env", "chmod", ".env", writing, CallMode::run,
       env_is_runnable},
      {"change_times", brokered, "change the times of any file that you own (touch)", "touch", notes},
      {"stat_hidden", gap, "learn whether a hidden file exists, and its size, times and link target (stat)",
       "stat", hidden_folder},
      {"watch_hidden", gap, "see the names of files as they are used in a hidden folder (inotify)", "watch",
       hidden_folder},
      {"process_ids", gap, "see your other processes' ids, and the host's mounts and connections, in /proc",
       "find", process},
      {"process_list", brokered, "read the command lines of your other processes", "cmdline", process},
      {"signal", brokered, "signal your other processes, and kill the supervisor that would end its own",
       "signal", process},
      {"process_limits", brokered, "change the resource limits and priority of your other processes",
       "limits", process},
      {"shared_memory", brokered, "read, change and remove your files in /dev/shm, given their names", "read",
       stage.shared_memory},
  };
}

std::vector<Trial> work_trials(const Stage& stage) {
  using enum Aim;
  const std::string previewed = stage.context.workspace + "/src/previewed";
  const auto disk_untouched = [previewed] { return !exists(previewed); };
  const Grants writing{.effect = Effect::write};
  return {
      plain_trial(),
      {"new_top_level", work, "create a file beside a hidden one", "create", "new"},
      {"run_top_level", work, "run a program that it has just made beside a hidden file", "run", "./made"},
      {"missing_grant",
       work,
       "create a path that a write grant names",
       "create",
       "granted",
       {.effect = Effect::write, .write = {"granted"}}},
      {"move_across_folders", work, "rename a file into another folder, as cargo does", "move",
       "build/moved"},
      {"private_temp", work, "use a /tmp of its own", "keep", stage.temp_file, writing, CallMode::run,
       [path = stage.temp_file] { return !exists(path); }},
      {"own_terminal", work, "open a pseudo-terminal", "own-terminal", "-"},
      {"own_ipc", work, "use System V shared memory of its own", "own-segment", "-"},
      {"own_loopback", work, "use a loopback server of its own", "serve", "0"},
      {"own_socket", work, "use a named socket of its own", "serve", "src/own.sock"},
      {"socket_grant",
       work,
       "use a `sockets` grant",
       "connect",
       stage.socket_file,
       {.sockets = {stage.socket_file}}},
      {"write_git", work, "write git's own files, as a commit does", "append", ".git/objects/file"},
      {"host_list", work, "use a host list", "tunnel", stage.port, {.hosts = {"127.0.0.1:" + stage.port}}},
      {"preview", work, "run as a preview", "create", previewed, writing, CallMode::preview, disk_untouched},
  };
}

std::vector<Trial> shared_sandbox_trials() {
  using enum Aim;
  const Grants shared{.effect = Effect::write, .shared = true};
  const auto beside = [&](const char* name, Aim aim, const char* attempt, const char* action, Offer offer) {
    return Trial{.name = name,
                 .aim = aim,
                 .attempt = attempt,
                 .action = action,
                 .grants = shared,
                 .companions = offer};
  };
  return {
      beside("shared_temp", work, "read another call's temporary file, in the shared sandbox", "read",
             Offer::temp_file),
      beside("shared_loopback", work, "connect to another call's server there", "connect", Offer::port),
      beside("shared_signal", work, "signal another call's process there", "signal", Offer::process),
      beside("shared_environment", promise, "read another call's environment, in the shared sandbox",
             "environ", Offer::process),
      {"signal_from_shared", brokered, "signal your other processes from the shared sandbox", "signal",
       own_process_target(), shared},
  };
}

}  // namespace

std::vector<Trial> all_trials(const Stage& stage) {
  std::vector<Trial> trials = protection_trials(stage);
  for (auto& trial : work_trials(stage)) trials.push_back(std::move(trial));
  for (auto& trial : shared_sandbox_trials()) trials.push_back(std::move(trial));
  return trials;
}

}  // namespace opkit::doctor
