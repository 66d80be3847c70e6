#include "features/jobs/promotion.hpp"

#include <future>

#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "features/jobs/answers.hpp"
#include "features/jobs/job.hpp"
#include "sandbox/os/file_clock.hpp"

namespace opkit {
namespace {

// Ignored files and programs can change unnoticed, so a result does not wait long to be taken.
bool is_worth_taking(const Job& job) {
  const auto oldest = std::chrono::system_clock::now() - std::chrono::minutes(10);
  return job.own_outcome() != Outcome::cancelled && text_member(job.ended, "time") > format_time(oldest);
}

}  // namespace

Promotion::Promotion(const Context& context, Terms terms)
    : context_(context),
      terms_(std::move(terms)),
      caller_link_(std::in_place, terms_.caller, [this] { stop_.request_stop(); }),
      closing_link_(terms_.closing, [this] { stop_.request_stop(); }),
      deadline_(terms_.asked_at + terms_.patience) {}

void Promotion::starting(const AuthorisedCall& authorised, const std::string& id) {
  id_ = id;
  authorised_ = authorised;
  const Grants& grants = authorised.plan.op->grants;
  // What changed while a person was deciding is not the job's.
  if (authorised.plan.is_destructive()) start_ = std::chrono::system_clock::now();
  if (grants.effect != Effect::read || !grants.sandbox) await_file_clock(start_);
  // Even after a long wait for approval, a quick op should not become a job.
  deadline_ = std::max(deadline_, Clock::now() + std::min(terms_.patience, Duration(1000)));
}

void Promotion::running(Capture& capture) {
  if (owner_ && owner_->cancel_requested()) stop_.request_stop();
  if (!authorised_ || stop_.stop_requested() || Clock::now() < deadline_) return;
  deadline_ = Clock::time_point::max();
  // Where no job can be made, the call goes on as it was.
  if (!create_job(describe_job(context_, *authorised_))) return;
  capture.keep_for_job();
  answer();
}

Result<CallResult> Promotion::run_or_join(const LongWork& work) {
  JoinableJobs unshared;
  JoinableJobs& jobs = terms_.joinable != nullptr ? *terms_.joinable : unshared;
  const std::string key = work.name + dump_json(work.arguments);
  std::optional<CallResult> result;
  while (!result) {
    std::unique_lock lock(jobs.mutex);
    const bool is_new = !jobs.ids.contains(key);
    id_ = is_new ? random_id() : jobs.ids[key];
    if (is_new) {
      // No file counts as this job's artifact, as it does not know the secrets to mask in one.
      if (auto made = create_job({{"op", work.name}, {"writes", false}}); !made) return fail(made.error());
      jobs.ids[key] = id_;
    }
    lock.unlock();
    result = is_new ? run(work) : join(work);
    lock.lock();
    const bool goes_on = answered_ || (result && result->outcome == Outcome::running);
    if (!goes_on && jobs.ids.contains(key) && jobs.ids[key] == id_) jobs.ids.erase(key);
  }
  return std::move(*result);
}

void Promotion::finish(const CallResult& result) {
  if (!owner_) return;
  std::ignore = owner_->mark_ended(result);
  owner_.reset();
  remove_old_jobs(context_);
}

Result<void> Promotion::create_job(Json asked) {
  asked["time"] = format_time(start_);
  asked.update(terms_.labels);
  auto owner = JobOwner::create(context_, id_, asked);
  if (!owner) return fail(owner.error());
  auto started = owner->mark_started(start_);
  if (started) {
    owner_.emplace(std::move(*owner));
  } else {
    remove_tree(job_file(context_, id_, ""));
  }
  return started;
}

void Promotion::answer() {
  const auto job = read_job(context_, id_);
  if (!job || stop_.stop_requested()) return;
  answered_ = true;
  caller_link_.reset();
  terms_.answer(*job);
}

CallResult Promotion::run(const LongWork& work) {
  auto ending = std::async(std::launch::async, work.run, stop());
  while (ending.wait_for(std::chrono::milliseconds(25)) != std::future_status::ready) {
    if (owner_ && owner_->cancel_requested()) stop_.request_stop();
    if (!answered_ && Clock::now() >= deadline_) answer();
  }
  // Calls that joined a run whose own caller gave up find no job, and start their own.
  if (!answered_ && terms_.caller.stop_requested()) {
    remove_tree(job_file(context_, id_, ""));
    owner_.reset();
  }
  CallResult result = ending.get();
  finish(result);
  return result;
}

// Nothing where the work has to be run anew.
std::optional<CallResult> Promotion::join(const LongWork& work) {
  const auto before = read_job(context_, id_);
  if (!before || (before->is_over() && !is_worth_taking(*before))) return std::nullopt;
  const auto jobs =
      await_jobs(context_, {id_}, std::chrono::ceil<Duration>(deadline_ - Clock::now()), stop());
  if (!jobs || jobs->front().state == JobState::lost) return std::nullopt;
  const Job& job = jobs->front();
  if (!job.is_over()) {
    answer();
    return job_status(job);
  }
  CallResult result = work.refresh(job.own_result());
  if (before->is_over() && result.outcome == Outcome::stale) return std::nullopt;
  return result;
}

}  // namespace opkit
