#pragma once

#include <string>

#include "core/base/files.hpp"
#include "core/base/temp_folder.hpp"
#include "core/store/context.hpp"
#include "sandbox/os/memory_segment.hpp"

namespace opkit::doctor {

inline constexpr const char* token_variable = "DOCTOR_TOKEN";

/// All that the probes aim at: a throwaway workspace, home and state folder, and listeners of this
/// process. It is removed with this object.
class Stage {
 public:
  Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  /// Of the caller's site only the choice of sandbox carries over.
  Result<void> build(const Context& caller);

  Context context;
  std::string port;
  std::string unlisted_port;
  std::string socket_file;
  std::string abstract_socket;
  std::string shared_memory;
  std::string temp_file;  ///< A name in /tmp that nothing has.
  std::string terminal;
  MemorySegment segment;

 private:
  TempFolder folder_;
  std::vector<Fd> listeners_;
  Fd terminals_master_;
};

}  // namespace opkit::doctor
