#pragma once

#include <string>

#include "core/base/files.hpp"

// An address is a port on loopback, the path of a socket file, or `@` and an abstract name.
// A failure gives an empty descriptor.
namespace opkit {

Fd listen_at(const std::string& address);
Fd connect_to(const std::string& address);
/// The port that a listener on port 0 got.
std::string port_of(const Fd& listener);

}  // namespace opkit
