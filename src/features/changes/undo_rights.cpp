#include "features/changes/undo_rights.hpp"

#include <algorithm>

#include "call/standing.hpp"
#include "call/toolbox.hpp"
#include "call/users_calls.hpp"
#include "core/base/json.hpp"
#include "core/op/definition.hpp"
#include "sandbox/policy/confinement.hpp"
#include "sandbox/policy/obeyed_paths.hpp"

namespace opkit {
namespace {

bool is_under_any(const Strings& grants, const std::string& path) {
  return std::ranges::any_of(grants, [&](const std::string& grant) { return is_within(path, grant); });
}

Result<WriteRules> rules_under(const Context& context, const ResolvedGrants& grants) {
  auto confinement = confine(context, grants, {}, "");
  auto obeyed = confinement.and_then([&](const auto&) { return obeyed_paths(context, grants.repository); });
  if (!obeyed) return fail(obeyed.error());
  // A command writes these through their stand-ins.
  for (const auto& [path, shown] : confinement->redacted) confinement->policy.paths.erase(path);
  WriteRules rules = write_rules_for(context, grants, confinement->policy, {});
  rules.obeyed = std::move(*obeyed);
  return rules;
}

// A command changes a protected file only to what the user has had there, and that may be taken back. What
// took a grant may not, or an agent could bring back a hook that the user has thrown out.
bool could_write(const WriteRules& rules, const SecretFiles& secret_files,
                 const std::optional<Strings>& lifted, const UndoStep& step) {
  const mode_t mode = step.target.mode != 0 ? step.target.mode : step.now.state.mode;
  const Permit permit = permit_for(rules, step.path);
  if (permit != Permit::granted) return permit == Permit::way_to_grant && S_ISDIR(mode);
  const EntryKind solid = S_ISDIR(mode) ? EntryKind::folder : EntryKind::file;
  const bool is_guarded =
      guard_of(rules, step.path, S_ISLNK(mode) ? EntryKind::link : solid) != Guard::none ||
      (secret_files.covers(step.path) && !is_under_any(rules.lifted, step.path));
  return !is_guarded || (lifted && !is_under_any(*lifted, to_utf8(step.path)));
}

}  // namespace

Result<UndoRights> rights_of_shell(const Context& context) {
  return make_plan(context, owners_request(context, AdHocCommand{.argv = {"undo"}}))
      .map([](const Plan& plan) { return UndoRights(std::vector{plan.resolved_grants}); });
}

Result<UndoRights> rights_of_ops(const Toolbox& toolbox) {
  const Context& context = context_of(toolbox);
  return toolbox.catalog().map([&](const auto& catalog) {
    std::map<Strings, ResolvedGrants> by_written;
    for (const Op& op : catalog->ops) {
      if (!can_write(op.grants) || by_written.contains(op.grants.write)) continue;
      auto resolved = resolve_grants(context, op.grants);
      if (resolved && require_trust(context, op, *resolved))
        by_written[op.grants.write] = std::move(*resolved);
    }
    UndoRights rights(std::in_place);
    for (auto& [written, resolved] : by_written) rights->push_back(std::move(resolved));
    return rights;
  });
}

Result<Strings> paths_beyond(const Context& context, const UndoRights& rights, const History& history,
                             const UndoPlan& plan) {
  if (!rights) return Strings();
  const auto lifted = lifted_in(history);
  std::vector<const UndoStep*> open;
  open.reserve(plan.steps.size());
  for (const auto& step : plan.steps) open.push_back(&step);
  for (auto grants = rights->begin(); grants != rights->end() && !open.empty(); ++grants) {
    const auto rules = rules_under(context, *grants);
    if (!rules) return fail(rules.error());
    std::erase_if(open,
                  [&](const auto* step) { return could_write(*rules, grants->secret_files, lifted, *step); });
  }
  Strings paths;
  for (const auto* step : open) paths.push_back(step->path);
  return paths;
}

std::optional<Strings> lifted_in(const History& history) {
  Strings lifted;
  for (const auto& journal : history.calls()) {
    const Json& grants = member(journal.header, lifted_key);
    if (!grants.is_array() && !journal.entries.empty()) return std::nullopt;
    for (const auto& grant : grants) lifted.push_back(grant.get<std::string>());
  }
  return lifted;
}

}  // namespace opkit
