#pragma once

#include <memory>

#include "sandbox/linux/sandbox.hpp"

// Sandboxes that wait for a command: one spare that has no view yet, and those whose last command left no
// trace. They end with this process. Every function is thread-safe.
namespace opkit {

/// The spare, if it is of this kind; else one that is made now.
std::unique_ptr<Sandbox> take_new_sandbox(const Isolation& isolation);

/// Null where none has this view.
std::unique_ptr<Sandbox> take_used_sandbox(const Isolation& isolation, const std::string& view_signature);
void keep_used_sandbox(std::unique_ptr<Sandbox> sandbox);

}  // namespace opkit
