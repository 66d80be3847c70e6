#pragma once

#include <vector>

#include "core/manifest/document.hpp"
#include "core/manifest/test_case.hpp"

namespace opkit::toml_reader {

/// The `[[test]]` tables, as one case for each of their values. `label` names the file in their origins.
std::vector<TestCase> read_tests(const Node& list, std::string_view label);

}  // namespace opkit::toml_reader
