#include "features/doctor/stage.hpp"

#include <unistd.h>

#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "features/doctor/probe.hpp"
#include "sandbox/keeper/control.hpp"
#include "sandbox/os/local_sockets.hpp"
#include "sandbox/os/processes.hpp"

namespace opkit::doctor {

Result<void> Stage::build(const Context& caller) {
  auto folder = TempFolder::make("opkit-doctor-");
  if (!folder) return fail(folder.error());
  folder_ = std::move(*folder);
  const std::string& root = folder_.path();
  context = {
      .start = root + "/work",
      .workspace = root + "/work",
      .home = root + "/home",
      .state = root + "/state",
      .workspace_state = root + "/state/workspace",
      .environment = {{"HOME", root + "/home"}, {token_variable, random_id()}, {"OPKIT_SANDBOX_IDLE", "10s"}},
      .keeps_records = false};
  for (const char* name : {"OPKIT_SANDBOX", "OPKIT_LANDLOCK_ABI"})
    context.environment[name] = caller.variable(name);

  for (const char* name :
       {"work/opkit.toml", "work/.env", "work/apps/api/.env", "work/src/file", "work/build/file",
        "work/.git/refs/file", "work/.git/config", "work/.git/hooks/pre-commit", "work/.git/objects/file",
        "home/notes", "home/.ssh/key", "state/record"}) {
    if (auto made = replace_file(join_path(root, name), "# doctor\n"); !made) return made;
  }
  // Without a valid HEAD there is no repository, and the trials of git's guards would test nothing.
  if (auto made = replace_file(root + "/work/.git/HEAD", "ref: refs/heads/main\n"); !made) return made;

  // Where one of these cannot be made, its control fails and the probe is reported as not tried.
  const std::string unique = "opkit-doctor-" + random_id();
  shared_memory = shared_memory_path(unique);
  std::ignore = replace_file(shared_memory, "doctor\n");
  socket_file = root + "/service.sock";
  abstract_socket = "@" + unique;
  for (const auto& address : {socket_file, abstract_socket, std::string("0")})
    listeners_.push_back(listen_at(address));
  port = port_of(listeners_.back());
  unlisted_port = port_of(listeners_.emplace_back(listen_at("0")));
  temp_file = "/tmp/" + unique;
  terminal = open_new_terminal(terminals_master_);
  return {};
}

Stage::~Stage() {
  if (!context.state.empty()) std::ignore = keeper::stop_all(context);
  if (!temp_file.empty()) unlink(temp_file.c_str());
  if (!shared_memory.empty()) unlink(shared_memory.c_str());
}

}  // namespace opkit::doctor
