#pragma once

#include <string>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "sandbox/policy/tool_places.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit {

/// What every command may read: the system's folders, the known tools' places and the toolchains on PATH.
struct SystemView {
  HomeIndex home;
  Policy policy;
  std::vector<FoundPlace> tool_places;
  Strings own_folders;  ///< Shown for being on PATH, but of no known toolchain, so secrets may lie in them.
};

SystemView system_view(const Context& context);

/// Whether a real path can be a tool's own: it holds neither the home nor the workspace.
bool may_show(const Context& context, std::string_view path);

/// Makes an existing path readable, under this name and its real one.
void show(Policy& policy, const std::string& path);

/// Where `program` is a link into a toolchain, as in a virtual environment, shows that toolchain.
void show_toolchain_of(const Context& context, SystemView& view, const std::string& program);

}  // namespace opkit
