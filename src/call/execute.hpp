#pragma once

#include <memory>

#include "call/pipeline.hpp"
#include "call/settings.hpp"
#include "sandbox/process/child.hpp"

namespace opkit {

/// Starts making the sandbox that these grants need.
Result<std::unique_ptr<Child>> prepare_child(const Context& context, const Grants& grants,
                                             const CallSettings& options, const Strings& argv);

/// Starts making the sandbox that most ops need, before it is known which will be called.
void anticipate_call(const Context& context);

/// An error means that nothing ran. `child` may be null.
Result<CallResult> execute_program(const Context& context, const AuthorisedCall& authorised,
                                   const CallSettings& options, const std::string& id,
                                   std::unique_ptr<Child> child);

Result<CallResult> execute_function(const Context& context, const Plan& plan, const CallSettings& options,
                                    const std::string& id);

}  // namespace opkit
