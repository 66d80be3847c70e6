#pragma once

#include <vector>

#include "core/manifest/manifest.hpp"

namespace opkit::contract {

/// The ops' examples, named `OP#N`, then the `[[test]]` cases. An unknown op or a wrong pattern is
/// `bad_config`.
Result<std::vector<TestCase>> collect_cases(const Manifest& manifest);

/// Those with one of `names` as their name, group or op; all where there are no names. A name that selects
/// nothing is `invalid`, and having no cases is `not_found`.
Result<std::vector<TestCase>> select_cases(std::vector<TestCase> cases, const Strings& names);

}  // namespace opkit::contract
