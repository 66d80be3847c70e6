#pragma once

#include <optional>

#include "core/base/text.hpp"
#include "core/store/repository.hpp"
#include "core/store/site.hpp"

namespace opkit {

/// The real paths that are protected beside the usual names: the folder of `core.hooksPath`, the files that
/// git's settings include, and whatever a protected link leads to. They need not exist.
Result<Strings> obeyed_paths(const Site& site, const std::optional<Repository>& repository);

}  // namespace opkit
