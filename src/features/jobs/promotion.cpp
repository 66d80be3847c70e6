#include "features/jobs/promotion.hpp"

#include "sandbox/os/file_clock.hpp"

namespace opkit {

void Promotion::prepare(const Clearance& clearance, const std::string& id) {
  id_ = id;
  clearance_ = clearance;
  const Grants& grants = clearance.plan.op->grants;
  // What changed while a person was deciding is not the job's.
  if (grants.effect == Effect::destructive) start_ = std::chrono::system_clock::now();
  if (grants.effect != Effect::read || !grants.sandbox) await_file_clock(start_);
}

Result<Job> Promotion::promote(Capture& capture) {
  Json asked = describe_job(site_, *clearance_);
  asked["time"] = format_time(start_);
  capture.save_output();
  auto owner = JobOwner::create(site_, id_, asked);
  if (!owner) return fail(owner.error());
  auto job = owner->mark_started(start_).and_then([&] { return read_job(site_, id_); });
  if (job) {
    owner_.emplace(std::move(*owner));
  } else {
    remove_tree(job_file(site_, id_, ""));
  }
  return job;
}

void Promotion::finish(const CallResult& result) {
  if (!owner_) return;
  std::ignore = owner_->mark_ended(result);
  owner_.reset();
  remove_old_jobs(site_);
}

}  // namespace opkit
