#pragma once

#include <memory>
#include <string>

#include "sandbox/linux/sandbox.hpp"

// Fresh sandboxes that are made ahead and wait for their one command. They end with this process. Every
// function is thread-safe.
namespace opkit {

/// One with this view, else one that has no view yet, else one that is made now.
std::unique_ptr<Sandbox> take_sandbox(const Isolation& isolation, const std::string& view_signature = {});
/// Starts making one with the view that `launch` needs, for the next call like it.
void prepare_sandbox_like(const Isolation& isolation, const Launch& launch);

}  // namespace opkit
