#include "features/jobs/job.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "call/record.hpp"
#include "call/result.hpp"
#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/units.hpp"
#include "core/store/records.hpp"
#include "features/jobs/slurm.hpp"

namespace opkit {
namespace {

constexpr std::size_t max_job_file = 256 * mib;

tl::unexpected<Error> not_ours(const std::string& id) {
  return fail(Outcome::denied, fmt::format("the files of job {} belong to another user", id),
              "ask as the user who started it");
}

// Null where the file is missing, or was left empty by a crash of the machine.
Result<Json> read_job_file(const Context& context, const std::string& id, std::string_view name, Fd& file) {
  file = Fd::open(job_file(context, id, name), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!file && errno == ENOENT) return Json();
  if (!file && errno == EACCES) return not_ours(id);
  FileStatus status{};
  if (!file || fstat(file.get(), &status) != 0)
    return fail(Outcome::unavailable, fmt::format("cannot read job {}: {}", id, error_text(errno)));
  if (status.st_uid != geteuid()) return not_ours(id);
  Json content = read_all(file.get(), max_job_file, name).and_then(parse_json).value_or(Json());
  if (content.is_object() && member(content, "v") != job_format_version) {
    return fail(Outcome::unavailable, fmt::format("job {} was stored by a later opkit", id),
                "ask with that version");
  }
  return {std::move(content)};
}

Result<void> read_progress(const Context& context, Job& job) {
  Fd file;
  return read_job_file(context, job.id, "ended.json", file)
      .and_then([&](Json ended) {
        job.ended = std::move(ended);
        return read_job_file(context, job.id, "started.json", file);
      })
      .map([&](Json started) { job.started = std::move(started); });
}

Result<Job> read_slurm_progress(const Context& context, Job job) {
  Fd file;
  const auto read = read_progress(context, job)
                        .and_then([&] { return read_job_file(context, job.id, "slurm.json", file); })
                        .and_then([&](Json submitted) -> Result<Json> {
                          job.submitted = std::move(submitted);
                          if (job.ended.is_object()) return {std::move(job.ended)};
                          return read_job_file(context, job.id, "slurm-end.json", file);
                        })
                        .map([&](Json ended) { job.ended = std::move(ended); });
  if (!read) return fail(read.error());
  if (!job.ended.is_object()) {
    job.state = job.started.is_object() ? JobState::running : JobState::queued;
    job.queue_reason = read_file(job_file(context, job.id, "slurm-asked"), mib).value_or("");
  } else {
    job.state = member(member(job.ended, "result"), "outcome") == "lost" ? JobState::lost : JobState::ended;
  }
  return job;
}

std::vector<std::pair<std::int64_t, std::string>> jobs_by_age(const Context& context, FolderEntries entries) {
  std::vector<std::pair<std::int64_t, std::string>> jobs;
  for (auto& entry : entries) {
    const auto status =
        is_id(entry.name) ? link_status_of(job_file(context, entry.name, "job.json")) : std::nullopt;
    if (status)
      jobs.emplace_back((status->st_mtim.tv_sec * 1'000'000'000) + status->st_mtim.tv_nsec,
                        std::move(entry.name));
  }
  std::ranges::sort(jobs, std::greater());
  return jobs;
}

// Removes a key's file if its job is gone. The lock keeps a start from reusing the key meanwhile.
void remove_unused_key(const Context& context, const std::string& path) {
  const Fd key = Fd::open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK);
  FileStatus status{};
  if (!key || flock(key.get(), LOCK_EX | LOCK_NB) != 0 || fstat(key.get(), &status) != 0 ||
      status.st_nlink == 0)
    return;
  const auto job = read_stored_job(context, read_all(key.get(), kib, "the key").value_or(""));
  if (!job && job.error().outcome == Outcome::not_found) unlink(path.c_str());
}

// A lost job has no supervisor to record its call, so the first reader that finds it lost does that.
Job with_loss_recorded(const Context& context, Job job) {
  if (job.state != JobState::lost ||
      !Fd::open(job_file(context, job.id, "loss-seen"), O_WRONLY | O_CREAT | O_EXCL))
    return job;
  if (const auto earlier = read_records(context, {.limit = 1, .id = job.id}); earlier && !earlier->empty())
    return job;
  Plan plan;
  for (const auto& word : member(job.asked, "argv")) {
    if (word.is_string()) plan.argv.push_back(word.get<std::string>());
  }
  const CallSettings options{.surface = "job"};
  const Error loss{Outcome::lost, "found lost; it was started at " + text_member(job.asked, "time")};
  Recorder(context, options, job.id).finish(CallResult::from(loss), text_member(job.asked, "op"), &plan);
  return job;
}

using namespace std::chrono_literals;

constexpr Duration stop_check = 50ms;
// An owner that is killed may close its FIFO just before a watcher opens it, and its lock just after.
constexpr Duration safety_check = 2s;

Result<Job> await_job(const Context& context, const std::string& id, Clock::time_point deadline,
                      const std::stop_token& stop) {
  while (true) {
    // Opened before the job is read, so that its end cannot fall in between.
    const Fd events = Fd::open(job_file(context, id, "events"), O_RDONLY | O_NONBLOCK);
    auto job = read_job(context, id);
    if (!job || job->is_over() || Clock::now() >= deadline || stop.stop_requested()) return job;
    const auto wake = std::min(deadline, Clock::now() + safety_check);
    pollfd hang_up{events.get(), 0, 0};
    while (hang_up.revents == 0 && Clock::now() < wake && !stop.stop_requested()) {
      const auto left = std::chrono::ceil<Duration>(wake - Clock::now());
      poll(&hang_up, 1,
           static_cast<int>(std::clamp(left, 0ms, stop.stop_possible() ? stop_check : safety_check).count()));
    }
  }
}

}  // namespace

std::string_view name_of(JobState state) {
  switch (state) {
    case JobState::queued: return "queued";
    case JobState::running: return "running";
    case JobState::ended: return "ended";
    case JobState::lost: return "lost";
  }
  return {};
}

bool Job::is_on_slurm() const { return text_member(asked, "on") == "slurm"; }

CallResult Job::own_result() const { return result_from_json(member(ended, "result")); }

Outcome Job::own_outcome() const {
  if (state != JobState::ended) return state == JobState::lost ? Outcome::lost : Outcome::running;
  return outcome_named(text_member(member(ended, "result"), "outcome")).value_or(Outcome::internal);
}

Outcome job_outcome(Outcome own) {
  return own == Outcome::invalid || own == Outcome::not_found || own == Outcome::denied ? Outcome::failed
                                                                                        : own;
}

Json Job::summary() const {
  Json summary{{"id", id}, {"state", name_of(state)}, {"outcome", traits(own_outcome()).name}};
  const auto copy = [&](const Json& from, std::string_view key, const char* as) {
    if (const Json& value = member(from, key); !value.is_null()) summary[as] = value;
  };
  for (const char* key : {"op", "argv", "key", "on", "mode"}) copy(asked, key, key);
  for (const char* key : {"exit_code", "signal", "duration_ms"}) copy(member(ended, "result"), key, key);
  copy(asked, "time", "created");
  copy(started, "time", "started");
  copy(ended, "time", "ended");
  copy(submitted, "id", "slurm_id");
  if (state == JobState::queued && !queue_reason.empty()) summary["reason"] = queue_reason;
  if (!is_over() && !is_on_slurm()) copy(started, "pid", "supervisor_pid");
  return summary;
}

std::string jobs_folder(const Context& context) { return context.workspace_state + "/jobs"; }

std::string job_file(const Context& context, const std::string& id, std::string_view name) {
  return join_path(join_path(jobs_folder(context), id), name);
}

Result<Job> read_job(const Context& context, const std::string& id) {
  auto job = read_stored_job(context, id);
  if (!job) return job;
  if (auto asked = ask_slurm(context, {&*job, 1}); !asked) return fail(asked.error());
  return job;
}

Result<Job> read_stored_job(const Context& context, const std::string& id) {
  if (!is_id(id))
    return fail(Outcome::invalid, in_quotes(id) + " is not a job id",
                "an id is lower-case letters and digits");
  if (auto usable = require_state(context); !usable) return fail(usable.error());
  if (const auto folder = link_status_of(job_file(context, id, "")); folder && folder->st_uid != geteuid())
    return not_ours(id);
  Fd lock;
  auto asked = read_job_file(context, id, "job.json", lock);
  if (!asked) return fail(asked.error());
  if (!lock)
    return fail(Outcome::not_found, "this workspace has no job " + id, "`opkit job list` shows its jobs");

  Job job{.id = id, .asked = std::move(*asked)};
  if (job.is_on_slurm()) {
    return read_slurm_progress(context, std::move(job)).map([&](Job read) {
      return with_loss_recorded(context, std::move(read));
    });
  }

  // The lock first: an owner writes its result before it lets go.
  const bool owned = flock(lock.get(), LOCK_SH | LOCK_NB) != 0;
  if (owned && errno != EWOULDBLOCK)
    return fail(Outcome::unavailable,
                fmt::format("cannot test the lock of job {}: {}", id, error_text(errno)));
  if (auto read = read_progress(context, job); !read) return fail(read.error());
  if (job.ended.is_object()) {
    job.state = JobState::ended;
  } else if (owned) {
    job.state = job.started.is_object() ? JobState::running : JobState::queued;
  }
  return with_loss_recorded(context, std::move(job));
}

Result<std::vector<Job>> list_jobs(const Context& context, std::size_t limit) {
  if (auto usable = require_state(context); !usable) return fail(usable.error());
  std::vector<Job> jobs;
  auto entries = list_folder(jobs_folder(context));
  if (!entries) return fail(entries.error());
  for (const auto& [time, id] : jobs_by_age(context, std::move(*entries))) {
    if (jobs.size() == limit) break;
    if (auto job = read_stored_job(context, id)) jobs.push_back(std::move(*job));
  }
  if (auto asked = ask_slurm(context, jobs); !asked) return fail(asked.error());
  return jobs;
}

void remove_old_jobs(const Context& context) {
  constexpr std::time_t day = std::time_t{24} * 60 * 60;
  const std::time_t now = std::time(nullptr);
  const auto older_than = [&](const std::string& path, std::time_t age) {
    const auto status = link_status_of(path);
    return !status || status->st_mtim.tv_sec < now - age;
  };
  const std::string marker = jobs_folder(context) + "/last-sweep";
  if (!older_than(marker, day)) return;
  futimens(Fd::open(marker, O_WRONLY | O_CREAT).get(), nullptr);
  for (const auto& entry : readable_entries(jobs_folder(context))) {
    const std::string path = join_path(jobs_folder(context), entry.name);
    if (!older_than(path, 30 * day)) continue;
    if (!is_id(entry.name)) {
      remove_unused_key(context, path);
    } else if (const auto job = read_job(context, entry.name);
               job ? job->is_over() : job.error().outcome == Outcome::not_found) {
      remove_tree(path);
    }
  }
}

Result<std::vector<Job>> await_jobs(const Context& context, const Strings& ids,
                                    std::optional<Duration> patience, const std::stop_token& stop) {
  std::vector<Job> jobs;
  for (const auto& id : ids) {
    auto job = read_stored_job(context, id);
    if (!job) return fail(job.error());
    jobs.push_back(std::move(*job));
  }
  const auto deadline = patience ? Clock::now() + *patience : Clock::time_point::max();
  for (auto& job : jobs) {
    if (job.is_over()) continue;
    auto later = (job.is_on_slurm() ? await_slurm_job : await_job)(context, job.id, deadline, stop);
    if (!later) return fail(later.error());
    job = std::move(*later);
  }
  return jobs;
}

Result<Job> cancel_job(const Context& context, const std::string& id, const std::stop_token& stop) {
  const auto deadline = Clock::now() + 30s;
  auto job = read_stored_job(context, id);
  if (job && job->is_on_slurm()) return cancel_slurm_job(context, std::move(*job), stop);
  while (job && !job->is_over() && !stop.stop_requested()) {
    if (Clock::now() > deadline) {
      return fail(Outcome::unavailable,
                  fmt::format("job {} was told to stop, and its supervisor does not answer", id),
                  "see `opkit job status " + id + "`");
    }
    // Open for reading too, so that an owner that has just gone raises no SIGPIPE.
    std::ignore = write(Fd::open(job_file(context, id, "events"), O_RDWR | O_NONBLOCK).get(), "c", 1);
    job = await_job(context, id, Clock::now() + 200ms, stop);
  }
  return job;
}

}  // namespace opkit
