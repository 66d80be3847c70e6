#include "sandbox/broker/capabilities.hpp"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <optional>

namespace opkit::broker {
namespace {

// Gives those that were in effect.
std::optional<std::uint64_t> put_in_effect(std::uint64_t wanted) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return std::nullopt;
  const std::uint64_t before = sets[0].effective | (std::uint64_t{sets[1].effective} << 32U);
  if (sets[0].permitted == 0 && sets[1].permitted == 0) return before;
  sets[0].effective = sets[0].permitted & static_cast<std::uint32_t>(wanted);
  sets[1].effective = sets[1].permitted & static_cast<std::uint32_t>(wanted >> 32U);
  return syscall(SYS_capset, &header, sets.data()) == 0 ? std::optional(before) : std::nullopt;
}

}  // namespace

bool limit_capabilities(std::uint32_t kept) { return put_in_effect(kept).has_value(); }

FullCapabilities::FullCapabilities() : before_(put_in_effect(~std::uint64_t{0}).value_or(0)) {}

// Going on would serve the command with rights that it lacks.
FullCapabilities::~FullCapabilities() {
  if (!put_in_effect(before_)) std::abort();
}

}  // namespace opkit::broker
