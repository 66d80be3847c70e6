#pragma once

#include "call/hints.hpp"
#include "opkit/toolbox.hpp"
#include "surfaces/mcp/message.hpp"

// Binary output is no text for a model, so a result links to it as a resource.
namespace opkit::mcp {

/// `hint_for_tools`, but it names the resource for binary output.
std::string hint_for_server(const Hint& hint);
/// The same for `hint_for_output_tool`.
std::string hint_for_server_without_jobs(const Hint& hint);

/// The content block that links to a result's binary output, or null.
Json resource_link(const CallResult& result);

/// For a method that starts with `resources/`.
Answer answer_resource_request(const Toolbox& toolbox, const Message& request);

}  // namespace opkit::mcp
