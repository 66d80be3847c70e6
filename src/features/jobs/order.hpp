#pragma once

#include <optional>
#include <string>

#include "call/pipeline.hpp"
#include "call/settings.hpp"

namespace opkit {

/// What a job is to do, as it is handed to its supervisor.
struct JobOrder {
  std::string op;  ///< With `arguments`, or else `command`.
  Json arguments;
  std::optional<AdHocCommand> command;
  std::optional<Duration> idle_timeout;
  std::optional<Duration> default_timeout;  ///< For an op that sets none; else an hour.
  std::string surface;
  std::string plan_digest;  ///< Of the plan that was authorised. The supervisor runs no other.
  Result<void> (*admit)(const Op&) = nullptr;  ///< May refuse the op. Only the starter asks it.
};

Json order_json(const JobOrder& order);
Result<JobOrder> parse_order(std::string_view text);

/// Takes an order through the first half of the pipeline.
tl::expected<AuthorisedCall, CallResult> authorise_order(const Toolbox& toolbox, const JobOrder& order,
                                                         const CallSettings& options);

/// Covers the op's definition too.
std::string plan_digest(const Context& context, const Plan& plan);

}  // namespace opkit
