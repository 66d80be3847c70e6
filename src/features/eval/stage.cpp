#include "features/eval/stage.hpp"

#include <unistd.h>

#include <algorithm>

#include "call/pipeline.hpp"
#include "call/record.hpp"
#include "call/throwaway.hpp"
#include "call/workspace_copy.hpp"
#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/op/definition.hpp"
#include "core/store/secrets.hpp"
#include "features/contract/expectation.hpp"
#include "features/eval/git_index.hpp"
#include "sandbox/policy/confinement.hpp"
#include "sandbox/policy/trust.hpp"

namespace opkit::eval {
namespace {

tl::unexpected<Error> not_in_evaluation(const Op& op, std::string_view reason) {
  return fail(Outcome::denied, fmt::format("{} {}, so no evaluation runs it", op.name, reason));
}

// Whatever an op does must end with its run's copy.
Result<Reach> reach_in_evaluation(const Site& site, const Op& op) {
  const Grants& grants = op.grants;
  if (!grants.sandbox) return not_in_evaluation(op, "is unconfined");
  if (!Throwaway::keeps_connections(grants) &&
      (grants.network || !grants.hosts.empty() || !grants.sockets.empty()))
    return not_in_evaluation(op, "can make changes through the network or a socket");
  auto reach = resolve_reach(site, grants);
  if (!reach) return reach;
  for (const auto& grant : reach->paths) {
    if (grant.access == Access::write && !is_within(grant.path, site.workspace))
      return not_in_evaluation(op, "writes outside the workspace");
  }
  return reach;
}

Result<void> keep_keys_from(const Op& op, const Secrets& keys) {
  for (const auto& [key, value] : keys) {
    if (asks_for_variable(op.grants, key))
      return not_in_evaluation(op, fmt::format("asks for {}, the model's own key", key));
  }
  return {};
}

// Grants inside the workspace move to the copy, and the others stay where they are.
std::shared_ptr<const Op> op_for_copy(const Site& site, const Op& real) {
  auto op = std::make_shared<Op>(real);
  for (auto* grants : {&op->grants.read, &op->grants.write, &op->grants.sockets}) {
    for (auto& written : *grants) {
      const bool from_home = written == "~" || written.starts_with("~/");
      const std::string path =
          normal_path(from_home ? site.home + written.substr(1) : join_path(site.workspace, written));
      written = relative_to(path, site.workspace) + (written.ends_with('/') ? "/" : "");
    }
  }
  return op;
}

}  // namespace

Result<Baseline> take_baseline(const Site& site, const Catalog& catalog, const Strings& left_out,
                               const Secrets& keys) {
  const auto reach = require_state(site).and_then([&] { return resolve_reach(site, {}); });
  if (!reach) return fail(reach.error());
  Baseline baseline{site, catalog};
  Policy shown = showing_all_of(site);
  const auto usual = confine(site, *reach, {}, "");
  if (!usual) return fail(usual.error());
  for (const auto& [path, access] : usual->policy.paths) {
    if (access != Access::hidden || !is_within(path, site.workspace)) continue;
    shown.paths[path] = Access::hidden;
    baseline.hidden.push_back(path);
  }
  for (const auto& path : left_out) shown.paths[resolve_path(path).value_or(path)] = Access::hidden;
  remove_abandoned_copies(site);
  auto copy = WorkspaceCopy::make(site, shown);
  if (!copy) return fail(copy.error());
  baseline.copy = std::move(*copy);
  if (const auto hidden = hide_copying_from_git(site, baseline.copy.site().workspace); !hidden)
    baseline.notes.push_back("git may show the cases as a deleted file: " + hidden.error().message);
  baseline.secrets = with_callers_tokens(site, without_stand_ins(keys));
  for (const auto& op : catalog.ops) {
    baseline.secrets.merge(available_secrets(site, op.grants.secrets));
    const auto allowed = reach_in_evaluation(site, op)
                             .and_then([&](const Reach& its) { return require_trust(site, op, its); })
                             .and_then([&](const Trust&) { return keep_keys_from(op, keys); });
    if (!allowed) baseline.refusals.emplace(op.name, allowed.error());
  }
  return baseline;
}

Result<Stage> Stage::make(const Baseline& baseline, const Case& one, std::optional<Stage> spent) {
  const Site& start = baseline.copy.site();
  auto copy = WorkspaceCopy::make(start, showing_all_of(start), spent ? &spent->copy_ : nullptr);
  if (!copy) return fail(copy.error());
  Stage stage(baseline, std::move(*copy));
  for (const auto& [name, content] : one.files) {
    if (auto added = stage.add_file(name, content); !added) return fail(added.error());
  }
  if (one.watches_files()) stage.before_ = stage.copy_.snapshot_of_touched();
  return stage;
}

Result<void> Stage::add_file(const std::string& name, const std::string& content) const {
  const std::string path = join_path(copy_.site().workspace, name);
  const std::string folder(parent_of(path));
  if (resolve_path(folder) != folder || is_folder(path)) {
    return fail(Outcome::bad_config,
                fmt::format("the file {} is a folder or lies behind a link", in_quotes(name)),
                "give it another path");
  }
  unlink(path.c_str());
  return make_folders(folder, 0755).and_then([&] {
    return write_runnable(path, content, content.starts_with("#!") ? 0755 : 0644);
  });
}

// The copy must give the op no other reach than the real workspace does.
Result<void> Stage::admit(const Op& real, const Reach& real_reach, const Plan& plan) const {
  const Site& site = copy_.site();
  if (plan.reach.asks != real_reach.asks)
    return not_in_evaluation(real, "reaches other paths from a copy of the workspace");
  if (baseline_->hidden.empty()) return {};
  const auto confined = confine(site, plan.reach, plan.op->grants, "");
  if (!confined) return fail(confined.error());
  const auto is_shown = [&](const std::string& path) {
    return confined->policy.access_to(path) != Access::hidden;
  };
  if (std::ranges::none_of(baseline_->hidden, is_shown)) return {};
  return fail(Outcome::unavailable, real.name + " could read the real workspace's hidden files from the copy",
              "evaluate in a checkout outside the folders that it may read");
}

CallResult Stage::call(std::string_view op, const Json& arguments, CallSettings options) const {
  options.surface = "eval";
  options.approve = nullptr;
  const Site& site = copy_.site();
  const auto refuse = [&](const Error& error) { return refuse_call(site, op, error, options); };
  const auto real = baseline_->catalog.find(op);
  if (!real) return refuse(real.error());
  if (const auto refused = baseline_->refusals.find(op); refused != baseline_->refusals.end())
    return refuse(refused->second);
  const auto reach = reach_in_evaluation(baseline_->site, **real);
  const auto trust =
      reach.and_then([&](const Reach& its) { return require_trust(baseline_->site, **real, its); });
  if (!trust) return refuse(trust.error());
  auto clearance = clear_call(
      site, {.op = op_for_copy(baseline_->site, **real), .arguments = arguments, .carried_trust = *trust},
      options);
  if (!clearance) return std::move(clearance.error());
  if (const auto admitted = admit(**real, *reach, clearance->plan); !admitted)
    return refuse(admitted.error());
  return perform_call(site, *clearance, options, random_id());
}

Strings Stage::file_failures(const Case& one) const {
  if (!one.watches_files()) return {};
  const auto read = [this](const std::string& name) -> Result<std::string> {
    const std::string path = join_path(copy_.site().workspace, name);
    if (real_path(path) != path) return fail(Outcome::not_found, "there is no such regular file");
    return read_file(path, contract::max_judged_bytes);
  };
  Strings found;
  const contract::Observation seen{.changes = copy_.changes_since(before_), .read_file = read};
  for (auto& mismatch : contract::check(one.expect, seen)) {
    found.push_back(std::move(mismatch.message));
    // The details of content are left out: an op may have written a secret there.
    if (found.back().starts_with("changes"))
      found.back() += ": " + contract::differing_paths(member(one.expect, "changes"), seen.changes,
                                                       Masker(baseline_->secrets));
  }
  return found;
}

}  // namespace opkit::eval
