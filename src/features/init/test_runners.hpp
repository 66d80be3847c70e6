#pragma once

#include <vector>

#include "features/init/draft.hpp"

namespace opkit::init {

/// Gives each op that runs tests the arguments that pick some of them, and makes it fail where none ran.
void fit_to_test_runners(std::vector<Section>& sections);

}  // namespace opkit::init
