#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>

#include "core/base/files.hpp"

namespace opkit {

/// Below these, a process finds its own descriptors by their numbers.
extern const std::array<std::string_view, 2> descriptor_folders;

/// Where an open file is now, with no link in the path. Nothing for a pipe, a socket or a removed file.
std::optional<std::string> path_of_descriptor(int fd);

/// A handle for `fstatat` and its kin, which needs no right to list the folder. Empty on failure.
Fd open_for_lookups(const std::string& folder);

/// Closes what this process got from its parent, except the standard streams.
void close_inherited_descriptors();

/// This process gets `signal` whenever there is more to read. Reading then no longer blocks.
void signal_when_readable(int fd, int signal);

/// Asks for a larger buffer, which the system may refuse.
void enlarge_pipe(int fd, std::size_t bytes);

/// A flag that `poll` can wait for: it is readable from the first `set` on. Thread-safe.
class PollableFlag {
 public:
  PollableFlag();

  void set() const;
  /// Negative where the system had no descriptor to give.
  [[nodiscard]] int fd() const { return event_.get(); }

 private:
  Fd event_;
};

}  // namespace opkit
