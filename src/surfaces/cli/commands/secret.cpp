#include <unistd.h>

#include <algorithm>
#include <map>

#include "call/toolbox.hpp"
#include "core/base/columns.hpp"
#include "core/base/files.hpp"
#include "core/base/scanning.hpp"
#include "core/store/secrets.hpp"
#include "surfaces/cli/command.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/help.hpp"

namespace opkit::cli {
namespace {

Result<std::string> read_secret_value(const std::string& name) {
  auto value = isatty(STDIN_FILENO) != 0
                   ? ask_hidden(fmt::format("Value of {} (hidden): ", name))
                   : read_all(STDIN_FILENO, max_secret_size + byte_order_mark.size() + 2, "the secret");
  if (!value) return value;
  value->erase(0, mark_size(*value));
  if (value->ends_with("\r\n")) value->erase(value->size() - 2, 1);
  if (value->ends_with('\n')) value->pop_back();
  return value;
}

Result<Report> set_secret(Invocation& invocation) {
  // Read here, because the usual errors quote the word that they refuse, and that may be the value.
  CommandLine& line = invocation.line;
  const auto folder = line.value("-C");
  read_flags(line, invocation.command.flags + common_flags(), FlagsEnd::at_separator);
  if (line.has("--help"))
    return help_report(command_help(**find_command(invocation.subject), invocation.command));
  if (line.value("-C") != folder)
    return fail(Outcome::invalid, "-C comes too late", "put it first: opkit -C DIR ...");
  if (line.error || line.operands.size() != 1 || !check_secret_name(line.operands.front())) {
    return fail(Outcome::invalid,
                "secret set takes only a name of letters, digits and '_': a value on the command line is "
                "visible to other processes",
                "run `opkit secret set NAME` and type the value, or pipe it in");
  }
  const std::string& name = line.operands.front();
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  const Context& context = context_of(*toolbox);
  const bool dry_run = line.has("--dry-run");
  const auto done = require_state(context)
                        .and_then([&] { return read_secret_value(name); })
                        .and_then([&](const std::string& value) {
                          return dry_run ? check_secret_value(value) : store_secret(context, name, value);
                        });
  if (!done) return fail(done.error());
  Report report =
      Report::of({{"name", name}, {"dry_run", dry_run}},
                 fmt::format("{} {} for {}\n", dry_run ? "would store" : "stored", name, context.workspace));
  if (!context.variable(name).empty())
    report.result.notes.push_back(name + " is also set in your environment, which comes first");
  return report;
}

Result<Report> drop_secret(Invocation& invocation) {
  const std::string& name = invocation.line.operands.front();
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  const auto stored =
      check_secret_name(name).and_then([&] { return stored_secret_names(context_of(*toolbox)); });
  if (!stored) return fail(stored.error());
  const bool dry_run = invocation.line.has("--dry-run");
  const Json data = {{"name", name}, {"dry_run", dry_run}};
  if (std::ranges::count(*stored, name) == 0) {
    Report report = Report::of(data, "", Outcome::empty);
    report.result.message = "no secret " + name + " is stored for this workspace";
    return report;
  }
  if (auto done = dry_run ? Result<void>() : remove_secret(context_of(*toolbox), name); !done)
    return fail(done.error());
  return Report::of(data, fmt::format("{} {}\n", dry_run ? "would remove" : "removed", name));
}

Result<Report> list_secrets(Invocation& invocation) {
  const auto catalog = invocation.catalog();
  if (!catalog) return fail(catalog.error());
  const auto toolbox = invocation.toolbox();
  const Context& context = context_of(*toolbox);
  const auto stored = stored_secret_names(context);
  if (!stored) return fail(stored.error());
  std::map<std::string, Strings> users;
  for (const auto& name : *stored) users.try_emplace(name);
  for (const auto& op : (*catalog)->ops) {
    for (const auto& name : op.grants.secrets) users[name].push_back(op.name);
  }
  Json secrets = Json::array();
  Rows rows;
  for (const auto& [name, ops] : users) {
    const bool available = find_secrets(context, {name}).has_value();
    const char* otherwise = available ? "stored" : "missing";
    const char* source = context.variable(name).empty() ? otherwise : "environment";
    secrets.push_back({{"name", name}, {"available", available}, {"source", source}, {"ops", ops}});
    rows.push_back({name, source, ops.empty() ? "named by no op" : "named by " + join(ops, ", ")});
  }
  Report report = Report::of({{"secrets", std::move(secrets)}}, columns(std::move(rows)),
                             users.empty() ? Outcome::empty : Outcome::ok);
  if (users.empty()) report.result.message = "no secret is stored or named in this workspace";
  return report;
}

}  // namespace

Command secret_set_command() {
  return {
      .details = "The value is standard input less one final newline, or is asked for at a terminal.",
      .positionals = {{.name = "NAME", .help = "The variable's name, and nothing after it", .repeats = true}},
      .flags = {{"--dry-run", "", "Check the value and store nothing"}},
      .examples = {"opkit secret set API_TOKEN", "opkit secret set API_TOKEN < token.txt"},
      .operands = Operands::program,
      .handler = set_secret};
}

Command secret_list_command() {
  return {.details = "Names only: where each comes from, and which ops name it.",
          .examples = {"opkit secret list", "opkit secret list --json"},
          .handler = list_secrets};
}

Command secret_remove_command() {
  return {.positionals = {{.name = "NAME", .help = "A stored secret"}},
          .flags = {{"--dry-run", "", "Remove nothing"}},
          .examples = {"opkit secret remove API_TOKEN", "opkit secret remove API_TOKEN --dry-run"},
          .handler = drop_secret};
}

}  // namespace opkit::cli
