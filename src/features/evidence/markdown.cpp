#include <algorithm>
#include <cctype>
#include <set>

#include "core/base/json.hpp"
#include "features/evidence/evidence.hpp"

namespace opkit {
namespace {

// Text that stays text in a table cell: no markup, mention or line break comes through.
std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (c == '\n' || c == '\r') {
      escaped += ' ';
    } else {
      escaped += contains("\\`*_[]<>|&~@#!$", {&c, 1}) ? fmt::format("&#{};", static_cast<int>(c))
                                                       : std::string(1, c);
    }
  }
  return escaped;
}

std::string command_cell(const Json& gate) {
  Strings argv;
  for (const auto& word : member(gate, "argv"))
    argv.push_back(word.is_string() ? word.get<std::string>() : dump_json(word));
  const std::string line = printable(shell_words(argv));
  return line.find_first_of("`|\r\n") == std::string::npos ? '`' + line + '`'
                                                           : "<code>" + markdown_text(line) + "</code>";
}

}  // namespace

std::string evidence_markdown(const Json& data) {
  std::string rows;
  std::string not_run;
  std::string remarks;
  std::set<std::string> machines;
  std::size_t passed = 0;
  for (const auto& gate : member(data, "gates")) {
    const std::string& state = text_member(gate, "state");
    if (state == "stale" || state == "never_run" || state == "not_run") {
      not_run +=
          fmt::format("- `{}`: {}\n", text_member(gate, "op"), markdown_text(text_member(gate, "message")));
      continue;
    }
    passed += state == "passed" ? 1 : 0;
    for (const auto& remark : remarks_on(gate))
      remarks += fmt::format("- `{}`: {}\n", text_member(gate, "op"), markdown_text(remark));
    machines.insert(markdown_text(text_member(gate, "machine")));
    const Json& time = member(gate, "duration_ms");
    rows +=
        fmt::format("| `{}` | {} | {} | {:.1f} s | {} | {} |\n", text_member(gate, "op"), command_cell(gate),
                    state == "passed" ? "passed" + after_failures(gate.value("failures", std::size_t{0}))
                                      : "**" + text_member(gate, "outcome") + "**",
                    time.is_number() ? time.get<double>() / 1000 : 0, text_member(gate, "sandbox"),
                    text_member(gate, "time"));
  }
  const std::string& head = text_member(data, "head");
  const std::string working =
      head.empty() ? "the working tree"
                   : fmt::format("the working tree on `{}`, with any uncommitted changes", head);
  std::string note = fmt::format("## Evidence\n\n{} of {} passed on {} (content `{}`).\n", passed,
                                 counted(member(data, "gates").size(), "gate"),
                                 text_member(data, "about") == "commit" ? "commit `" + head + '`' : working,
                                 text_member(data, "tree").substr(0, 12));
  if (!rows.empty()) {
    note += "\n| Gate | Command | Outcome | Took | Sandbox | Ended |\n|---|---|---|---|---|---|\n" + rows;
    note += "\nMachine: " + join({machines.begin(), machines.end()}, "; ") + '\n';
  }
  if (!remarks.empty()) note += "\nNotes:\n\n" + remarks;
  return note + "\nNot run on this content:" + (not_run.empty() ? " none.\n" : "\n\n" + not_run);
}

}  // namespace opkit
