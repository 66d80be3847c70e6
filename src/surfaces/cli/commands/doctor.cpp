#include "features/doctor/doctor.hpp"

#include <algorithm>
#include <array>

#include "call/result.hpp"
#include "call/toolbox.hpp"
#include "core/base/columns.hpp"
#include "core/base/paths.hpp"
#include "sandbox/os/this_program.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/commands/doctor_routes.hpp"
#include "surfaces/cli/console.hpp"

namespace opkit::cli {
namespace {

struct StatusWords {
  doctor::Status status;
  const char* name;
  const char* heading;
};

constexpr auto status_words = std::to_array<StatusWords>({
    {doctor::Status::holds, "holds", "Holds. A command cannot"},
    {doctor::Status::works, "works", "Works. A command can"},
    {doctor::Status::refused, "refused", "Refused here. A command cannot"},
    {doctor::Status::open, "open", "Open here. A command can still"},
    {doctor::Status::untested, "untested", "Not tested. It is unknown whether a command can"},
    {doctor::Status::broken, "broken", "BROKEN. The sandbox failed when a command tried to"},
});

constexpr const char* without_broker = R"(
No broker: something around opkit has taken the one seccomp listener that a process may have.
So there is no undo, results list no changes and no refused writes, and git's folder is read-only.
A commit then needs write grants of .git, .git/hooks and .git/config.
Fix: run opkit outside that sandbox; on WSL2, turn off mirrored networking
)";

Report diagnosis_report(const doctor::Diagnosis& diagnosis) {
  Json data = {{"level", name_of(diagnosis.level)},
               {"landlock_abi", diagnosis.landlock_abi},
               {"broker", diagnosis.has_broker},
               {"checks", Json::array()}};
  std::string text =
      fmt::format("Sandbox: {} (Landlock ABI {})\n", name_of(diagnosis.level), diagnosis.landlock_abi);
  for (const auto& words : status_words) {
    Rows rows;
    for (const auto& finding : diagnosis.findings) {
      if (finding.status != words.status) continue;
      Json check = {{"name", finding.name}, {"status", words.name}, {"attempt", finding.attempt}};
      if (!finding.detail.empty()) check["detail"] = finding.detail;
      data["checks"].push_back(std::move(check));
      rows.push_back({finding.attempt + (finding.detail.empty() ? "" : ": " + finding.detail)});
    }
    text += section(words.heading, std::move(rows));
  }
  if (diagnosis.level != SandboxLevel::none && !diagnosis.has_broker) text += without_broker;
  if (diagnosis.level != SandboxLevel::full) {
    data["reason"] = diagnosis.reason;
    data["fix"] = diagnosis.fix.advice;
    data["fixable"] = !diagnosis.fix.steps.empty();
    text += fmt::format("\nWhy not full: {}\nFix: {}\n", diagnosis.reason, diagnosis.fix.advice);
    if (!diagnosis.fix.steps.empty()) text += "`opkit doctor --fix` does that.\n";
  }
  return Report::of(std::move(data), std::move(text));
}

// A new profile applies only to programs that start later, so this process cannot try the result.
Result<Report> fix_machine(const doctor::Diagnosis& diagnosis, const CommandLine& line) {
  const SetupFix& fix = diagnosis.fix;
  if (diagnosis.level == SandboxLevel::full)
    return Report::of({{"written", Json::array()}},
                      "The sandbox is full already, so there is nothing to fix.\n");
  if (fix.steps.empty())
    return fail(Outcome::unavailable, "opkit cannot fix this: " + diagnosis.reason, fix.advice);
  const bool asks = !line.has("--yes") && can_ask();
  if (asks || !line.has("--json")) say(fix.advice + '\n');
  if (!line.has("--yes") && !(asks && confirm("Do that, as root?"))) {
    return fail(Outcome::denied, "nothing was changed",
                asks ? "" : "the user can answer `opkit doctor --fix` at a terminal, or accept with --yes");
  }
  Strings written;
  for (const auto& step : fix.steps) {
    if (auto taken = take_step(step); !taken) return fail(taken.error());
    written.push_back(step.file);
  }
  return Report::of(
      {{"written", written}},
      fmt::format("Saved and loaded {}.\n`opkit doctor` now shows the level. A shared sandbox that "
                  "still runs gets it after `opkit sandbox stop`.\n",
                  join(written, " and ")));
}

Result<Report> run_doctor(Invocation& invocation) {
  const bool fixes = invocation.line.has("--fix");
  if (invocation.line.has("--yes") && !fixes) return fail(Outcome::invalid, "--yes needs --fix");
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  const auto program = this_program_path();
  if (!program) return fail(program.error());
  const auto diagnosis =
      doctor::diagnose(context_of(*toolbox), *program,
                       fixes ? doctor::Depth::level : doctor::Depth::protections, stop_on_signals());
  if (!diagnosis) return fail(diagnosis.error());
  if (fixes) return fix_machine(*diagnosis, invocation.line);
  Report report = diagnosis_report(*diagnosis);
  if (auto added = report_routes(context_of(*toolbox), report); !added) return fail(added.error());
  if (diagnosis->level == SandboxLevel::none) {
    report.result.outcome = Outcome::unavailable;
    report.result.message = diagnosis->reason;
    report.result.hint = diagnosis->fix.advice;
  } else if (std::ranges::count(diagnosis->findings, doctor::Status::broken, &doctor::Finding::status) > 0) {
    report.result.outcome = Outcome::failed;
    report.result.message = "a protection that this level promises does not hold";
    report.result.hint = "please report this output";
  }
  return report;
}

}  // namespace

Command doctor_command() {
  return {.details = "Tries each protection on throwaway files and listeners, with and without the sandbox.",
          .flags = {{"--fix", "", "Show the step that gives the full sandbox, ask, and take it as root"},
                    {"--yes", "", "With --fix: do not ask"}},
          .examples = {"opkit doctor", "opkit doctor --json", "opkit doctor --fix"},
          .handler = run_doctor};
}

}  // namespace opkit::cli
