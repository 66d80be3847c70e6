#include "call/gate_run.hpp"

#include <sys/utsname.h>

#include "call/ledger/git.hpp"
#include "call/ledger/working_tree.hpp"
#include "call/record.hpp"
#include "core/base/json.hpp"

namespace opkit {
namespace {

std::string this_machine() {
  utsname names{};
  uname(&names);
  return fmt::format("{} ({} {}, {})", &names.nodename[0], &names.sysname[0], &names.release[0],
                     &names.machine[0]);
}

}  // namespace

Json gate_facts(const Context& context, const Plan* plan, const CallResult& result) {
  Json facts{{"time", format_time(std::chrono::system_clock::now())},
             {"argv", argv_for_record(context, plan != nullptr ? plan->argv : Strings(), {})},
             {"machine", this_machine()}};
  const Json json = result.to_json();
  for (const char* key : {"id", "duration_ms", "exit_code", "sandbox", "message", "notes"}) {
    if (json.contains(key)) facts[key] = json[key];
  }
  return facts;
}

Result<GateOutsideCheck> GateOutsideCheck::begin(const Context& context, const Plan& plan,
                                                 const CallSettings& options) {
  GateOutsideCheck gate(context, plan);
  if (!plan.op->check || plan.in_check || options.mode != CallMode::run || !context.keeps_records ||
      context.state.empty())
    return gate;
  const auto usual = make_plan(context, {plan.op});
  gate.applies_ = usual && same_json(usual->arguments, plan.arguments);
  gate.has_checks_limits_ = plan.op->timeout == plan.timeout && !options.idle_timeout;
  // With no pass to end, the tree is read only after a failure.
  if (!gate.applies_ || !may_have_runs(context, plan.op->name)) return gate;
  gate.run_ = gate.run_on_this_content();
  return OpenRun::begin(context, plan.op->name, *gate.run_).map([&](OpenRun open) {
    gate.open_ = std::move(open);
    return std::move(gate);
  });
}

GateRun GateOutsideCheck::run_on_this_content() const {
  const auto& own = plan_->resolved_grants.repository;
  // Another op's grant may give a check a repository that this one cannot see.
  if (own && own->git_dir.empty()) return {};
  const auto repository = repository_for_evidence(*context_, own);
  const auto tree =
      repository.and_then([&](const Repository& found) { return working_tree(*context_, found, {}); });
  if (!tree) return {};
  return {.tree = tree_digest(*tree), .binding = bind_gate(*context_, *repository, *tree, *plan_->op)};
}

void GateOutsideCheck::end(CallResult& result) {
  // A check might have given it more time.
  if (!applies_ || !is_gate_failure(result.outcome) ||
      (result.outcome == Outcome::timeout && !has_checks_limits_)) {
    open_.close();
    return;
  }
  GateRun run = run_ ? *run_ : run_on_this_content();
  run.end_with(result.outcome, gate_facts(*context_, plan_, result));
  open_.note(run);
  std::vector<std::pair<std::string, GateRun>> runs{{plan_->op->name, std::move(run)}};
  if (const auto stored = store_gate_runs(*context_, {}, runs)) {
    open_.close();
  } else {
    result.notes.push_back("this failure was not stored as evidence: " + stored.error().message);
  }
}

}  // namespace opkit
