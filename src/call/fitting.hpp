#pragma once

#include <cstddef>
#include <functional>

#include "call/settings.hpp"

namespace opkit {

/// Calls `refill` with ever smaller budgets, until the caller's host would show `result` whole. `refill` must
/// change `result`, which was made with the budget `max_output`.
void fit_to_host(const CallSettings& settings, const CallResult& result, std::size_t max_output,
                 const std::function<void(std::size_t budget)>& refill);

}  // namespace opkit
