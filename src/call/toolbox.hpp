#pragma once

#include <string>
#include <string_view>

#include "call/settings.hpp"
#include "core/store/context.hpp"
#include "opkit/toolbox.hpp"

// What opkit's own surfaces and features may do with a toolbox, beyond the public API.
namespace opkit {

const Context& context_of(const Toolbox& toolbox);

/// As `Toolbox::open`, in a workspace that is settled already. If that is empty, `folder` selects it.
Result<Toolbox> open_pinned(const std::string& folder, const std::string& workspace);

/// A separate toolbox with the same workspace and ops, for the program that users call as `name`.
Toolbox toolbox_for_program(const Toolbox& toolbox, std::string name, std::string description,
                            bool keep_records);

CallResult call_op(const Toolbox& toolbox, std::string_view op, const Json& arguments,
                   const CallSettings& options);
/// With the standing grants, which `Toolbox::exec` leaves out: a program names all that it grants.
CallResult call_command(const Toolbox& toolbox, const AdHocCommand& command, const CallSettings& options);
/// Records a call that was refused before it could be made, such as one with an unknown flag.
CallResult refuse_call(const Toolbox& toolbox, std::string_view op, Error error, const CallSettings& options);

}  // namespace opkit
