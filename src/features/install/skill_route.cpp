#include "features/install/entry.hpp"
#include "features/install/routes.hpp"
#include "features/skill/folder.hpp"

namespace opkit::install {
namespace {

Result<Plan> plan_skill_files(const Host& host, const Context& context, const skill::Skill& wanted) {
  const auto files = skill::plan_root(context.workspace, host.skill_root, wanted);
  if (!files) return fail(files.error());
  Plan plan{.installation = {.name = wanted.name, .path = std::string(host.skill_root)}};
  for (const auto& file : *files) {
    auto change = begin_change(context, file.path);
    if (!change) return fail(change.error());
    change->after = file.change == "deleted" ? Content() : Content(file.content);
    plan.installation.changes.push_back(std::move(*change));
  }
  return plan;
}

}  // namespace

Result<Plan> plan_skill(const Host& host, const Context& context, const Catalog& catalog) {
  auto plan = plan_skill_files(host, context, skill::make_skill(catalog));
  if (!plan) return plan;
  Strings& steps = plan->installation.steps;
  if (!is_opkit_on_path(context)) steps.emplace_back("Put opkit on PATH: the skill calls it by that name");
  steps.push_back(fmt::format("Restart {} in this project, and allow it to run `opkit run`", host.title));
  if (!host.skill_step.empty()) steps.emplace_back(host.skill_step);
  return plan;
}

Result<Plan> plan_skill_removal(const Host& host, const Context& context) {
  // With no file wanted, every generated one goes, whatever the manifest was called then.
  auto plan = plan_skill_files(host, context, {.mark = skill::make_skill({}).mark});
  if (plan && !plan->installation.changes.empty() && host.skill_root == skill::roots.front())
    plan->installation.notes.push_back(
        fmt::format("other hosts read {} too, and lose the skill", host.skill_root));
  return plan;
}

}  // namespace opkit::install
