#pragma once

#include <stop_token>

#include "features/jobs/job.hpp"
#include "opkit/toolbox.hpp"

// What the page asks about the workspace. None of these runs an op.
namespace opkit::web {

struct Question {
  const Toolbox& toolbox;
  const Json& given;  ///< The request's body.
  std::stop_token stop;
};

/// The workspace, and a line about each op.
Result<Json> list_ops(const Question& question);
/// For `op`: its grants and the fields of its form.
Result<Json> describe_op(const Question& question);
/// For `op` and `arguments`: the same call as a command line, and what is wrong with each argument.
Result<Json> review_form(const Question& question);

Result<Json> list_recent_jobs(const Question& question);
Result<Json> describe_recent_job(const Question& question);

/// `call_progress` of the job `id`, after a short wait for its end.
Result<Json> await_call(const Question& question);
/// The result of a call that has become a job, as its op gave it. Until then, a status with `job`.
Json call_progress(const Job& job);

}  // namespace opkit::web
