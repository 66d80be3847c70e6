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

/// The number that a file such as /proc/PID/status gives under that label.
std::optional<int> number_in_proc(const std::string& path, std::string_view label);
/// The same from what /proc says about one of its descriptors.
std::optional<int> descriptor_fact(pid_t thread, int descriptor, std::string_view label);

/// Copies all of it, and gives 0 or an errno.
int read_memory(pid_t thread, std::uint64_t address, void* to, std::size_t size);
template <class Value>
int read_memory(pid_t thread, std::uint64_t address, Value& to) {
  return read_memory(thread, address, &to, sizeof to);
}
int write_memory(pid_t thread, std::uint64_t address, std::string_view bytes);

/// The real path of its program; empty where that is not known.
std::string program_of(pid_t thread);

}  // namespace opkit::broker
