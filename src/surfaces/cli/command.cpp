#include "surfaces/cli/command.hpp"

#include <unistd.h>

#include <cerrno>
#include <exception>

#include "call/toolbox.hpp"
#include "core/base/files.hpp"
#include "core/base/version.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/help.hpp"
#include "surfaces/cli/inside.hpp"

namespace opkit::cli {
namespace {

// Moves the command's name, of one or two words, from the operands to the subject.
const CommandEntry* read_command_name(Invocation& invocation) {
  CommandLine& line = invocation.line;
  const Flags flags = common_flags() + Flags{version_flag()};
  while (true) {
    read_flags(line, flags, FlagsEnd::at_first_operand);
    if (line.operands.empty()) return nullptr;
    invocation.subject += (invocation.subject.empty() ? "" : " ") + line.take_operand();
    const auto entry = find_command(invocation.subject);
    if (entry && *entry != nullptr) return *entry;
    if (entry) continue;
    line.reject(entry.error().message, entry.error().hint);
    read_flags(line, flags, FlagsEnd::at_separator);
    return nullptr;
  }
}

Result<Report> without_command(const Invocation& invocation) {
  const CommandLine& line = invocation.line;
  if (line.error) return fail(*line.error);
  if (line.has("--help")) return help_report(overview_help(command_table(), invocation.subject));
  const std::string group = invocation.subject.empty() ? "opkit" : "opkit " + invocation.subject;
  return fail(Outcome::invalid, group + " needs a command", group + " --help lists them");
}

void check_operand_count(Invocation& invocation, std::string_view name) {
  CommandLine& line = invocation.line;
  const auto& expected = invocation.command.positionals;
  const std::size_t given = line.operands.size();
  const auto see_help = [&] { return fmt::format("see {} {} --help", invocation.speaker.name, name); };
  if (given < expected.size() && !expected[given].optional) {
    line.reject(fmt::format("{} needs {}", name, expected[given].name), see_help());
  } else if (given > expected.size() && (expected.empty() || !expected.back().repeats)) {
    line.reject("unexpected argument " + in_quotes(line.operands[expected.size()]), see_help());
  }
}

Result<void> enter_folder(Invocation& invocation) {
  if (invocation.line.guest != nullptr) return enter_guests_folder(invocation);
  const auto folder = invocation.line.value("-C");
  if (!folder || chdir(folder->c_str()) == 0) return {};
  const int cause = errno;
  return fail(Outcome::invalid,
              fmt::format("-C: cannot enter {}: {}", in_quotes(*folder), error_text(cause)));
}

Result<Report> recorded_refusal(Invocation& invocation, const Error& error) {
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(error);
  return Report{
      .result = refuse_call(*toolbox, invocation.subject, error, {.surface = surface_of(invocation.line)})};
}

Result<Report> invoke_opkit(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  const CommandEntry* entry = read_command_name(invocation);
  if (line.has("--version") && !line.error) {
    return Report::of({{"version", version}}, fmt::format("opkit {}\n", version));
  }
  if (entry == nullptr) return without_command(invocation);

  invocation.command = entry->make();
  return invoke_command(invocation, *entry);
}

}  // namespace

Flags common_flags(const Speaker& speaker) {
  const Flag help{.name = "--help", .help = "Show this help", .alias = "-h"};
  if (speaker.embeds) return {{.name = "--json", .help = "Print the data as JSON on one line"}, help};
  return {{.name = "--json", .help = "Print one result object on one line"},
          {.name = "-C", .value = "DIR", .help = "Act as if started in DIR"},
          help};
}

Result<Toolbox> Invocation::toolbox() {
  if (!toolbox_) toolbox_.emplace(Toolbox::open());
  return *toolbox_;
}

Result<std::shared_ptr<const Catalog>> Invocation::catalog() {
  const auto box = toolbox();
  if (!box) return fail(box.error());
  return box->catalog();
}

Result<std::shared_ptr<const Op>> Invocation::op(std::string_view name) {
  return toolbox().and_then([&](const Toolbox& box) { return box.find(name); });
}

Result<Report> invoke_command(Invocation& invocation, const CommandEntry& entry) {
  const Command& command = invocation.command;
  CommandLine& line = invocation.line;
  const Flags flags = command.flags + common_flags(invocation.speaker);
  read_flags(line, flags,
             command.operands == Operands::plain ? FlagsEnd::at_separator : FlagsEnd::at_first_operand);
  const bool names_op = command.operands == Operands::op && !line.operands.empty() && !line.error;
  if (line.has("--help") && !names_op) return help_report(command_help(entry, command, invocation.speaker));
  check_operand_count(invocation, entry.name);

  invocation.command_name = entry.name;
  if (auto entered = admit_guest(invocation).and_then([&] { return enter_folder(invocation); }); !entered) {
    // The handler would have read these, and one of them may be --json.
    if (names_op) read_flags(line, flags, FlagsEnd::at_separator);
    if (line.guest != nullptr) return recorded_refusal(invocation, entered.error());
    return fail(entered.error());
  }
  auto report = line.error ? fail(*line.error) : command.handler(invocation);
  if (!report && command.records_refusals) return recorded_refusal(invocation, report.error());
  return report;
}

Result<const CommandEntry*> find_command(std::string_view name) {
  if (name.empty()) return nullptr;
  for (const auto& entry : command_table()) {
    if (entry.name == name) return &entry;
  }
  Strings known;
  for (const auto& entry : command_table()) {
    const std::string_view group = entry.name.substr(0, entry.name.find(' '));
    if (group == name) return nullptr;
    known.emplace_back(contains(name, " ") ? entry.name : group);
  }
  const auto nearest = nearest_name(name, known);
  return fail(Outcome::invalid, "unknown command " + in_quotes(name),
              nearest ? fmt::format("did you mean '{}'?", *nearest) : "opkit --help lists the commands");
}

int conclude(Invocation& invocation, const std::function<Result<Report>(Invocation&)>& invoke) {
  Result<Report> report;
  try {
    report = invoke(invocation);
  } catch (const std::exception& exception) {
    report = fail(Outcome::internal, exception.what(), "this is a fault in opkit; please report it");
  }
  if (!report) report = Report{.result = CallResult::from(report.error())};
  if (report->result.op.empty()) report->result.op = invocation.subject;
  return deliver(*report, invocation.line, invocation.command.exit_style, invocation.speaker);
}

int run_command_line(Strings words) {
  Invocation invocation;
  invocation.line.operands = std::move(words);
  return run_invocation(invocation);
}

int run_invocation(Invocation& invocation) { return conclude(invocation, invoke_opkit); }

}  // namespace opkit::cli
