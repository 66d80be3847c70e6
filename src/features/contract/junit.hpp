#pragma once

#include <string>
#include <vector>

#include "features/contract/runner.hpp"

namespace opkit::contract {

/// Well-formed whatever the names and the output hold. A case that was not run is an `error`.
std::string junit_xml(std::string_view suite, const std::vector<CaseResult>& results);

}  // namespace opkit::contract
