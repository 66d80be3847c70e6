#include <algorithm>
#include <utility>

#include "call/fitting.hpp"
#include "core/base/json.hpp"
#include "features/builtins/table.hpp"
#include "features/evidence/evidence.hpp"
#include "features/jobs/answers.hpp"
#include "features/jobs/promotion.hpp"

namespace opkit {
namespace {

bool has_gates(const Catalog& catalog) { return std::ranges::any_of(catalog.ops, &Op::check); }

// Which ops a gate needs is not known from one op, so this takes in all that could be needed.
bool may_run_in_a_check(const Op& op) {
  return op.grants.effect != Effect::destructive && std::ranges::none_of(op.arguments, &Argument::required);
}

CallResult print_report(const BuiltinCall& call, Result<CheckReport> report) {
  if (!report) return CallResult::from(report.error());
  if (call.settings.on_output && !traits(report->result.outcome).refusal)
    call.settings.on_output(Stream::out, printable(report->text));
  return std::move(report->result);
}

void shorten_gate(const BuiltinCall& call, Json& gate, std::size_t budget) {
  if (gate.contains("data") ||
      text_member(gate, "stdout").size() + text_member(gate, "stderr").size() <= budget)
    return;
  auto shown = shorten_saved_output(call.context(), text_member(gate, "id"), Outcome::failed, budget);
  if (!shown) return;
  gate["stdout"] = shown->stdout_text;
  gate["stderr"] = shown->stderr_text;
  if (std::exchange(gate["truncated"], true) == true) return;
  shown->hint = text_member(gate, "hint");
  add_hint(*shown, {.id = text_member(gate, "id")}, call.settings.wording);
  gate["hint"] = shown->hint;
}

// The gates that failed share one result.
CallResult fit_gates(const BuiltinCall& call, CallResult result) {
  if (!result.data) return result;
  fit_to_host(call.settings, result, default_max_output, [&](std::size_t budget) {
    for (const char* key : {"gates", "gates_before", "gates_in_checkout"}) {
      if (!result.data->contains(key)) continue;
      for (Json& gate : (*result.data)[key]) shorten_gate(call, gate, budget);
    }
  });
  return result;
}

Result<CallResult> run_gates(const BuiltinCall& call) {
  const CheckRequest request{call.list("gates"), call.text("against"), call.list("keep"), call.progress};
  const auto run = [&](const std::stop_token& stop) {
    CallSettings settings{.mode = call.is_set("dry_run") ? CallMode::dry_run : CallMode::run,
                          .surface = call.settings.surface,
                          .stop = stop,
                          .save_output = call.settings.fullness != nullptr,
                          .masked = call.settings.masked,
                          .wording = call.settings.wording};
    // Gates run side by side, so none can ask for approval.
    if (call.is_set("yes")) settings.approve = [](const CallPlan& /*plan*/) { return true; };
    return fit_gates(call, print_report(call, check(call.toolbox, request, settings)));
  };
  if (call.promotion == nullptr) return run(call.settings.stop);
  return call.promotion->run_or_join({.name = "_check",
                                      .arguments = call.arguments,
                                      .run = run,
                                      .refresh = std::bind_front(as_of_now, call.toolbox)});
}

Result<CallResult> read_evidence(const BuiltinCall& call) {
  const bool markdown = call.is_set("markdown");
  if (markdown && !call.settings.on_output)
    return fail(Outcome::invalid, "--markdown goes with neither --json nor --brief", "give one of them");
  auto report = evidence(call.toolbox, call.text("rev"), call.settings.stop);
  if (!report || !markdown) return print_report(call, std::move(report));
  // The note is wanted whatever the outcome: it says what was not run.
  call.settings.on_output(Stream::out, evidence_markdown(report->result.data.value_or(Json())));
  return std::move(report->result);
}

}  // namespace

Builtin check_builtin() {
  const Argument gates{
      .name = "gates", .description = "Only these gates, and what they need", .optional = true, .list = true};
  const Argument keep{.name = "keep",
                      .description = "Carry this file or folder, such as a new test, over to that revision",
                      .optional = true,
                      .list = true};
  return {
      .description = "Run the gates (tests, linters) and store evidence about the tree's content",
      .details =
          "Runs the ops marked 'check = true' side by side, and stores evidence about the tree's content.\n"
          "Exits with 0, or the outcome of the first gate in declared order that did not pass.",
      .parameters = {{.argument = gates, .value = "OP", .positional = true},
                     text_option("against", "REV",
                                 "Pass only if a gate fails at this revision and all pass now"),
                     for_owner({keep, "PATH"}),
                     for_owner(switch_option("dry_run", "Show each gate's command and run nothing")),
                     for_owner(switch_option("yes", "Approve a destructive op"))},
      .examples = {"opkit check", "opkit check test --against main --keep tests"},
      .run = run_gates,
      .is_listed = has_gates,
      .may_run = may_run_in_a_check};
}

Builtin evidence_builtin() {
  return {
      .description =
          "Whether every gate has passed on the tree as it is now; ask before claiming that tests pass",
      .details =
          "Runs no gate. Exits with 0 where every gate has passed on this very content, else with the first\n"
          "other gate's outcome: its own, stale (12) or not_found (3) for one that never ran.",
      .parameters = {text_option("rev", "REV", "A commit, in place of the working tree"),
                     for_owner(switch_option("markdown", "Write a note for a pull request"))},
      .examples = {"opkit evidence", "opkit evidence --rev HEAD --markdown"},
      .run = read_evidence,
      .is_listed = has_gates};
}

}  // namespace opkit
