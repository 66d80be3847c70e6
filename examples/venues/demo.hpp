#pragma once

#include <opkit/toolbox.hpp>

/// Runs the agent loop offline, against a scripted model. Gives the exit code.
int run_demo(const opkit::Toolbox& toolbox);
