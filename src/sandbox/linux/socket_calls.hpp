#pragma once

#include <sys/syscall.h>

#include <array>

// The system calls that also go to the broker where it stands in for the network namespace.
namespace opkit {

inline constexpr auto naming_socket_calls =
    std::to_array<long>({SYS_socket, SYS_bind, SYS_connect, SYS_listen, SYS_accept, SYS_accept4,
                         SYS_getsockname, SYS_getpeername});

/// Trapped only for the descriptors below, and `sendto` also where it names an address.
inline constexpr auto sending_calls =
    std::to_array<long>({SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, SYS_sendmmsg});

/// A filter sees only a descriptor's number, so datagram sockets get these, and other writes stay fast.
/// Nothing is protected by that: under any other number, such a socket cannot send at all.
inline constexpr int first_datagram_descriptor = 960;
inline constexpr int datagram_descriptors = 64;

}  // namespace opkit
