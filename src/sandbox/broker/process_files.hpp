#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "sandbox/broker/answer.hpp"
#include "sandbox/broker/kinship.hpp"

// At the basic level /proc is the host's. Landlock keeps a command out of other processes there, but not the
// broker, which must therefore keep itself out.
namespace opkit::broker {

/// The id in a path at or below /proc/ID; else 0.
pid_t process_in(std::string_view path);

/// Whether the command may read this path in /proc. Ask it once the path's folder is open: the id may pass to
/// another process, but that folder then holds nothing.
bool may_read_in_proc(std::string_view path, Kinship& kinship);

/// What /dev/tty means to the thread.
OrErrno<std::string> terminal_of(pid_t thread);

}  // namespace opkit::broker
