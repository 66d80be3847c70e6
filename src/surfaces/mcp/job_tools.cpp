#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "features/jobs/answers.hpp"
#include "features/jobs/artifact.hpp"
#include "features/jobs/queue.hpp"
#include "features/jobs/start.hpp"
#include "features/jobs/watch.hpp"
#include "surfaces/mcp/builtin_tools.hpp"

namespace opkit::mcp {
namespace {

constexpr int longest_wait_seconds = 45;

CallResult start_op_as_job(const Toolbox& toolbox, const Arguments& own, const Json& arguments,
                           const CallSettings& options) {
  JobStart start{.order = {.op = text_member(own.values(), "op"), .arguments = arguments}};
  if (own.values().contains("key")) start.key = text_member(own.values(), "key");
  if (const auto slots = max_running_jobs(site_of(toolbox)); !slots)
    return refuse_call(toolbox, start.order.op, slots.error(), options);
  return start_job(toolbox, std::move(start), options);
}

using JobQuestion = Result<CallResult> (*)(const Site&, const Job&, const Json& given, const CallSettings&);

Result<CallResult> status_after_wait(const Site& site, const Job& job, const Json& given,
                                     const CallSettings& options) {
  return await_jobs(site, {job.id}, std::chrono::seconds(given.value("wait", 0)), options.stop)
      .map(jobs_status);
}

Result<CallResult> result_or_artifact(const Site& site, const Job& job, const Json& given,
                                      const CallSettings& options) {
  if (!given.contains("path")) return job_result(site, job, {});
  return job_artifact(site, job, text_member(given, "path"), {.surface = options.surface});
}

Result<CallResult> logs_so_far(const Site& site, const Job& job, const Json& /*given*/,
                               const CallSettings& /*options*/) {
  return job_logs(site, job, {}, false);
}

Result<CallResult> cancellation(const Site& site, const Job& job, const Json& /*given*/,
                                const CallSettings& options) {
  return cancel_job(site, job.id, options.stop).map(job_stopped);
}

BuiltinTool about_a_job(Op definition, JobQuestion question) {
  definition.arguments.insert(definition.arguments.begin(), {.name = "id"});
  const auto run = [question](const Toolbox& toolbox, const Arguments& arguments,
                              const CallSettings& options) {
    const Json& given = arguments.values();
    auto answer = read_job(site_of(toolbox), text_member(given, "id")).and_then([&](const Job& job) {
      return question(site_of(toolbox), job, given, options);
    });
    return answer ? std::move(*answer) : CallResult::from(answer.error());
  };
  return {.definition = std::move(definition), .run = run};
}

}  // namespace

std::vector<BuiltinTool> job_tools() {
  const Argument wait{.name = "wait",
                      .description = "Seconds to wait for its end",
                      .type = ArgumentType::integer,
                      .optional = true,
                      .min = 0,
                      .max = longest_wait_seconds};
  const Argument key{.name = "key", .description = "The same key gives the same job", .optional = true};
  return {{.definition = {.name = "job_start",
                          .description = "Start an op in the background; gives a job id",
                          .arguments = {{.name = "op"}, key}},
           .run_op = start_op_as_job},
          about_a_job({.name = "job_status", .description = "A job's state and outcome", .arguments = {wait}},
                      status_after_wait),
          about_a_job({.name = "job_result",
                       .description = "An ended job's output, or the file that it left at path",
                       .arguments = {{.name = "path", .optional = true, .allow_dash = true}}},
                      result_or_artifact),
          about_a_job({.name = "job_logs", .description = "A job's output so far"}, logs_so_far),
          about_a_job(
              {.name = "job_cancel", .description = "Stop a job", .grants = {.effect = Effect::destructive}},
              cancellation)};
}

}  // namespace opkit::mcp
