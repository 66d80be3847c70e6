#pragma once

#include <sys/types.h>

#include <string>

#include "sandbox/broker/answer.hpp"

// What /proc says about the thread that made a trapped call.
namespace opkit::broker {

OrErrno<std::string> link_text(int folder, const char* path);

/// The link in /proc for one of its descriptors, or for its current folder.
std::string descriptor_link(pid_t thread, int descriptor);
/// The same for one of the broker's own.
std::string own_link(const Fd& file);

/// Keeps the files in /proc of the thread that called last, as finding them costs more than reading them.
/// Those of a thread that has gone answer nothing, even if another has its id now.
class LastCaller {
 public:
  OrErrno<mode_t> umask_of(pid_t thread);
  /// Whether the thread's descriptor is open on this file.
  bool has_open(pid_t thread, int descriptor, const FileStatus& file);

 private:
  void switch_to(pid_t thread);

  pid_t thread_ = 0;
  Fd status_;
  Fd descriptors_;
};

/// The real path of its program; empty where that is not known.
std::string program_of(pid_t thread);

}  // namespace opkit::broker
