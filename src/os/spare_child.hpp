#pragma once

#include <memory>

#include "os/child.hpp"

// A server keeps one sandbox ready, so that a call does not wait for its namespaces. Like any other, it
// serves one command. Both functions are thread-safe.
namespace opkit {

/// The spare, if it is of this kind and still shows the machine as it is; else a new child.
std::unique_ptr<Child> take_child(const Isolation& isolation);

/// Starts making a spare, unless there is one. It ends with this process.
void prepare_spare_child(const Isolation& isolation);

}  // namespace opkit
