#include "surfaces/mcp/tasks.hpp"

#include <algorithm>

#include "core/base/json.hpp"
#include "features/jobs/answers.hpp"
#include "features/jobs/job.hpp"
#include "surfaces/mcp/resources.hpp"
#include "surfaces/mcp/tools.hpp"

namespace opkit::mcp {
namespace {

constexpr Duration task_lifetime = std::chrono::days(30);
constexpr Duration task_poll_interval = std::chrono::seconds(1);

// An op that failed has still given a result, so its task is complete.
std::string_view task_status(const Job& job) {
  if (!job.is_over()) return "working";
  if (job.state == JobState::lost) return "failed";
  return job.own_outcome() == Outcome::cancelled ? "cancelled" : "completed";
}

Json task_of(const Job& job) {
  const std::string& created = text_member(job.asked, "time");
  return {{"taskId", job.id},
          {"status", task_status(job)},
          {"statusMessage", job_status(job).message},
          {"createdAt", created},
          {"lastUpdatedAt",
           std::max({created, text_member(job.started, "time"), text_member(job.ended, "time")})},
          {"ttlMs", task_lifetime.count()},
          {"pollIntervalMs", task_poll_interval.count()}};
}

Json task_with_result(const Context& context, const Job& job, const Client& client) {
  Json task = task_of(job);
  if (task_status(job) == "completed") {
    CallResult result = job_result(context, job, {.wording = hint_for_server, .fullness = client.fullness});
    // It then holds the job's state, which is not what the tool's schema promises as `data`.
    if (result.outcome != job.own_outcome())
      result.details["job"] = std::exchange(result.data, std::nullopt).value_or(Json());
    task["result"] = tool_result(result, client);
    task["result"]["resultType"] = "complete";
  } else if (task_status(job) == "failed") {
    const CallResult lost = job_status(job);
    task["error"] = {{"code", ErrorCode::internal}, {"message", lost.message}, {"data", lost.to_json()}};
  }
  return task;
}

}  // namespace

bool accepts_tasks(const Message& request) {
  return request.era == Era::stateless &&
         member(member(stated_capabilities(request), "extensions"), tasks_extension).is_object();
}

bool is_task_request(const Message& request) {
  return request.era == Era::stateless &&
         (request.method == "tasks/get" || request.method == "tasks/update" ||
          request.method == "tasks/cancel");
}

Json created_task(const Job& job) {
  Json task = task_of(job);
  task["resultType"] = "task";
  return task;
}

Answer answer_task_request(const Context& context, const Message& request, const std::stop_token& stop) {
  if (!accepts_tasks(request)) {
    Json needs;
    needs["requiredCapabilities"]["extensions"][tasks_extension] = Json::object();
    return rpc_error(ErrorCode::missing_capability, request.method + " needs the tasks extension", needs);
  }
  const std::string& id = text_member(request.params, "taskId");
  const auto job = request.method == "tasks/cancel" ? cancel_job(context, id, stop) : read_job(context, id);
  if (!job) {
    const bool our_fault = job.error().outcome == Outcome::unavailable;
    return rpc_error(our_fault ? ErrorCode::internal : ErrorCode::invalid_params, job.error().message);
  }
  // A job never asks for input, so an update has nothing to deliver.
  return request.method == "tasks/get" ? task_with_result(context, *job, find_client(stated_client(request)))
                                       : Json::object();
}

}  // namespace opkit::mcp
