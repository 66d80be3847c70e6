#pragma once

#include <string>

#include "core/store/context.hpp"
#include "opkit/json.hpp"

// A preview's diff is too long for its record. It lies among the saved output, and expires like that.
namespace opkit {

/// A failure is none of the call's.
void save_preview(const Context& context, const std::string& id, Json preview);

/// What was saved, or an empty object.
Json saved_preview(const Context& context, const std::string& id);

}  // namespace opkit
