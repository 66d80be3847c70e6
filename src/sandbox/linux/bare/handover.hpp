#pragma once

#include "sandbox/linux/bare/system_call.hpp"

// How opkit and the bare processes wake each other, and pass descriptors.
// NOLINTBEGIN(*-avoid-c-arrays): std::array's members would be library code
namespace opkit::bare {

void raise_flag(int& flag);
void await_flag(int& flag);

struct Descriptors {
  int items[3];
  std::size_t count;
};

/// One byte on a socket. Both give the bytes moved, or -errno.
int send_with(int socket, char byte, const Descriptors& descriptors);
int receive_with(int socket, char& byte, Descriptors& descriptors);

}  // namespace opkit::bare
// NOLINTEND(*-avoid-c-arrays)
