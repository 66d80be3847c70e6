#pragma once

#include <optional>
#include <string>

#include "core/store/context.hpp"
#include "core/store/repository.hpp"

namespace opkit {

/// Nothing before the first commit, or where it cannot be learned. git runs only after a reftable has
/// changed.
std::optional<std::string> checked_out_commit(const Context& context, const Repository& repository);

}  // namespace opkit
