#include <unistd.h>

#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "features/jobs/slurm.hpp"
#include "features/jobs/supervise.hpp"

namespace opkit {

Result<void> run_slurm_job(const Toolbox& toolbox, const std::string& id, const std::stop_token& stop) {
  const Context& context = context_of(toolbox);
  if (!is_id(id)) return fail(Outcome::invalid, in_quotes(id) + " is not a job id");
  const std::string path = job_file(context, id, "order.json");
  const auto order = read_file(path, 256 * mib).and_then(parse_order);
  if (!order) return fail(order.error());
  // Only one can remove it, so a job runs once at most, and never after it was declared over.
  if (unlink(path.c_str()) != 0)
    return fail(Outcome::unavailable, "cannot take the order: " + error_text(errno));

  JobOwner owner(context, id, Fd(), Fd());
  const auto authorised = authorise_again(toolbox, *order);
  if (!authorised) {
    end_without_running(context, owner, *order, authorised.error(), nullptr);
    return {};
  }
  // Slurm signals the command too, which may then end in any way, even with 0, before opkit has stopped it.
  run_job(context, owner, *order, *authorised, stop, [&](CallResult& result) {
    const auto notice = slurm_stop_notice(read_file(job_file(context, id, "slurm.log"), mib).value_or(""));
    if (!notice) return;
    result.outcome = notice->outcome;
    result.message = notice->message;
    result.hint = notice->hint;
  });
  return {};
}

}  // namespace opkit
