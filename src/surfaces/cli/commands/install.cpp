#include "features/install/install.hpp"

#include "core/base/json.hpp"
#include "features/install/shell_install.hpp"
#include "surfaces/cli/commands/commands.hpp"

namespace opkit::cli {
namespace {

using install::Installation;

Json installation_data(const install::Host& host, const Installation& done, bool dry_run) {
  Json changes = Json::array();
  for (const auto& change : done.changes) {
    changes.push_back({{"path", change.path}, {"change", change.kind()}});
    if (!change.backup.empty()) changes.back()["backup"] = change.backup;
  }
  Json data{{"host", host.name},
            {"name", done.name},
            {"path", done.path},
            {"changed", !dry_run && !done.changes.empty()},
            {"changes", std::move(changes)},
            {"steps", done.steps}};
  if (!done.unconfined.empty()) data["unconfined"] = done.unconfined;
  if (!done.entry.is_null()) data["entry"] = done.entry;
  return data;
}

std::string installation_details(const Installation& done, bool dry_run) {
  std::string text;
  for (const auto& change : done.changes) {
    text += fmt::format("  {} {}\n", change.kind(), change.path);
    if (!change.backup.empty()) text += fmt::format("  backup: {}\n", change.backup);
  }
  // Only opkit's own part: the rest of the file may hold another server's keys.
  if (dry_run && !done.entry.is_null()) text += dump_json(done.entry, 2) + "\n";
  for (const auto& open : done.unconfined) text += fmt::format("Unconfined: {}\n", open);
  for (const auto& step : done.steps) text += fmt::format("Next: {}\n", step);
  return text;
}

struct Direction {
  using Act = Result<Installation> (*)(const install::Host&, const Toolbox&, const install::Options&);

  Act act;
  Act act_on_shell;
  std::string_view done;
  std::string_view planned;
  std::string_view needless;
};

Result<Report> change_installation(Invocation& invocation, const Direction& direction) {
  const auto& line = invocation.line;
  for (const auto& [one, other] :
       {std::pair("--skill", "--absolute"), {"--shell", "--skill"}, {"--shell", "--absolute"}}) {
    if (auto apart = refuse_both(line, one, other); !apart) return fail(apart.error());
  }
  const auto host = install::find_host(line.operands.at(0));
  if (!host) return fail(host.error());
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  const install::Options options{line.has("--skill"), line.has("--absolute"), line.has("--dry-run")};
  const auto done = (line.has("--shell") ? direction.act_on_shell : direction.act)(**host, *toolbox, options);
  if (!done) return fail(done.error());

  std::string_view verb = options.dry_run ? direction.planned : direction.done;
  if (done->changes.empty()) verb = direction.needless;
  std::string_view part = options.skill ? "skill" : "server";
  if (line.has("--shell")) part = "shell";
  Report report = Report::of(installation_data(**host, *done, options.dry_run),
                             fmt::format("{}: the {}{} {}\n{}", (*host)->title, part,
                                         done->name.empty() ? "" : " " + in_quotes(done->name), verb,
                                         installation_details(*done, options.dry_run)));
  report.result.notes = done->notes;
  return report;
}

Result<Report> install_host(Invocation& invocation) {
  return change_installation(invocation, {install::install_in, install::install_shell, "is installed",
                                          "would be installed", "is already installed"});
}

Result<Report> uninstall_host(Invocation& invocation) {
  return change_installation(invocation, {install::uninstall_from, install::uninstall_shell, "is removed",
                                          "would be removed", "is not installed"});
}

Positional host_operand() {
  return {.name = "HOST",
          .help = "One of " + join(install::host_names(), ", "),
          .choices = install::host_names()};
}

}  // namespace

Command install_command() {
  return {.details =
              "Edits the project's own configuration of the host in place, and backs up the old file.\n"
              "With opkit on PATH the server's entry holds no path, and can be committed.",
          .positionals = {host_operand()},
          .flags = {{"--shell", "", "Run every shell command of the agent through opkit"},
                    {"--skill", "", "Install a skill for the command line instead of the MCP server"},
                    {"--absolute", "", "Name opkit and the workspace by their paths on this machine"},
                    {"--dry-run", "", "Show what would change and write nothing"}},
          .examples = {"opkit install claude --shell", "opkit install codex", "opkit install claude --skill"},
          .handler = install_host};
}

Command uninstall_command() {
  return {.details = "Takes out what `opkit install` put in, and nothing else.",
          .positionals = {host_operand()},
          .flags = {{"--shell", "", "Give the agent its plain shell back"},
                    {"--skill", "", "Remove the skill instead of the MCP server"},
                    {"--dry-run", "", "Show what would change and write nothing"}},
          .examples = {"opkit uninstall codex"},
          .handler = uninstall_host};
}

}  // namespace opkit::cli
