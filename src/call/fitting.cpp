#include "call/fitting.hpp"

#include <algorithm>

namespace opkit {

void fit_to_host(const CallSettings& settings, const CallResult& result, std::size_t max_output,
                 const std::function<void(std::size_t budget)>& refill) {
  // If this much does not fit, the output is not the cause.
  constexpr std::size_t least_budget = 1024;
  // The other parts of a result do not shrink, so each step aims a little lower.
  constexpr double aim = 0.96;
  if (settings.fullness == nullptr) return;
  for (std::size_t budget = max_output; budget > least_budget;) {
    const double fullness = settings.fullness(result, max_output);
    if (fullness <= 1) return;
    budget = std::max(least_budget, static_cast<std::size_t>(static_cast<double>(budget) * aim / fullness));
    refill(budget);
  }
}

}  // namespace opkit
