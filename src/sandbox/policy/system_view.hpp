#pragma once

#include <string>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit {

/// What every command may read: the system's folders and the toolchains on the caller's PATH.
struct SystemView {
  Policy policy;
  Strings own_folders;  ///< Shown for being on PATH, but of no known toolchain, so secrets may lie in them.
};

SystemView system_view(const Context& context);

/// Makes an existing path readable, under this name and its real one.
void show(Policy& policy, const std::string& path);

/// Where `program` is a link into a toolchain, as in a virtual environment, shows that toolchain.
void show_toolchain_of(const Context& context, SystemView& view, const std::string& program);

}  // namespace opkit
