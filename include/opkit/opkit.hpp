#pragma once

#include "opkit/function.hpp"  // IWYU pragma: export
#include "opkit/program.hpp"   // IWYU pragma: export
#include "opkit/toolbox.hpp"   // IWYU pragma: export
