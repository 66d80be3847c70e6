#include "call/toolbox.hpp"
#include "core/store/context.hpp"
#include "features/skill/folder.hpp"
#include "surfaces/cli/commands/commands.hpp"

namespace opkit::cli {
namespace {

Result<Report> generate_skill(Invocation& invocation) {
  const bool check = invocation.line.has("--check");
  const bool writes = !check && !invocation.line.has("--dry-run");
  const auto catalog = invocation.catalog();
  if (!catalog) return fail(catalog.error());
  if ((*catalog)->ops.empty()) {
    return fail(Outcome::bad_config, "there are no ops to make a skill of", "draft some with `opkit init`");
  }
  const Context& context = context_of(*invocation.toolbox());
  const std::string& workspace = context.workspace;
  const auto made = skill::make_skill(**catalog, context.run_command);
  const auto changes = skill::plan_changes(workspace, made);
  if (!changes) return fail(changes.error());
  if (writes) {
    if (auto applied = skill::apply_changes(workspace, *changes); !applied) return fail(applied.error());
  }
  const std::string path = fmt::format("{}/{}/{}", skill::roots.front(), made.name, skill::main_file);
  Json data{{"name", made.name}, {"path", path}, {"changes", Json::array()}};
  std::string text = changes->empty() ? path + " is up to date\n" : "";
  for (const auto& file : *changes) {
    data["changes"].push_back({{"path", file.path}, {"change", file.change}});
    text += fmt::format("{}{} {}\n", writes ? "" : "would be ", file.change, file.path);
  }
  Report report = Report::of(std::move(data), std::move(text));
  if (check && !changes->empty()) {
    report.result.outcome = Outcome::failed;
    report.result.message = "the skill differs from the manifest";
    report.result.hint = fmt::format("run `{} skill`", invocation.speaker.name);
  }
  return report;
}

}  // namespace

Command skill_command() {
  return {
      .details = "Writes .agents/skills/NAME/SKILL.md. A file that opkit did not generate is never changed.",
      .flags = {{"--check", "", "Write nothing, and fail if the skill differs from the manifest"},
                {"--dry-run", "", "Show what would change"}},
      .examples = {"opkit skill", "opkit skill --check"},
      .handler = generate_skill};
}

}  // namespace opkit::cli
