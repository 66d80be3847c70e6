#pragma once

#include <vector>

#include "core/base/text.hpp"
#include "core/store/site.hpp"

namespace opkit {

inline constexpr int first_passed_fd = 3;

/// Runs this very program with `arguments`, in a session of its own, and waits for it to exit with 0.
/// It gets `input`, no output, and of all other descriptors only `passed`, from `first_passed_fd` on.
/// Only the opkit executable may call this: in a library's host it would start the host.
Result<void> run_own_program(const Site& site, const Strings& arguments, int input,
                             const std::vector<int>& passed);

}  // namespace opkit
