#include "features/audit/audit.hpp"

#include <algorithm>
#include <array>

#include "call/toolbox.hpp"
#include "core/base/paths.hpp"
#include "core/op/names.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"

namespace opkit::cli {
namespace {

constexpr auto audit_status_names = std::to_array<const char*>({"pass", "fail", "untested"});

Report audit_report(const audit::Findings& findings) {
  const auto& verdicts = findings.verdicts;
  Json checks = Json::array();
  std::string text;
  Strings failed;
  for (const auto& verdict : verdicts) {
    const char* status = audit_status_names.at(static_cast<std::size_t>(verdict.status));
    checks.push_back({{"check", verdict.check},
                      {"verdict", status},
                      {"argv", verdict.argv},
                      {"seen", verdict.seen},
                      {"fix", verdict.fix}});
    text += fmt::format("{:<9} {:<13} {}", status, verdict.check, verdict.seen);
    if (verdict.status == audit::Status::fail) {
      failed.push_back(verdict.check);
      text += fmt::format("\n{:<24}ran: {}\n{:<24}fix: {}", "", shell_words(verdict.argv), "", verdict.fix);
    } else if (verdict.status == audit::Status::untested) {
      text += "; " + verdict.fix;
    }
    text += '\n';
  }
  const auto passed = std::ranges::count(verdicts, audit::Status::pass, &audit::Verdict::status);
  const auto untested = std::ranges::count(verdicts, audit::Status::untested, &audit::Verdict::status);
  if (const Strings& left_out = findings.left_out; !left_out.empty()) {
    constexpr std::size_t most_named = 40;
    text += fmt::format("left out, {}: {}\nto audit one, add it to the command or call it in --cases\n",
                        counted(left_out.size(), "subcommand"), list_some(left_out, most_named));
  }
  text += fmt::format("{} passed, {} failed, {} untested\n", passed, failed.size(), untested);
  Report report = Report::of({{"checks", std::move(checks)},
                              {"passed", passed},
                              {"failed", failed.size()},
                              {"untested", untested},
                              {"subcommands_left_out", findings.left_out}},
                             std::move(text), failed.empty() ? Outcome::ok : Outcome::failed);
  if (!failed.empty()) report.result.message = "the audit found faults: " + join(failed, ", ");
  return report;
}

Result<audit::Subject> read_audit_subject(const CommandLine& line, const Context& context) {
  audit::Subject subject{.command = line.operands, .strict = line.has("--strict")};
  if (auto read = read_value(line, "--patience", parse_duration, subject.patience); !read)
    return fail(read.error());
  for (const auto& path : line.values("--read"))
    subject.read.push_back(normal_path(join_path(context.start, path)));
  if (const auto file = line.value("--cases")) {
    auto cases = audit::load_cases(join_path(context.start, *file), *file);
    if (!cases) return fail(cases.error());
    subject.cases = std::move(*cases);
  }
  return subject;
}

Result<Report> audit_program(Invocation& invocation) {
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  return read_audit_subject(invocation.line, context_of(*toolbox))
      .and_then([&](const auto& subject) {
        return audit::run_audit(context_of(*toolbox), subject, stop_on_signals());
      })
      .map(audit_report);
}

}  // namespace

Command audit_command() {
  return {
      .details =
          "Calls the program in throwaway folders, confined and with no network, and judges what it does.\n"
          "Each check is pass, fail or untested. Exits 1 if one fails.",
      .positionals = {{.name = "CMD", .help = "A program, with any leading arguments", .repeats = true}},
      .flags = {{"--strict", "", "Also demand exit 2 for bad usage, whole flag names and examples in help"},
                {"--cases", "FILE", "Real calls to check, as [[case]] tables in TOML"},
                {"--read", "PATH", "Let it read PATH too", true},
                {"--patience", "DURATION", "How long a call may sleep in silence (default 3s)"}},
      .examples = {"opkit audit -- jq", "opkit audit --strict --cases audit.toml -- ./build/bin/tool"},
      .operands = Operands::program,
      .handler = audit_program};
}

}  // namespace opkit::cli
