#include "sandbox/keeper/protocol.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include "core/base/digest.hpp"
#include "core/base/version.hpp"
#include "sandbox/os/processes.hpp"

namespace opkit::keeper {
namespace {

constexpr int protocol_version = 2;

// Machines and containers may share a state folder, but no keeper.
std::string machine_prefix(const Context& context) {
  constexpr std::size_t digits = 12;
  utsname machine{};
  uname(&machine);
  return fmt::format(
      "{}/keeper/{}", context.workspace_state,
      digest(static_cast<const char*>(machine.nodename) + process_id_scope()).substr(0, digits));
}

}  // namespace

std::string socket_path(const Context& context, SandboxLevel most) {
  return fmt::format("{}-{}-{}-{}", machine_prefix(context), version, protocol_version,
                     most == SandboxLevel::full ? "full" : "basic");
}

std::string roll_path(const Context& context) { return machine_prefix(context) + ".lock"; }

std::string lasting_folder(const Context& context) { return context.workspace_state + "/sandbox"; }

}  // namespace opkit::keeper
