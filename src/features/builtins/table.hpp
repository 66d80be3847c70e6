#pragma once

#include <array>

#include "features/builtins/builtin.hpp"

namespace opkit {

Builtin allow_builtin();
Builtin output_builtin();
Builtin log_builtin();
Builtin diff_builtin();
Builtin undo_builtin();
Builtin check_builtin();
Builtin evidence_builtin();
Builtin job_start_builtin();
/// Its handler. `admit`, if set, may refuse the op.
Result<CallResult> start_op_as_job(const BuiltinCall& call, Result<void> (*admit)(const Op&));
Builtin job_status_builtin();
Builtin job_wait_builtin();
Builtin job_result_builtin();
Builtin job_logs_builtin();
Builtin job_cancel_builtin();
Builtin job_list_builtin();
Builtin sandbox_status_builtin();
Builtin sandbox_stop_builtin();
Builtin sandbox_reset_builtin();

inline constexpr auto builtin_rows = std::to_array<BuiltinRow>({
    {"allow", "Keep grants for every `exec`, and show what was refused", Audience::owner, allow_builtin},
    {"output", "Page or search the whole output of a shortened result", Audience::all_models, output_builtin},
    {"log", "Show past calls", Audience::agents, log_builtin},
    {"diff", "Show what a call changed in files", Audience::agents, diff_builtin},
    {"undo", "Take back what a call changed in files", Audience::agents, undo_builtin},
    {"check", "Run the gates and store the evidence", Audience::agents, check_builtin},
    {"evidence", "Say what is proven about the tree as it is now", Audience::agents, evidence_builtin},
    {"job start", "Start an op in the background; gives a job id", Audience::agents, job_start_builtin},
    {"job status", "Say how a job stands", Audience::agents, job_status_builtin},
    {"job wait", "Wait for jobs to end", Audience::owner, job_wait_builtin},
    {"job result", "Give a job's output, or a file that it left", Audience::agents, job_result_builtin},
    {"job logs", "Show a job's output so far", Audience::agents, job_logs_builtin},
    {"job cancel", "Stop a job", Audience::agents, job_cancel_builtin},
    {"job list", "List the jobs of this workspace", Audience::agents, job_list_builtin},
    {"sandbox status", "Show the shared sandbox's processes, ports and size", Audience::owner,
     sandbox_status_builtin},
    {"sandbox stop", "End the shared sandbox's processes", Audience::owner, sandbox_stop_builtin},
    {"sandbox reset", "End them, and empty its /tmp and home", Audience::owner, sandbox_reset_builtin},
});

}  // namespace opkit
