#include "features/eval/stage.hpp"

#include <algorithm>

#include "call/ledger/git.hpp"
#include "call/pipeline.hpp"
#include "call/record.hpp"
#include "call/view/preview.hpp"
#include "call/view/snapshot.hpp"
#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/op/definition.hpp"
#include "core/store/context.hpp"
#include "features/contract/expectation.hpp"
#include "opkit/outcome.hpp"
#include "sandbox/policy/confinement.hpp"
#include "sandbox/policy/trust.hpp"

namespace opkit::eval {
namespace {

// Tracked paths in which a copy differs from the workspace.
struct Differences {
  std::string left_out;  // Each name ends in a NUL, as in `rewritten`.
  std::string rewritten;
  Strings submodules;
};

Result<Differences> find_differences(const Context& context, const std::string& copy,
                                     const Repository& repository) {
  const auto tracked = git_output(context, repository, {.argv = {"ls-files", "-z"}});
  if (!tracked) return fail(tracked.error());
  Differences found;
  for (const auto name : split(*tracked, '\0')) {
    const std::string path = normal_path(join_path(repository.root, name));
    if (path == repository.root || !is_within(path, repository.root)) continue;
    const auto copied = state_of(path);
    const auto real = copied.and_then(
        [&](const auto&) { return state_of(join_path(context.workspace, relative_to(path, copy))); });
    if (!real) return fail(real.error());
    if (!copied->exists()) {
      if (real->exists()) found.left_out.append(name) += '\0';
    } else if (copied->is_folder()) {
      found.submodules.push_back(path);
    } else if (copied->fingerprint != real->fingerprint) {  // A link with another target.
      found.rewritten.append(name) += '\0';
    }
  }
  return found;
}

Result<void> edit_index(const Context& context, const std::string& copy, const std::string& root) {
  const auto repository = repository_at(root);
  if (!repository || !is_within(repository->git_dir, copy)) return {};
  const auto edit = [&](Strings argv, const std::string& paths) {
    return git_output(context, *repository,
                      {.argv = std::move(argv),
                       .write = {repository->git_dir},
                       .environment = {{"GIT_LITERAL_PATHSPECS", "1"}},
                       .input = paths});
  };
  auto found = find_differences(context, copy, *repository);
  if (found && !found->left_out.empty()) {
    // What is staged would show in a diff too.
    found = edit({"reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul"}, found->left_out)
                .and_then([&](const std::string&) { return find_differences(context, copy, *repository); });
  }
  if (!found) return fail(found.error());
  if (const std::string paths = found->left_out + found->rewritten; !paths.empty()) {
    if (auto marked = edit({"update-index", "--skip-worktree", "-z", "--stdin"}, paths); !marked)
      return fail(marked.error());
  }
  for (const auto& submodule : found->submodules) {
    if (auto edited = edit_index(context, copy, submodule); !edited) return edited;
  }
  return {};
}

// Makes git in `copy` pass over the tracked paths that copying the context's workspace left out or rewrote.
// They would show as changes, and a diff would print what was left out.
Result<void> hide_copying_from_git(const Context& context, const std::string& copy) {
  return edit_index(context, copy, copy);
}

tl::unexpected<Error> not_in_evaluation(const Op& op, std::string_view reason) {
  return fail(Outcome::denied, fmt::format("{} {}, so no evaluation runs it", op.name, reason));
}

// Refuses an op whose effects would outlast the copy of the workspace that it runs in.
Result<ResolvedGrants> grants_in_evaluation(const Context& context, const Op& op) {
  const Grants& grants = op.grants;
  if (!grants.sandbox) return not_in_evaluation(op, "is unconfined");
  if (LazyView::loses_connections(grants))
    return not_in_evaluation(op, "can make changes through the network or a socket");
  auto resolved_grants = resolve_grants(context, grants);
  if (!resolved_grants) return resolved_grants;
  for (const auto& grant : resolved_grants->paths) {
    if (grant.access == Access::write && !is_within(grant.path, context.workspace))
      return not_in_evaluation(op, "writes outside the workspace");
  }
  return resolved_grants;
}

Result<void> keep_keys_from(const Op& op, const Secrets& keys) {
  for (const auto& [key, value] : keys) {
    if (asks_for_variable(op.grants, key))
      return not_in_evaluation(op, fmt::format("asks for {}, the model's own key", key));
  }
  return {};
}

// Grants inside the workspace move to the copy, and the others stay where they are.
std::shared_ptr<const Op> op_for_copy(const Context& context, const Op& real) {
  auto op = std::make_shared<Op>(real);
  for (auto* grants : {&op->grants.read, &op->grants.write, &op->grants.sockets}) {
    for (auto& written : *grants) {
      const bool from_home = written == "~" || written.starts_with("~/");
      const std::string path =
          normal_path(from_home ? context.home + written.substr(1) : join_path(context.workspace, written));
      written = relative_to(path, context.workspace) + (written.ends_with('/') ? "/" : "");
    }
  }
  return op;
}

// Files in .git that are no change: the index, which reading may rewrite, and objects and reflogs.
bool is_gits_bookkeeping(std::string_view name) {
  const auto parts = split(name, '/');
  auto part = std::ranges::find(parts, ".git");
  if (part == parts.end() || part + 1 == parts.end()) return false;
  // A submodule's data lies some levels down.
  for (++part; part != parts.end() && !is_one_of(*part, {"logs", "objects"}); ++part) {
    if (is_one_of(*part,
                  {"HEAD", "refs", "packed-refs", "reftable", "config", "config.worktree", "info", "hooks"}))
      return false;
  }
  return true;
}

Result<View> copy_workspace(const Context& context, const Strings& left_out, const View* spent = nullptr) {
  if (is_within(temp_root(context.variable("TMPDIR")), context.workspace)) {
    return fail(Outcome::unavailable, "the temporary folder lies in the workspace that is to be copied",
                "set TMPDIR to a folder outside it");
  }
  Policy shown;
  shown.paths[context.workspace] = Access::write;
  for (const auto& path : left_out) shown.paths[path] = Access::hidden;
  auto copy = View::temporary_copy(context, context.workspace, "opkit-eval-");
  if (auto filled = copy ? copy->fill(shown, spent) : Result<void>(); !filled) {
    return fail(filled.error().outcome, "each run needs a copy of the workspace: " + filled.error().message,
                "evaluate in a checkout without build output, with room in TMPDIR");
  }
  return copy;
}

}  // namespace

Result<Baseline> take_baseline(const Context& context, const Catalog& catalog, const Strings& left_out,
                               const Secrets& keys) {
  const auto resolved_grants = require_state(context).and_then([&] { return resolve_grants(context, {}); });
  if (!resolved_grants) return fail(resolved_grants.error());
  const auto usual = confine(context, *resolved_grants, {}, "");
  if (!usual) return fail(usual.error());
  Strings hidden;
  for (const auto& [path, access] : usual->policy.paths) {
    if (access == Access::hidden && is_within(path, context.workspace)) hidden.push_back(path);
  }
  Strings not_copied = hidden;
  for (const auto& path : left_out) not_copied.push_back(resolve_path(path).value_or(path));
  auto copy = copy_workspace(context, not_copied);
  if (!copy) return fail(copy.error());
  Baseline baseline{context, catalog, std::move(*copy), std::move(hidden)};
  if (const auto edited = hide_copying_from_git(context, baseline.copy.root()); !edited)
    baseline.notes.push_back("git may show the cases as a deleted file: " + edited.error().message);
  baseline.secrets = with_callers_tokens(context, without_stand_ins(keys));
  for (const auto& op : catalog.ops) {
    baseline.secrets.merge(available_secrets(context, op.grants.secrets));
    const auto allowed =
        grants_in_evaluation(context, op)
            .and_then([&](const ResolvedGrants& its) { return require_trust(context, op, its); })
            .and_then([&](const Trust&) { return keep_keys_from(op, keys); });
    if (!allowed) baseline.refusals.emplace(op.name, allowed.error());
  }
  return baseline;
}

Result<Json> describe_files(const Baseline& baseline) {
  const std::string root = baseline.copy.root();
  Snapshot states;
  if (auto added = add_tree(states, root, root, ClosedFolders::fail); !added) return fail(added.error());
  Json files = Json::array();
  for (auto& [path, state] : states) {
    const std::string name = relative_to(path, root);
    if (path == root || is_gits_bookkeeping(name)) continue;
    state.pin();
    std::string fingerprint = state.fingerprint.value_or("");
    if (is_within(fingerprint, root)) fingerprint.replace(0, root.size(), baseline.context.workspace);
    files.push_back(Json::array({name, state.status.st_mode, fingerprint}));
  }
  return files;
}

Result<Stage> Stage::make(const Baseline& baseline, const Case& one, std::optional<Stage> spent) {
  auto copy = copy_workspace(baseline.copy.context(), {}, spent ? &spent->copy_ : nullptr);
  return copy.and_then([&](View& view) { return view.add_files(one.files); })
      .and_then([&] { return one.watches_files() ? copy->mark() : Result<void>(); })
      .map([&] { return Stage(baseline, std::move(*copy)); });
}

// From the copy, the op must get the same grants and hidden files as from the real workspace.
Result<void> Stage::admit(const Op& real, const ResolvedGrants& real_grants, const Plan& plan) const {
  const Context context = copy_.context();
  if (plan.resolved_grants.asks != real_grants.asks)
    return not_in_evaluation(real, "reaches other paths from a copy of the workspace");
  if (baseline_->hidden.empty()) return {};
  const auto confined = confine(context, plan.resolved_grants, plan.op->grants, "");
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
  const Context context = copy_.context();
  const auto refuse = [&](const Error& error) { return refuse_call(context, op, error, options); };
  const auto real = baseline_->catalog.find(op);
  if (!real) return refuse(real.error());
  if (const auto refused = baseline_->refusals.find(op); refused != baseline_->refusals.end())
    return refuse(refused->second);
  const auto resolved_grants = grants_in_evaluation(baseline_->context, **real);
  const auto trust = resolved_grants.and_then(
      [&](const ResolvedGrants& its) { return require_trust(baseline_->context, **real, its); });
  if (!trust) return refuse(trust.error());
  auto authorised = authorise_call(
      context,
      {.op = op_for_copy(baseline_->context, **real), .arguments = arguments, .carried_trust = *trust},
      options);
  if (!authorised) return std::move(authorised.error());
  if (const auto admitted = admit(**real, *resolved_grants, authorised->plan); !admitted)
    return refuse(admitted.error());
  return perform_call(context, *authorised, options, random_id());
}

Strings Stage::file_failures(const Case& one) const {
  if (!one.watches_files()) return {};
  const std::string start = baseline_->copy.root();
  const auto changes = copy_.changes(TypeChanges::modified, [&](const std::string& path) {
    return is_gits_bookkeeping(relative_to(path, start));
  });
  if (!changes) return {"changes: not known: " + Masker(baseline_->secrets).mask(changes.error().message)};
  contract::Observation seen;
  for (const auto& change : *changes) seen.changes.push_back({relative_to(change.path, start), change.kind});
  seen.read_file = [this](const std::string& name) { return copy_.read(name, contract::max_judged_bytes); };
  Strings found;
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
