#include "surfaces/cli/commands/doctor_routes.hpp"

#include "features/install/shell_install.hpp"

namespace opkit::cli {
namespace {

std::string route_text(const install::RouteState& state) {
  std::string verdict = "is set up, but no command has arrived yet";
  if (state.last_arrival)
    verdict = "is in force; the last command arrived at " + format_time(*state.last_arrival);
  if (!state.faults.empty()) verdict = "is BROKEN";
  std::string text = fmt::format("\nThe shell of {} {}.\n", state.host->title, verdict);
  for (const auto& fault : state.faults) text += fmt::format("  Fault: {}\n", fault);
  for (const auto& step : state.obstacles) text += fmt::format("  Needed: {}\n", step);
  for (const auto& open : state.unconfined) text += fmt::format("  Unconfined: {}\n", open);
  return text;
}

}  // namespace

Result<void> report_routes(const Context& context, Report& report) {
  const auto states = install::route_states(context);
  if (!states) return fail(states.error());
  Json shells = Json::array();
  for (const auto& state : *states) {
    shells.push_back({{"host", state.host->name},
                      {"faults", state.faults},
                      {"steps", state.obstacles},
                      {"last_arrival", state.last_arrival ? Json(format_time(*state.last_arrival)) : Json()},
                      {"unconfined", state.unconfined}});
    report.text += route_text(state);
    if (state.faults.empty()) continue;
    report.result.outcome = Outcome::failed;
    report.result.message = fmt::format("the commands of {} do not reach opkit", state.host->title);
    report.result.hint = fmt::format("run `opkit install {} --shell` again", state.host->name);
  }
  if (report.result.data) (*report.result.data)["shells"] = std::move(shells);
  return {};
}

}  // namespace opkit::cli
