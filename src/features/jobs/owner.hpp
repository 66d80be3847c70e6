#pragma once

#include <string>

#include "call/pipeline.hpp"
#include "core/base/files.hpp"
#include "features/jobs/job.hpp"

namespace opkit {

/// With the version and the time that each of a job's files starts with.
Json stamped(const Json& content);

/// What `job.json` says of a call. Secrets are named, and masked in its argv.
Json describe_job(const Context& context, const AuthorisedCall& authorised);

/// Held by the process that runs a job. While this, or a copy of its descriptors, exists, the job is not
/// lost.
class JobOwner {
 public:
  /// From here on the job exists, queued.
  static Result<JobOwner> create(const Context& context, const std::string& id, const Json& asked);
  /// In the process that has inherited the descriptors.
  JobOwner(const Context& context, std::string id, Fd lock, Fd events);

  /// Files that change from now on are the job's.
  Result<void> mark_started();
  /// For a call that has run since then.
  Result<void> mark_started(WallTime since);
  Result<void> mark_ended(const CallResult& result);

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] int lock_fd() const { return lock_.get(); }
  /// Readable once someone has asked for cancellation.
  [[nodiscard]] int events_fd() const { return events_.get(); }
  [[nodiscard]] bool cancel_requested() const;

 private:
  [[nodiscard]] Result<void> publish(std::string_view name, const Json& content) const;
  [[nodiscard]] std::int64_t file_time_boundary() const;

  const Context& context_;
  std::string id_;
  Fd events_;  // Closed after the lock, so that those whom it wakes find the lock free.
  Fd lock_;
};

}  // namespace opkit
