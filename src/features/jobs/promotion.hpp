#pragma once

#include <optional>
#include <string>

#include "call/capture.hpp"
#include "features/jobs/owner.hpp"

namespace opkit {

/// Lets a call that is under way become a job with the call's id, owned by this process.
class Promotion {
 public:
  explicit Promotion(const Site& site) : site_(site) {}

  /// Just before the program starts, so that all that it writes counts as the job's.
  void prepare(const Clearance& clearance, const std::string& id);

  /// After `prepare`. On failure there is no job, and the call goes on as it was.
  Result<Job> promote(Capture& capture);

  [[nodiscard]] bool cancel_requested() const { return owner_ && owner_->cancel_requested(); }

  /// Stores the result, if there is a job.
  void finish(const CallResult& result);

 private:
  const Site& site_;
  WallTime start_ = std::chrono::system_clock::now();
  std::string id_;
  std::optional<Clearance> clearance_;
  std::optional<JobOwner> owner_;
};

}  // namespace opkit
