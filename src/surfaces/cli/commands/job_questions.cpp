#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "features/jobs/answers.hpp"
#include "features/jobs/artifact.hpp"
#include "features/jobs/watch.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/layout.hpp"

namespace opkit::cli {
namespace {

Positional job_id_operand() { return {.name = "ID", .help = "As 'opkit job start' printed it"}; }
Flag job_brief_flag() { return {"--brief", "", "Print the answer as bounded text for a model"}; }

ByteSink plain_sink(const CommandLine& line) {
  return line.has("--json") || line.has("--brief") ? ByteSink() : print;
}

// A table of the jobs for a person. The message is left to say only what is wrong.
Report with_job_table(const CommandLine& line, CallResult result, const std::vector<Job>& jobs) {
  constexpr std::size_t longest_command = 100;
  if (!plain_sink(line) || jobs.empty()) return {.result = std::move(result)};
  Rows rows;
  for (const auto& job : jobs) {
    const Json summary = job.summary();
    rows.push_back({job.id,
                    std::string(job.state == JobState::queued ? "queued" : traits(job.outcome()).name),
                    text_member(summary, "created"), text_member(summary, "op"),
                    std::string(utf8_head(in_words(member(summary, "argv")), longest_command))});
  }
  if (result.outcome == Outcome::ok || result.outcome == Outcome::empty) result.message.clear();
  return {.result = std::move(result), .text = columns(std::move(rows))};
}

template <class Answer>
Result<Report> about_job(Invocation& invocation, Answer answer) {
  const auto toolbox =
      refuse_both(invocation.line, "--json", "--brief").and_then([&] { return invocation.toolbox(); });
  if (!toolbox) return fail(toolbox.error());
  return read_job(site_of(*toolbox), invocation.line.operands[0])
      .and_then([&](const Job& job) -> Result<Report> { return answer(site_of(*toolbox), job); });
}

Result<Report> show_job_status(Invocation& invocation) {
  return about_job(invocation, [&](const Site& /*site*/, const Job& job) {
    return with_job_table(invocation.line, job_status(job), {job});
  });
}

Result<Report> wait_for_jobs(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  std::optional<Duration> patience;
  return refuse_both(line, "--json", "--brief")
      .and_then([&] { return read_value(line, "--timeout", parse_duration, patience); })
      .and_then([&] { return invocation.toolbox(); })
      .and_then([&](const Toolbox& toolbox) { return await_jobs(site_of(toolbox), line.operands, patience); })
      .map([&](const std::vector<Job>& jobs) { return with_job_table(line, jobs_status(jobs), jobs); });
}

Result<Report> show_job_result(Invocation& invocation) {
  return about_job(invocation, [&](const Site& site, const Job& job) {
    const auto path = invocation.line.value("--path");
    const ByteSink sink = plain_sink(invocation.line);
    return Report{.result = path ? job_artifact(site, job, *path, {.surface = "cli", .on_output = sink})
                                 : job_result(site, job, sink)};
  });
}

Result<Report> show_job_logs(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  if (line.has("--follow") && !plain_sink(line))
    return fail(Outcome::invalid, "--follow streams, so it goes with neither --json nor --brief");
  return about_job(invocation, [&](const Site& site, const Job& job) {
    return Report{.result = job_logs(site, job, plain_sink(line), line.has("--follow"))};
  });
}

Result<Report> stop_job(Invocation& invocation) {
  return about_job(invocation, [&](const Site& site, const Job& job) -> Result<Report> {
    if (invocation.line.has("--dry-run")) {
      return Report::of(job.summary(), fmt::format(fmt::runtime(job.is_over() ? "job {} is over already\n"
                                                                              : "would cancel job {}\n"),
                                                   job.id));
    }
    return cancel_job(site, job.id).map([&](const Job& stopped) {
      return with_job_table(invocation.line, job_stopped(stopped), {stopped});
    });
  });
}

Result<Report> show_job_list(Invocation& invocation) {
  std::size_t limit = 20;
  return read_value(
             invocation.line, "--limit", [](std::string_view text) { return parse_count(text, 10'000); },
             limit)
      .and_then([&] { return invocation.toolbox(); })
      .and_then([&](const Toolbox& toolbox) { return list_jobs(site_of(toolbox), limit); })
      .map([&](const std::vector<Job>& jobs) {
        return with_job_table(invocation.line, job_listing(jobs), jobs);
      });
}

}  // namespace

Command job_status_command() {
  return {.details = "Exits with the job's outcome: 5 while it is queued or running.",
          .positionals = {job_id_operand()},
          .flags = {job_brief_flag()},
          .examples = {"opkit job status 7k2mq9x4bd1c"},
          .handler = show_job_status};
}

Command job_wait_command() {
  Positional ids = job_id_operand();
  ids.repeats = true;
  return {
      .details =
          "Exits with the outcome of the first job that did not end well, else 5 if any still runs, else 0.",
      .positionals = {ids},
      .flags = {{"--timeout", "DURATION", "Stop waiting after this long; the jobs go on"}, job_brief_flag()},
      .examples = {"opkit job wait 7k2mq9x4bd1c p0w3n8c5ty2e --timeout 5m"},
      .handler = wait_for_jobs};
}

Command job_result_command() {
  return {
      .details =
          "Exits with the job's outcome. With --path, a job that ended well without that file is absent "
          "(4),\n"
          "and a file that has changed since is stale (12).",
      .positionals = {job_id_operand()},
      .flags = {{"--path", "FILE", "Give this file of the job's in place of its output"}, job_brief_flag()},
      .examples = {"opkit job result 7k2mq9x4bd1c", "opkit job result 7k2mq9x4bd1c --path report.json"},
      .handler = show_job_result};
}

Command job_logs_command() {
  return {.positionals = {job_id_operand()},
          .flags = {{"--follow", "", "Go on until the job is over"}, job_brief_flag()},
          .examples = {"opkit job logs 7k2mq9x4bd1c --follow"},
          .handler = show_job_logs};
}

Command job_cancel_command() {
  return {.details = "Exits with 0 once the job and all its processes have stopped.",
          .positionals = {job_id_operand()},
          .flags = {{"--dry-run", "", "Say what would happen"}},
          .examples = {"opkit job cancel 7k2mq9x4bd1c"},
          .handler = stop_job};
}

Command job_list_command() {
  return {.details = "This workspace's jobs, newest first.",
          .flags = {{"--limit", "COUNT", "Show this many (default 20, at most 10000)"}},
          .examples = {"opkit job list"},
          .handler = show_job_list};
}

}  // namespace opkit::cli
