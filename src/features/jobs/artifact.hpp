#pragma once

#include <string>

#include "call/settings.hpp"
#include "features/jobs/job.hpp"

namespace opkit {

/// A file that the job left, at `path` from the folder that the caller is in. The job's state decides
/// first, and only one that ended well has its file looked at. The content goes to `options.on_output`,
/// or bounded into the result.
CallResult job_artifact(const Context& context, const Job& job, const std::string& path,
                        const CallSettings& options);

}  // namespace opkit
