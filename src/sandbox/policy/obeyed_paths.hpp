#pragma once

#include <optional>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "core/store/repository.hpp"

namespace opkit {

/// The real paths that are protected beside the usual names: the folder of `core.hooksPath`, the files that
/// git's settings include, and whatever a protected link leads to. They need not exist.
Result<Strings> obeyed_paths(const Context& context, const std::optional<Repository>& repository);

}  // namespace opkit
