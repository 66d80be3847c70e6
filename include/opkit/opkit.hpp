#pragma once

#include "opkit/toolbox.hpp"  // IWYU pragma: export
