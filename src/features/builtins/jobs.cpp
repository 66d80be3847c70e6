#include <utility>

#include "core/base/columns.hpp"
#include "core/base/json.hpp"
#include "features/builtins/agents_sight.hpp"
#include "features/builtins/table.hpp"
#include "features/jobs/answers.hpp"
#include "features/jobs/job.hpp"
#include "features/jobs/start.hpp"

namespace opkit {
namespace {

Parameter job_id_parameter(bool list = false) {
  return {.argument = {.name = "id", .description = "The job's id", .list = list},
          .value = "ID",
          .positional = true};
}

Result<Job> job_asked_about(const BuiltinCall& call) {
  return read_job(call.context(), text_member(call.arguments, "id"));
}

Result<Job> job_to_read_from(const BuiltinCall& call) {
  return require_sight_of(call, text_member(call.arguments, "id")).and_then([&] {
    return job_asked_about(call);
  });
}

Result<CallResult> read_job_status(const BuiltinCall& call) {
  const std::chrono::seconds patience(call.arguments.value("wait", 0));
  return job_asked_about(call).and_then([&](const Job& job) -> Result<CallResult> {
    if (patience.count() == 0) return job_status(job);
    return await_jobs(call.context(), {job.id}, patience, call.settings.stop).map(jobs_status);
  });
}

Result<CallResult> wait_for_jobs(const BuiltinCall& call) {
  std::optional<Duration> patience;
  return call.read("timeout", parse_duration, patience)
      .and_then([&] { return await_jobs(call.context(), call.list("id"), patience, call.settings.stop); })
      .map(jobs_status);
}

Result<CallResult> read_job_result(const BuiltinCall& call) {
  return job_to_read_from(call).map([&](const Job& job) {
    const auto path = call.text("path");
    return path ? job_artifact(call.context(), job, *path, call.settings)
                : job_result(call.context(), job, call.settings);
  });
}

Result<CallResult> read_job_logs(const BuiltinCall& call) {
  if (call.is_set("follow") && !call.settings.on_output)
    return fail(Outcome::invalid, "--follow streams, so it goes with neither --json nor --brief");
  return job_to_read_from(call).map(
      [&](const Job& job) { return job_logs(call.context(), job, call.settings, call.is_set("follow")); });
}

Result<CallResult> stop_job(const BuiltinCall& call) {
  return job_asked_about(call).and_then([&](const Job& job) -> Result<CallResult> {
    if (!call.is_set("dry_run"))
      return cancel_job(call.context(), job.id, call.settings.stop).map(job_stopped);
    const std::string name = "job " + job.id;
    return CallResult{.data = job.summary(),
                      .message = job.is_over() ? name + " is over already" : "would cancel " + name,
                      .details = Json{{"dry_run", true}}};
  });
}

Result<CallResult> read_job_list(const BuiltinCall& call) {
  return list_jobs(call.context(), call.arguments["limit"].get<std::size_t>())
      .map([&](const std::vector<Job>& jobs) { return fit_list(call, job_listing(jobs), "jobs"); });
}

// A row for each job. The message is left to say only what is wrong.
std::string render_jobs(CallResult& result) {
  constexpr std::size_t longest_command = 100;
  if (result.details.contains("dry_run")) return std::exchange(result.message, "") + '\n';
  Rows rows;
  for (const Json& job : result.data->value("jobs", Json::array({*result.data}))) {
    const Outcome own = outcome_named(text_member(job, "outcome")).value_or(Outcome::internal);
    std::string state(text_member(job, "state") == "queued" ? "queued" : traits(job_outcome(own)).name);
    if (job.contains("reason")) state += fmt::format(" ({})", text_member(job, "reason"));
    rows.push_back({text_member(job, "id"), std::move(state), text_member(job, "created"),
                    text_member(job, "op"),
                    std::string(utf8_head(in_words(job.value("argv", Json(""))), longest_command))});
  }
  if (!rows.empty() && (result.outcome == Outcome::ok || result.outcome == Outcome::empty))
    result.message.clear();
  return columns(std::move(rows));
}

}  // namespace

Result<CallResult> start_op_as_job(const BuiltinCall& call, Result<void> (*admit)(const Op&)) {
  JobStart start{.order = {.op = text_member(call.arguments, "op"), .arguments = call.op_arguments}};
  start.order.admit = admit;
  if (call.arguments.contains("key")) start.key = text_member(call.arguments, "key");
  return start_job(call.toolbox, std::move(start), call.settings);
}

// The command line has a `job start` of its own, which also takes any command and Slurm's options.
Builtin job_start_builtin() {
  return {.parameters = {{.argument = {.name = "op"}},
                         text_option("key", "KEY", "The same key gives the same job")},
          .run = [](const BuiltinCall& call) { return start_op_as_job(call, nullptr); },
          .may_run = [](const Op& /*op*/) { return true; },
          .takes_op = true};
}

Builtin job_status_builtin() {
  const Argument wait{.name = "wait",
                      .description = "Seconds to wait for its end",
                      .type = ArgumentType::integer,
                      .optional = true,
                      .min = 0,
                      .max = 45};
  return {.description = "A job's state and outcome",
          .details = "Exits with the job's outcome: 5 while it is queued or running.",
          .parameters = {job_id_parameter(), {wait, "SECONDS"}},
          .examples = {"opkit job status 7k2mq9x4bd1c"},
          .run = read_job_status,
          .render = render_jobs};
}

Builtin job_wait_builtin() {
  return {
      .details =
          "Exits with the outcome of the first job that did not end well, else 5 if any still runs, else 0.",
      .parameters = {job_id_parameter(true),
                     text_option("timeout", "DURATION", "Stop waiting after this long; the jobs go on")},
      .examples = {"opkit job wait 7k2mq9x4bd1c p0w3n8c5ty2e --timeout 5m"},
      .run = wait_for_jobs,
      .render = render_jobs};
}

Builtin job_result_builtin() {
  return {.details =
              "Exits with the job's outcome. With --path, a job that ended well without that file is\n"
              "absent (4), and a file that has changed since is stale (12).",
          .parameters = {job_id_parameter(),
                         text_option("path", "FILE", "This file of the job's, in place of its output")},
          .examples = {"opkit job result 7k2mq9x4bd1c", "opkit job result 7k2mq9x4bd1c --path report.json"},
          .run = read_job_result};
}

Builtin job_logs_builtin() {
  return {
      .parameters = {job_id_parameter(), for_owner(switch_option("follow", "Go on until the job is over"))},
      .examples = {"opkit job logs 7k2mq9x4bd1c --follow"},
      .run = read_job_logs};
}

Builtin job_cancel_builtin() {
  return {.details = "Exits with 0 once the job and all its processes have stopped.",
          .parameters = {job_id_parameter(), for_owner(switch_option("dry_run", "Say what would happen"))},
          .examples = {"opkit job cancel 7k2mq9x4bd1c"},
          .effect = Effect::destructive,
          .run = stop_job,
          .render = render_jobs};
}

Builtin job_list_builtin() {
  return {.details = "This workspace's jobs, newest first.",
          .parameters = {limit_parameter()},
          .examples = {"opkit job list"},
          .run = read_job_list,
          .render = render_jobs};
}

}  // namespace opkit
