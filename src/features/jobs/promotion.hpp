#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "call/observer.hpp"
#include "features/jobs/owner.hpp"

namespace opkit {

/// The jobs that a repeated call joins, by that call's name and arguments.
struct JoinableJobs {
  std::mutex mutex;
  std::map<std::string, std::string> ids;
};

/// Work other than one op's program, such as a check.
struct LongWork {
  std::string name;
  Json arguments;
  std::function<CallResult(const std::stop_token&)> run;
  /// Brings an earlier run's result up to date. `stale` says that it no longer holds.
  std::function<CallResult(CallResult)> refresh;
};

/// One call in a server. If it outlasts its caller's patience, the caller gets a job's id in place of the
/// result, and the call goes on as that job, owned by this process. Use it from the call's own thread.
class Promotion final : public CallObserver {
 public:
  struct Terms {
    Clock::time_point asked_at = Clock::now();
    Duration patience{};
    std::stop_token caller;   ///< Cancels the call until the caller has been answered.
    std::stop_token closing;  ///< Cancels it at any time.
    std::function<void(const Job&)> answer;
    Json labels = Json::object();  ///< Further members of `job.json`.
    JoinableJobs* joinable = nullptr;
  };

  Promotion(const Context& context, Terms terms);

  [[nodiscard]] std::stop_token stop() const { return stop_.get_token(); }
  /// Whether the caller has been given a job, and so expects no result.
  [[nodiscard]] bool has_answered() const { return answered_; }

  void starting(const AuthorisedCall& authorised, const std::string& id) override;
  void running(Capture& capture) override;
  /// Runs `work` as a job, or joins the job of an equal call whose result nobody has taken yet.
  Result<CallResult> run_or_join(const LongWork& work);
  /// Stores the result, if there is a job.
  void finish(const CallResult& result);

 private:
  using StopLink = std::stop_callback<std::function<void()>>;

  Result<void> create_job(Json asked);
  void answer();
  CallResult run(const LongWork& work);
  std::optional<CallResult> join(const LongWork& work);

  const Context& context_;
  Terms terms_;
  std::stop_source stop_;
  std::optional<StopLink> caller_link_;
  StopLink closing_link_;
  WallTime start_ = std::chrono::system_clock::now();
  Clock::time_point deadline_;
  std::string id_;
  std::optional<AuthorisedCall> authorised_;
  std::optional<JobOwner> owner_;
  bool answered_ = false;
};

}  // namespace opkit
