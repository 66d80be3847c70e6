#pragma once

#include <string>
#include <vector>

#include "core/base/text.hpp"

namespace opkit::skill {

struct Review {
  std::size_t skills = 0;
  Strings errors;    ///< Why a host would not load one. Each starts with its file, as warnings do.
  Strings warnings;  ///< What some host may cut, refuse or not find.
};

/// Holds every skill of the workspace to the rules of the host whose folder it is in, whoever wrote it.
Review review_skills(const std::string& workspace);

}  // namespace opkit::skill
