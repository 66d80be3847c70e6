#include <algorithm>
#include <array>

#include "core/base/scanning.hpp"
#include "core/op/names.hpp"
#include "features/jobs/slurm.hpp"

namespace opkit {
namespace {

// With one of these, the job would run twice or elsewhere, or opkit would lose sight of it.
bool is_opkits_choice(std::string_view variable) {
  return is_one_of(variable,
                   {"SBATCH_ARRAY_INX", "SBATCH_CONTAINER", "SBATCH_DEBUG", "SBATCH_ERROR", "SBATCH_EXPORT",
                    "SBATCH_GET_USER_ENV", "SBATCH_INPUT", "SBATCH_JOB_NAME", "SBATCH_OPEN_MODE",
                    "SBATCH_OUTPUT", "SBATCH_REQUEUE", "SBATCH_SIGNAL", "SBATCH_WAIT"});
}

}  // namespace

SbatchVariables sbatch_variables(const Context& context) {
  SbatchVariables sorted;
  for (const auto& [name, value] : context.environment) {
    if (value.empty() || !(name.starts_with("SBATCH_") || is_one_of(name, {"SLURM_CLUSTERS", "SLURM_HINT"})))
      continue;
    if (is_opkits_choice(name) || (name != "SBATCH_WCKEY" && looks_like_credential(name))) {
      sorted.withheld.push_back(name);
    } else {
      sorted.passed[name] = value;
    }
  }
  return sorted;
}

std::string slurm_remedy(std::string_view reason) {
  const auto cancel_and = [](std::string_view then) { return fmt::format("cancel it, and {}", then); };
  const bool over_own_limit =
      contains(reason, "Max") && (contains(reason, "PerJob") || contains(reason, "PerNode"));
  if (reason == "PartitionTimeLimit" || (over_own_limit && contains(reason, "Wall")))
    return cancel_and("ask for less with --time, or for another --partition");
  if (over_own_limit || reason.starts_with("QOSMin") ||
      is_one_of(reason, {"PartitionConfig", "PartitionNodeLimit", "BadConstraints", "MaxMemPerLimit"}))
    return cancel_and(
        "ask for a --time and resources that the partition and your account allow; see `sinfo -l`");
  if (is_one_of(reason, {"InvalidAccount", "InvalidQOS", "AccountNotAllowed", "QOSNotAllowed"}))
    return cancel_and("set SBATCH_ACCOUNT or SBATCH_QOS to one that you may use");
  if (is_one_of(reason, {"PartitionDown", "PartitionInactive"}))
    return "wait for the partition to open, or " + cancel_and("name another with --partition");
  if (is_one_of(reason, {"JobHeldUser", "JobHeldAdmin"})) return "it waits for `scontrol release`";
  return {};
}

Strings sbatch_options(const SlurmRequest& request) {
  Strings options;
  if (request.cpus) options.push_back(fmt::format("--cpus-per-task={}", *request.cpus));
  if (request.memory)
    options.push_back(
        fmt::format("--mem={}M", ((std::max<std::uint64_t>(*request.memory, 1) - 1) / mib) + 1));
  if (request.time)
    options.push_back(
        fmt::format("--time={}", std::chrono::ceil<std::chrono::minutes>(*request.time).count()));
  if (request.partition) options.push_back("--partition=" + *request.partition);
  if (request.gpus) options.push_back("--gpus=" + *request.gpus);
  if (request.constraint) options.push_back("--constraint=" + *request.constraint);
  return options;
}

Outcome sbatch_refusal(std::string_view complaint) {
  constexpr auto about_the_request = std::to_array<std::string_view>(
      {"invalid partition", "invalid account", "invalid qos", "can not be satisfied", "requested time limit",
       "requested node configuration", "more processors requested", "invalid generic resource",
       "invalid feature", "invalid trackable resource", "mutually exclusive"});
  const std::string text = lower_case(complaint);
  return std::ranges::any_of(about_the_request, [&](auto words) { return contains(text, words); })
             ? Outcome::invalid
             : Outcome::unavailable;
}

std::optional<Error> slurm_ending(std::string_view state) {
  if (state == "CANCELLED") return Error{Outcome::cancelled, "it was cancelled in Slurm", ""};
  if (state == "TIMEOUT")
    return Error{Outcome::timeout, "Slurm stopped it at its time limit", "ask for more with --time"};
  if (state == "DEADLINE") return Error{Outcome::timeout, "Slurm could not run it by its deadline", ""};
  if (state == "OUT_OF_MEMORY")
    return Error{Outcome::killed, "Slurm killed it at its memory limit", "ask for more with --memory"};
  if (state == "PREEMPTED") return Error{Outcome::killed, "Slurm preempted it", "start it again"};
  if (state == "NODE_FAIL" || state == "BOOT_FAIL")
    return Error{Outcome::lost, "its node failed", "start it again"};
  if (state == "COMPLETED" || state == "FAILED")
    return Error{Outcome::lost, fmt::format("it ended in Slurm as {} and stored no result", state), ""};
  if (state.empty()) return Error{Outcome::lost, "Slurm no longer knows it, and it stored no result", ""};
  return std::nullopt;
}

std::optional<Error> slurm_stop_notice(std::string_view log) {
  const auto start = log.find(" CANCELLED AT ");
  if (start == std::string_view::npos) return std::nullopt;
  const std::string notice = lower_case(log.substr(start));
  if (contains(notice, "due to time limit")) return slurm_ending("TIMEOUT");
  if (contains(notice, "due to preemption")) return slurm_ending("PREEMPTED");
  if (contains(notice, "due to node failure")) return slurm_ending("NODE_FAIL");
  return slurm_ending("CANCELLED");
}

}  // namespace opkit
