#include "features/jobs/slurm_terms.hpp"

#include <algorithm>
#include <array>

namespace opkit {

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
  return options;
}

std::string sbatch_file_name(std::string_view path) {
  std::string name;
  for (const char c : path) {
    if (c == '%' || c == '\\') name += '\\';
    name += c;
  }
  return name;
}

Outcome sbatch_refusal(std::string_view complaint) {
  constexpr auto about_the_request = std::to_array<std::string_view>(
      {"invalid partition", "invalid account", "invalid qos", "can not be satisfied", "requested time limit",
       "requested node configuration", "more processors requested"});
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
