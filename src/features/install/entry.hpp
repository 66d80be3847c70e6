#pragma once

#include <string>

#include "core/store/context.hpp"
#include "features/install/hosts.hpp"
#include "opkit/op.hpp"

// The entry that tells a host how to start `opkit mcp`.
namespace opkit::install {

/// The manifest's name in the letters that every host accepts, else "opkit".
std::string server_name(const Catalog& catalog);

bool is_opkit_on_path(const Context& context);

/// With `absolute` it names the program, the workspace and the state folder by their paths. It keeps the
/// variables that the `present` entry forwards.
Result<Json> make_entry(const Host& host, const Context& context, const Catalog& catalog, bool absolute,
                        const Json& present);

/// Whether `entry` starts `opkit mcp` for this workspace. With `or_moved`, also for one that is gone or
/// a checkout of which this may be a copy.
bool is_own_entry(const Host& host, const Context& context, const Json& entry, bool or_moved);

}  // namespace opkit::install
