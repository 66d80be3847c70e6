#include "features/jobs/owner.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "call/record.hpp"
#include "call/users_calls.hpp"
#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "core/output/redact.hpp"

namespace opkit {

constexpr std::string_view result_draft = "ended.draft";

// With this room taken at the start, a disk that fills up later cannot make a job read as lost.
bool reserve_result(const std::string& path) {
  const Fd file = Fd::open(path, O_WRONLY | O_CREAT | O_EXCL);
  return file && write_all(file.get(), std::string(4 * kib, ' '));
}

CallResult without_bulk(CallResult result) {
  result.truncated = result.stdout_bytes + result.stderr_bytes > 0;
  result.stdout_text = result.stderr_text = result.hint = "";
  result.message = std::string(utf8_head(result.message, kib / 2));
  result.data.reset();
  result.details = Json::object();
  result.notes = {"the disk was too full to keep more of this result"};
  return result;
}

Json stamped(const Json& content) {
  Json all{{"v", job_format_version}, {"time", format_time(std::chrono::system_clock::now())}};
  all.update(content);
  return all;
}

Json describe_job(const Context& context, const AuthorisedCall& authorised) {
  const Op& op = *authorised.plan.op;
  Json asked{{"op", op.name},
             {"argv", argv_for_record(context, authorised.plan.argv, authorised.secrets)},
             {"max_output", op.max_output}};
  asked["writes"] = op.grants.effect != Effect::read || !op.grants.sandbox;
  if (!op.grants.secrets.empty()) asked["secrets"] = op.grants.secrets;
  if (is_users_call(authorised.plan)) asked[users_call_key] = true;
  return asked;
}

Result<JobOwner> JobOwner::create(const Context& context, const std::string& id, const Json& asked) {
  if (auto made = require_state(context).and_then([&] { return make_folders(job_file(context, id, "")); });
      !made)
    return fail(made.error());
  const std::string draft = job_file(context, id, "job.draft");
  const std::string fifo = job_file(context, id, "events");
  Fd events = mkfifo(fifo.c_str(), 0600) == 0 ? Fd::open(fifo, O_RDWR | O_NONBLOCK) : Fd();
  Fd lock = events && reserve_result(job_file(context, id, result_draft))
                ? Fd::open(draft, O_RDWR | O_CREAT | O_EXCL)
                : Fd();
  if (lock && flock(lock.get(), LOCK_EX) == 0 && write_all(lock.get(), dump_json(stamped(asked))) &&
      rename(draft.c_str(), job_file(context, id, "job.json").c_str()) == 0) {
    return JobOwner(context, id, std::move(lock), std::move(events));
  }
  const std::string cause = error_text(errno);
  remove_tree(job_file(context, id, ""));
  return fail(Outcome::unavailable,
              fmt::format("cannot create a job in {}: {}", jobs_folder(context), cause));
}

JobOwner::JobOwner(const Context& context, std::string id, Fd lock, Fd events)
    : context_(context), id_(std::move(id)), events_(std::move(events)), lock_(std::move(lock)) {}

Result<void> JobOwner::mark_started() {
  return publish("started.json", {{"pid", getpid()}, {"file_time", file_time_boundary()}});
}

Result<void> JobOwner::mark_started(WallTime since) {
  const std::chrono::nanoseconds file_time = since.time_since_epoch();
  return publish("started.json",
                 {{"time", format_time(since)}, {"pid", getpid()}, {"file_time", file_time.count()}});
}

Result<void> JobOwner::mark_ended(const CallResult& result) {
  const std::int64_t boundary = file_time_boundary();
  const std::string draft = job_file(context_, id_, result_draft);
  const auto store = [&](const CallResult& kept) {
    const std::string text = dump_json(stamped({{"file_time", boundary}, {"result", kept.to_json()}}));
    const Fd file = Fd::open(draft, O_WRONLY | O_CREAT);
    return file && write_all(file.get(), text) && ftruncate(file.get(), std::ssize(text)) == 0 &&
           rename(draft.c_str(), job_file(context_, id_, "ended.json").c_str()) == 0;
  };
  CallResult shown = result;
  // A program that is not found may be a whole command line, given as one word.
  if (shown.outcome == Outcome::unavailable && shown.exit_code) shown.message = redact(shown.message);
  if (store(shown) || store(without_bulk(shown))) return {};
  return fail(Outcome::unavailable,
              fmt::format("cannot store the result of job {}: {}", id_, error_text(errno)));
}

bool JobOwner::cancel_requested() const {
  pollfd events{events_.get(), POLLIN, 0};
  return poll(&events, 1, 0) > 0;
}

Result<void> JobOwner::publish(std::string_view name, const Json& content) const {
  return replace_file(job_file(context_, id_, name), dump_json(stamped(content)));
}

// Files get their times from a coarse clock, which may be a file server's. This gives a time that every
// earlier change is at or before, and every later one after, by touching a file until its time moves.
std::int64_t JobOwner::file_time_boundary() const {
  const Fd folder = Fd::open(job_file(context_, id_, ""), O_RDONLY | O_DIRECTORY);
  const auto touch = [&] {
    FileStatus status{};
    futimens(folder.get(), nullptr);
    fstat(folder.get(), &status);
    return change_time(status);
  };
  const std::int64_t boundary = touch();
  const auto deadline = Clock::now() + std::chrono::seconds(2);
  while (folder && touch() <= boundary && Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  return boundary;
}

}  // namespace opkit
