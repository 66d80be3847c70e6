#pragma once

#include <string>

#include "core/store/context.hpp"
#include "opkit/outcome.hpp"

namespace opkit::eval {

/// Makes git in `copy` pass over the tracked paths that copying the context's workspace left out or rewrote.
/// They would show as changes, and a diff would print what was left out.
Result<void> hide_copying_from_git(const Context& context, const std::string& copy);

}  // namespace opkit::eval
