#pragma once

#include <vector>

#include "features/init/draft.hpp"

namespace opkit::init {

/// Removes the ops that would never end, rewrite sources or deploy, whichever task does that.
void drop_unfit_ops(std::vector<Section>& sections);

/// Once the ops have their names: leaves `check` on those that together run each test and linter once.
void choose_gates(std::vector<Section>& sections);

}  // namespace opkit::init
