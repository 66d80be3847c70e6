#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/base/files.hpp"
#include "core/base/text.hpp"

// What the calls of a shared sandbox have in common, apart from its folders.
namespace opkit {

/// A view of the files that an earlier call built. No command can change one.
struct KeptView {
  std::string signature;
  Fd mounts;
};

/// What a call needs to join the shared loopback and processes.
struct Joining {
  Fd first_process;  ///< Empty where there is nothing to join.
  std::vector<KeptView> views;
};

/// What tells one call's processes from the others'.
struct Membership {
  pid_t supervisor = 0;
  Fd mark;  ///< Empty where they are simply the supervisor's descendants.
};

/// What the other calls that run need of a path in the shared folders.
enum class UseByOthers : std::uint8_t {
  none,
  needed,    ///< If it is a folder, it leads to one of their mounts.
  stand_in,  ///< It is, or lies in, the place of a path that only they are granted.
};

class SupervisorProcess;

/// The namespaces, held by a first process that does nothing else. Every process in them ends with this.
class SharedNamespaces {
 public:
  /// Where the machine allows none, or they are not `wanted`, there is nothing to join.
  explicit SharedNamespaces(bool wanted);
  SharedNamespaces(const SharedNamespaces&) = delete;
  SharedNamespaces& operator=(const SharedNamespaces&) = delete;
  ~SharedNamespaces();

  /// Readable once it has died. Empty where there is none.
  [[nodiscard]] const Fd& first_process() const { return handle_; }

 private:
  std::unique_ptr<SupervisorProcess> process_;
  Fd control_;
  Fd handle_;
};

/// `poll` gives POLLPRI for this once each time that the mounts change.
Fd watch_mounts();
/// Equal for two processes exactly if they see the same mounts.
std::string mount_scope();

struct SandboxProcess {
  pid_t pid = 0;  ///< As commands see it.
  Strings argv;
  std::vector<std::uint16_t> ports;  ///< On which it listens.
  bool is_on_host_network = false;
};

/// The living processes of a call.
std::vector<SandboxProcess> processes_of(const Membership& call);
/// Kills them, for a call whose supervisor has died.
void end_processes_of(const Membership& call);

}  // namespace opkit
