#pragma once

#include <string>
#include <string_view>

#include "core/store/context.hpp"

// A route leads an agent host's shell commands to opkit. One file of the workspace tells the host of it.
namespace opkit {

/// Relative to the workspace. Empty for a host that has no route.
std::string_view route_file(std::string_view host);

/// In the state folder. It exists for as long as the route is installed.
std::string route_folder(const Context& context, std::string_view host);

/// Whether `relative` is the file of an installed route, which no grant opens and no undo changes.
bool is_route_file(const Context& context, std::string_view relative);

}  // namespace opkit
