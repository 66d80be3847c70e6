#pragma once

#include <string>
#include <string_view>

#include "features/trace/shell.hpp"

// Recognises runs of tests, builds and linters, and the lines in which they report a failure.
namespace opkit::trace {

/// Whether a task, script or op is named like such a run, as `test:unit` and `run_checks.sh` are.
bool is_named_like_test(std::string_view name);

bool runs_tests(const Stage& stage);

/// The last line of `output` that gives a run's failure; empty if there is none. Passing tests print
/// words such as "error" too, so only the runners' own forms count.
std::string failure_line(std::string_view output);

}  // namespace opkit::trace
