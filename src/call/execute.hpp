#pragma once

#include <memory>

#include "call/pipeline.hpp"
#include "call/placement.hpp"
#include "call/record.hpp"
#include "call/settings.hpp"
#include "sandbox/process/child.hpp"

namespace opkit {

/// Starts making the sandbox that this op needs.
Result<std::unique_ptr<Placement>> prepare_sandbox(const Context& context, const Op& op, const Strings& argv,
                                                   bool in_check, const CallSettings& options,
                                                   keeper::Starting starting);

/// Starts making the sandbox that most ops need, before it is known which will be called.
void anticipate_call(const Context& context);

/// An error means that nothing ran. `placement` may be null.
/// After `answer_early`, the result holds only the changes and refusals of all the call's processes.
Result<CallResult> execute_program(const Context& context, const AuthorisedCall& authorised,
                                   const CallSettings& options, Recorder& recorder,
                                   std::unique_ptr<Placement> placement);

Result<CallResult> execute_function(const Context& context, const Plan& plan, const CallSettings& options,
                                    const std::string& id);

}  // namespace opkit
