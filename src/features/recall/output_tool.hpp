#pragma once

#include "call/toolbox.hpp"
#include "core/op/arguments.hpp"

// The tool with which a model gets the rest of a shortened result.
namespace opkit {

/// Its name lacks the leading `_` under which it is offered.
Op output_tool_definition();

CallResult call_output_tool(const Toolbox& toolbox, const Arguments& arguments, const CallSettings& options);

}  // namespace opkit
