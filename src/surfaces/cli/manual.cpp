#include "surfaces/cli/manual.hpp"

#include "core/base/version.hpp"
#include "surfaces/cli/help.hpp"

namespace opkit::cli {
namespace {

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
