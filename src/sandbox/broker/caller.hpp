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

OrErrno<mode_t> umask_of(pid_t thread);
/// The real path of its program; empty where that is not known.
std::string program_of(pid_t thread);

}  // namespace opkit::broker
