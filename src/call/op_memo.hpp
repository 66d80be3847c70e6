#pragma once

#include <optional>
#include <string_view>

#include "core/manifest/manifest.hpp"
#include "core/store/site.hpp"

// A process that needs one op of many need not read them all. Once the whole manifest has proved sound, that
// op is kept in the state folder, until the manifest, a pack or the program changes.
namespace opkit {

std::optional<Op> remembered_op(const Site& site, std::string_view name);

/// `files` and `stamps` are those of the `Manifest` that the op came from.
void remember_op(const Site& site, const Op& op, Strings files, Strings stamps);

}  // namespace opkit
