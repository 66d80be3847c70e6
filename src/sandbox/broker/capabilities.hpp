#pragma once

#include <cstdint>

// Capabilities belong to a thread. These do nothing for a user who has none.
namespace opkit::broker {

/// Leaves this thread only these in effect, so that it can do no more than the command. False on failure.
bool limit_capabilities(std::uint32_t kept);

/// Takes the others back for a while: root needs them to start a helper's sandbox.
class FullCapabilities {
 public:
  FullCapabilities();
  FullCapabilities(const FullCapabilities&) = delete;
  FullCapabilities& operator=(const FullCapabilities&) = delete;
  ~FullCapabilities();

 private:
  std::uint64_t before_ = 0;
};

}  // namespace opkit::broker
