#pragma once

#include <stop_token>

#include "features/jobs/job.hpp"
#include "surfaces/mcp/message.hpp"

// MCP's tasks extension. A task is a job, under the same id.
namespace opkit::mcp {

inline constexpr const char* tasks_extension = "io.modelcontextprotocol/tasks";

bool accepts_tasks(const Message& request);
bool is_task_request(const Message& request);

/// The answer to a call that has become this job.
Json created_task(const Job& job);

Answer answer_task_request(const Context& context, const Message& request, const std::stop_token& stop);

}  // namespace opkit::mcp
