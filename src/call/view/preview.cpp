#include "call/view/preview.hpp"

#include <algorithm>

#include "call/result.hpp"
#include "core/base/json.hpp"
#include "core/output/diff.hpp"
#include "sandbox/policy/secret_files.hpp"
#include "sandbox/process/child.hpp"

namespace opkit {
namespace {

constexpr std::size_t max_diffed_files = 100;

std::string folder_to_cover(const Context& context, std::string path) {
  if (is_within(path, context.workspace)) return context.workspace;
  while (!is_folder(path)) path = std::string(parent_of(path));
  return path;
}

FileVersion version_of(const FileState& state) {
  const mode_t mode = state.status.st_mode;
  if (!S_ISREG(mode)) return {mode, state.fingerprint};
  auto content = read_file(state.source, max_diffed_size);
  return {mode, content ? std::optional(std::move(*content)) : std::nullopt};
}

// The policy knows only the files that were there before. A new .env file is as secret as an old one.
bool is_secret(const Policy& policy, const Change& change) {
  return policy.access_to(change.path) == Access::hidden ||
         (change.kind == ChangeKind::added && is_secret_name(name_of(change.path)));
}

}  // namespace

bool LazyView::loses_connections(const Grants& grants) {
  return !keeps_connections(grants) && (grants.network || !grants.hosts.empty() || !grants.sockets.empty());
}

bool LazyView::adds(const std::string& path) const {
  const std::string normal = normal_path(path);
  return files_.contains(relative_to(normal, context_.workspace)) ||
         (used_ && view_ && exists(view_->place_of(normal)));
}

bool LazyView::become_copy() {
  if (is_copy_ || used_) return false;
  view_.reset();
  return is_copy_ = true;
}

void LazyView::note_attempt(std::optional<Error> fault) {
  used_ = used_ || !fault;
  fault_ = std::move(fault);
}

Result<void> LazyView::enter(const Plan& plan, const Secrets& secrets, Launch& launch) {
  if (!view_ || plan.op != op_) {
    op_.reset();
    secrets_ = secrets;
    if (auto taken = take_policy(plan, launch.policy); !taken) return taken;
    op_ = plan.op;
  }
  // Each call gets a new work folder, as the kernel may not have let go of the last call's mount yet.
  for (auto& overlay : policy_.overlays) {
    if (auto made = make_folders(overlay.work += '+'); !made) return made;
  }
  launch.policy = policy_;
  launch.fill_overlays = [this, &launch] { return fill_overlays(launch.policy); };
  if (is_copy_) {
    if (is_within(launch.program, context_.workspace)) launch.program = view_->place_of(launch.program);
    launch.environment["PWD"] = launch.cwd = view_->place_of(launch.cwd);
  }
  return view_->mark();
}

Result<void> LazyView::take_policy(const Plan& plan, const Policy& policy) {
  auto overlays = std::move(policy_.overlays);
  policy_ = policy;
  policy_.paths.erase(std::exchange(policy_.cache, {}));
  for (auto& [path, access] : policy_.paths) {
    if (access == Access::connect && !(for_test_ && keeps_connections(plan.op->grants)))
      access = Access::hidden;
  }
  if (!view_) {
    auto made = make_view();
    if (auto added = made.and_then([&](View& view) { return view.add_files(files_); }); !added) return added;
    view_ = std::move(*made);
    overlays = view_->layers();
  }
  if (is_copy_) return lead_to_copy(plan.resolved_grants);
  policy_.overlays = std::move(overlays);
  return lead_to_overlays();
}

Result<View> LazyView::make_view() {
  if (is_copy_) {
    auto view = View::private_copy(context_, context_.workspace);
    const auto filled = view.and_then([&](View& made) { return made.fill(policy_); });
    if (!filled) return fail(filled.error());
    return view;
  }
  std::set<std::string> folders;
  if (for_test_) folders.insert(context_.workspace);
  for (const auto& [path, access] : policy_.paths) {
    if (access == Access::write) folders.insert(folder_to_cover(context_, path));
  }
  return View::overlay(context_, folders);
}

Result<void> LazyView::lead_to_overlays() {
  for (const auto& [path, access] : policy_.paths) {
    if (!used_ || access != Access::write || !view_->place_of(path).empty()) continue;
    return fail(Outcome::unavailable,
                "the view of an earlier step does not cover " + spell_path(context_, path),
                "test this op without setup");
  }
  // An added file covers the real one, which then needs no hiding.
  std::erase_if(policy_.paths, [&](const auto& rule) {
    return rule.second == Access::hidden &&
           files_.contains(relative_to(normal_path(rule.first), context_.workspace));
  });
  return {};
}

// The copies have other inodes and change times than git's index holds, so git would rewrite that.
Result<void> LazyView::fill_overlays(Policy& launched) {
  for (auto& [name, text] : launched.home_files) {
    if (name.starts_with(".gitconfig")) text += "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n";
  }
  return view_->fill_overlays(policy_);
}

// The real workspace stays readable, since built programs name it in their library paths.
Result<void> LazyView::lead_to_copy(const ResolvedGrants& resolved_grants) {
  for (const auto& grant : resolved_grants.paths) {
    if (grant.access != Access::write || is_within(grant.path, context_.workspace)) continue;
    return fail(Outcome::unavailable,
                "without overlays there is no throwaway view of " + spell_path(context_, grant.path),
                "run `opkit doctor` to see how to get the full sandbox");
  }
  policy_.workspace = view_->root();
  for (auto& [path, access] : policy_.paths) {
    if (access == Access::write) access = Access::read;
  }
  policy_.paths[view_->root()] = Access::read;
  for (const auto& grant : resolved_grants.paths) {
    // A grant must never follow a link back into the real tree.
    if (const std::string place = view_->place_of(grant.path);
        grant.access == Access::write && resolve_path(place) == place)
      policy_.paths[place] = Access::write;
  }
  return {};
}

Result<std::vector<FileChange>> LazyView::changes() const {
  std::vector<FileChange> listed;
  if (!view_) return listed;
  const auto found = view_->changes(TypeChanges::modified);
  if (!found) return fail(found.error());
  const Masker masker(secrets_);
  for (const auto& change : *found)
    listed.push_back({masker.mask(spell_path(context_, change.path)), change.kind});
  return listed;
}

void LazyView::report(std::size_t budget, CallResult& result) const {
  if (!view_) return;
  const auto found = view_->changes(TypeChanges::deleted_and_added);
  const Masker masker(secrets_);
  if (!found) {
    result.outcome = found.error().outcome;
    result.message = "what the preview changed is not known: " + to_utf8(masker.mask(found.error().message));
    return;
  }
  std::vector<FileChange> listed;
  std::string diff;
  std::size_t size = 0;
  bool diff_cut = false;
  for (const auto& change : *found) {
    const std::string name = spell_path(context_, change.path);
    FileChange entry{masker.mask(name), change.kind};
    size += dump_json(changes_json({{entry}})).size() - 1;
    if (size >= budget) break;
    listed.push_back(std::move(entry));
    diff_cut = diff_cut || diff.size() > budget || listed.size() > max_diffed_files;
    if (!diff_cut && !is_secret(policy_, change))
      diff += file_diff(name, version_of(change.before), version_of(change.after), masker);
  }
  const std::size_t omitted = found->size() - listed.size();
  if (omitted > 0)
    result.notes.push_back(fmt::format("only {} of {} changes are listed", listed.size(), found->size()));
  if (diff_cut || diff.size() > budget) result.notes.emplace_back("only the start of the diff is shown");
  result.changes = {std::move(listed), omitted, std::string(utf8_head(diff, budget))};
}

Result<std::string> LazyView::read(const std::string& name, std::size_t limit) const {
  if (!view_) return fail(Outcome::not_found, "there is no such file");
  return view_->read(name, limit, policy_).map([&](const std::string& text) {
    return Masker(secrets_).mask(text);
  });
}

}  // namespace opkit
