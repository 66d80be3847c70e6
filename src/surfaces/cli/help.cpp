#include "surfaces/cli/help.hpp"

#include <map>

#include "core/base/version.hpp"
#include "core/op/allowed_words.hpp"
#include "core/op/fields.hpp"
#include "core/op/output_schema.hpp"
#include "core/op/schema.hpp"
#include "surfaces/cli/calls.hpp"

namespace opkit::cli {
namespace {

std::string positional_usage(const Positional& positional) {
  const std::string name = positional.name + (positional.repeats ? "..." : "");
  return positional.optional ? '[' + name + ']' : name;
}

Rows example_rows(std::string_view caller, const Op& op) {
  Rows rows;
  for (const auto& example : op.examples) {
    if (!example.description.empty()) rows.push_back({"# " + example.description});
    rows.push_back({fmt::format("{} {}", caller, shell_words(op_words(op, example.args)))});
  }
  return rows;
}

Rows outcome_rows(const Op& op) {
  std::map<int, Outcome> exits = op.exit;
  exits.emplace(0, Outcome::ok);
  std::map<Outcome, Strings> codes{{Outcome::failed, {}}, {Outcome::invalid, {}}, {Outcome::timeout, {}}};
  for (const auto& [code, outcome] : exits) codes[outcome].push_back(std::to_string(code));
  if (may_need_approval(op)) codes.try_emplace(Outcome::denied);
  if (op.handler) codes.try_emplace(Outcome::not_found);
  if (op.output != OutputFormat::text || !op.output_schema.is_null()) codes.try_emplace(Outcome::bad_output);
  Rows rows;
  for (const auto& [outcome, own] : codes) {
    const OutcomeTraits& row = traits(outcome);
    std::string meaning(row.meaning);
    if (!own.empty() && !op.run.empty()) meaning += fmt::format(" (the program exits {})", join(own, " or "));
    rows.push_back({std::string(row.name), fmt::format("exit {}", row.exit_code), meaning});
  }
  return rows;
}

Rows flag_rows(const Flags& flags) {
  Rows rows;
  for (const auto& flag : flags) {
    std::string usage = flag.alias.empty() || !flag.argument.empty() ? "" : flag.alias + ", ";
    usage += flag.value.empty() ? flag.name : flag.name + ' ' + flag.value;
    rows.push_back({usage, flag.repeats ? std::string(trim(flag.help + " (repeatable)")) : flag.help});
  }
  return rows;
}

Rows positional_rows(const Command& command) {
  Rows rows;
  for (const auto& positional : command.positionals) rows.push_back({positional.name, positional.help});
  return rows;
}

std::string command_usage(const CommandEntry& entry, const Command& command, const Speaker& speaker = {}) {
  std::string text = fmt::format("{} {} [FLAGS]", speaker.name, entry.name);
  if (command.operands == Operands::program) text += " --";
  for (const auto& positional : command.positionals) text += ' ' + positional_usage(positional);
  return text;
}

// One line that roff shows as it is, with the ASCII punctuation that a reader will paste into a shell.
std::string roff_line(std::string_view text) {
  std::string line = "\\&";
  for (const char c : text) {
    switch (c) {
      case '\\': line += "\\e"; break;
      case '-': line += "\\-"; break;
      case '\'': line += "\\(aq"; break;
      case '`': line += "\\(ga"; break;
      case '~': line += "\\(ti"; break;
      case '^': line += "\\(ha"; break;
      case '\n': line += ' '; break;
      default: line += c;
    }
  }
  return line + '\n';
}

std::string roff_paragraph(std::string_view text) { return text.empty() ? "" : ".PP\n" + roff_line(text); }

std::string roff_terms(const Rows& rows) {
  std::string text;
  for (const auto& row : rows) text += ".TP\n.B\n" + roff_line(row.front()) + roff_line(row.back());
  return text;
}

std::string roff_command(const CommandEntry& entry) {
  const Command command = entry.make();
  std::string text = fmt::format(".SS\n{}", roff_line(command_usage(entry, command))) +
                     roff_line(std::string(entry.summary) + '.') + roff_paragraph(command.details) +
                     roff_terms(positional_rows(command)) + roff_terms(flag_rows(command.flags)) +
                     ".PP\n.EX\n";
  for (const auto& example : command.examples) text += roff_line("$ " + example);
  return text + ".EE\n";
}

Rows exit_rows() {
  Rows rows;
  for (const auto& row : outcome_table)
    rows.push_back({std::to_string(row.exit_code), fmt::format("{}: {}", row.name, row.meaning)});
  return rows;
}

}  // namespace

Flag version_flag() { return {"--version", "", "Show the version"}; }

std::string overview_help(std::span<const CommandEntry> table, std::string_view group) {
  const std::string prefix = group.empty() ? "" : std::string(group) + ' ';
  const std::string usage = fmt::format("Usage: opkit {}COMMAND [FLAGS]\n", prefix);
  Rows commands;
  const auto add_where = [&](const auto& is_wanted) {
    for (const auto& entry : table) {
      if (is_wanted(entry.name) && !entry.summary.empty())
        commands.push_back({std::string(entry.name), std::string(entry.summary)});
    }
  };
  if (!group.empty()) {
    add_where([&](std::string_view name) { return name.starts_with(prefix); });
    return usage + section("Commands", commands);
  }
  for (const char* everyday : {"install", "shell", "exec", "run", "log", "diff", "undo", "allow", "serve"})
    add_where([&](std::string_view name) { return name == everyday; });
  return usage + section("Everyday commands", commands) +
         section("More commands", {{"Set up", "doctor, trust, secret, uninstall, completion, manual, help"},
                                   {"Write ops", "init, list, describe, lint, test, schema, skill, audit"},
                                   {"Follow work", "check, evidence, job, output, sandbox, clean"},
                                   {"Agents", "mcp, agent, trace, eval"}}) +
         "\nEach takes --json, -C DIR and --help. `opkit --version` gives the version.\n" +
         section("Examples", {{"opkit install claude --shell"}, {"opkit help undo"}});
}

std::string command_help(const CommandEntry& entry, const Command& command, const Speaker& speaker) {
  std::string text = fmt::format("Usage: {}\n\n{}\n", command_usage(entry, command, speaker), entry.summary);
  if (!command.details.empty()) text += fmt::format("\n{}\n", command.details);
  Rows examples;
  for (const auto& example : command.examples) examples.push_back({example});
  return text + section("Arguments", positional_rows(command)) +
         section("Flags", flag_rows(command.flags + common_flags(speaker))) + section("Examples", examples);
}

std::string program_help(const Catalog& catalog, std::span<const CommandEntry> commands, const Flags& flags) {
  Rows rows;
  Rows examples;
  for (const auto& op : catalog.ops) {
    const std::string_view description = trim(op.description);
    rows.push_back({op.name, std::string(description.substr(0, description.find('\n')))});
    if (op.examples.empty()) continue;
    examples.push_back({fmt::format("{} {}", catalog.name, shell_words(op_words(op, op.examples[0].args)))});
  }
  for (const auto& entry : commands) {
    if (!entry.summary.empty()) rows.push_back({std::string(entry.name), std::string(entry.summary)});
  }
  examples.push_back({fmt::format("{} {} --help", catalog.name, rows.front().front())});
  return fmt::format("Usage: {} COMMAND [FLAGS]\n\n{}\n", catalog.name, trim(catalog.description)) +
         section("Commands", rows) + section("Flags", flag_rows(flags)) + section("Examples", examples);
}

std::string op_sections(std::string_view caller, const Op& op) {
  std::string text = section("Arguments", flag_rows(op_flags(op)));
  for (const auto& argument : op.arguments) {
    Rows fields;
    for (const auto& [path, words] : fields_in_words(argument)) fields.push_back({path, words});
    text += section("Fields of " + flag_name_of(argument), std::move(fields));
  }
  if (const auto result = result_in_words(op); !result.empty()) text += section("Result", {{result}});
  return text + section("Examples", example_rows(caller, op)) + section("Outcomes", outcome_rows(op));
}

std::string op_help(std::string_view caller, const Op& op, const Flags& flags) {
  std::string usage = fmt::format("{} {} [FLAGS]", caller, op.name);
  for (const auto& argument : op.arguments) {
    if (argument.required()) usage += fmt::format(" <{}>{}", argument.name, is_array(argument) ? "..." : "");
  }
  return fmt::format("Usage: {}\n\n{}\n{}{}", usage, trim(op.description), op_sections(caller, op),
                     section("Flags", flag_rows(flags)));
}

Report help_report(const std::string& text) { return Report::of({{"help", text}}, text); }

std::string manual_page() {
  std::string text = fmt::format(".TH OPKIT 1 \"\" \"opkit {}\" \"User Commands\"\n.nh\n.ad l\n", version);
  text += ".SH NAME\nopkit \\- turn programs into safe, typed tools for AI agents\n";
  text += ".SH SYNOPSIS\n.B opkit\nCOMMAND [FLAGS]\n.SH DESCRIPTION\n" +
          roff_line(
              "An op is a command that opkit.toml declares, with typed arguments. opkit validates, confines, "
              "bounds and records each call of it, from the command line or over MCP.");
  text += ".SH OPTIONS\nEvery command takes these.\n" +
          roff_terms(flag_rows(common_flags() + Flags{version_flag()})) + ".SH COMMANDS\n";
  for (const auto& entry : command_table()) {
    if (!entry.summary.empty()) text += roff_command(entry);
  }
  text += ".SH EXIT STATUS\nEvery command but exec exits by its outcome.\n" + roff_terms(exit_rows());
  return text + ".SH SEE ALSO\n" +
         roff_line(
             "README.md and docs/ in share/doc/opkit of the installation, such as /usr/share/doc/opkit.");
}

}  // namespace opkit::cli
