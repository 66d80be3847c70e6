#pragma once

#include "call/plan.hpp"
#include "sandbox/process/run.hpp"

namespace opkit {

/// The one place where the end of a process becomes an outcome.
CallResult judge(const Context& context, const Plan& plan, const Launch& launch, const Run& run);

/// For a program that is nowhere on PATH.
CallResult program_missing(const Plan& plan);

}  // namespace opkit
