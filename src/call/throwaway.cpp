#include "call/throwaway.hpp"

#include <unistd.h>

#include "call/workspace_copy.hpp"
#include "sandbox/policy/placeholders.hpp"
#include "sandbox/process/child.hpp"

namespace opkit {
namespace {

bool has_link_above(const std::string& path) {
  const std::string parent(parent_of(path));
  return resolve_path(parent) != parent;
}

void add_paths_below(const std::string& folder, const std::string& as, std::set<std::string>& paths) {
  for (const auto& entry : readable_entries(folder)) {
    paths.insert(join_path(as, entry.name));
    if (entry.type == EntryType::folder)
      add_paths_below(join_path(folder, entry.name), join_path(as, entry.name), paths);
  }
}

// An overlay shows the upper folder's mode, so that must be the real one's.
Result<void> make_folders_like(const std::string& folder, const std::string& real) {
  if (is_folder(folder)) return {};
  return make_folders_like(std::string(parent_of(folder)), std::string(parent_of(real)))
      .and_then([&] { return make_folders(folder); })
      .map([&] {
        const auto status = status_of(real);
        chmod(folder.c_str(), status ? (status->st_mode & ALLPERMS) | S_IRWXU : 0755);
      });
}

}  // namespace

bool Throwaway::adds(const std::string& path) const {
  return files_.contains(relative_to(normal_path(path), site_.workspace));
}

bool Throwaway::become_copy() {
  if (is_copy_ || used_) return false;
  preview_.reset();
  return is_copy_ = true;
}

void Throwaway::note_attempt(std::optional<Error> fault) {
  used_ = used_ || !fault;
  fault_ = std::move(fault);
}

Result<void> Throwaway::enter(const Plan& plan, const Secrets& secrets, Launch& launch) {
  if (!preview_ && !scratch_) {
    secrets_ = secrets;
    policy_ = launch.policy;
    for (const auto& grant : plan.reach.paths) {
      if (needs_placeholder(grant) && grant.is_file) placeholders_.insert(grant.path);
    }
    auto made = is_copy_ ? make_copy(plan.reach) : make_overlay(plan.reach);
    if (made = made.and_then([&] { return add_files(); }); !made) return made;
    for (const auto& [path, access] : launch.policy.paths) {
      if (access == Access::connect)
        policy_.paths[path] = keeps_connections(plan.op->grants) ? access : Access::hidden;
    }
  }
  // The kernel may not have let go of the last call's mount yet.
  for (auto& overlay : policy_.overlays) {
    if (auto made = make_folders(overlay.work += '+'); !made) return made;
  }
  launch.policy = policy_;
  if (is_copy_) {
    if (is_within(launch.program, site_.workspace)) launch.program = layer_path(launch.program);
    launch.environment["PWD"] = launch.cwd = layer_path(launch.cwd);
  }
  if (watched_) before_ = snapshot(touched_paths());
  return {};
}

Result<void> Throwaway::make_overlay(const Reach& reach) {
  auto preview = Preview::begin(site_, reach, policy_, {site_.workspace});
  if (!preview) return fail(preview.error());
  preview_.emplace(std::move(*preview));
  // An added file covers the real one, which then needs no hiding.
  std::erase_if(policy_.paths,
                [&](const auto& rule) { return rule.second == Access::hidden && adds(rule.first); });
  return {};
}

// The real workspace stays readable, since built programs name it in their library paths.
Result<void> Throwaway::make_copy(const Reach& reach) {
  for (const auto& grant : reach.paths) {
    if (grant.access != Access::write || is_within(grant.path, site_.workspace)) continue;
    return fail(Outcome::unavailable,
                "without overlays there is no throwaway view of " + spell_path(site_, grant.path),
                "run `opkit doctor` to see how to get the full sandbox");
  }
  auto scratch = ScratchFolder::make(site_);
  if (!scratch) return fail(scratch.error());
  copy_ = join_path(scratch_.emplace(std::move(*scratch)).path(), name_of(site_.workspace));
  if (auto copied = copy_workspace(site_.workspace, policy_, copy_); !copied) return copied;

  policy_.paths.erase(std::exchange(policy_.cache, {}));
  policy_.needed_whole.clear();
  for (auto& [path, access] : policy_.paths) access = std::min(access, Access::read);
  policy_.paths[copy_] = Access::read;
  for (const auto& grant : reach.paths) {
    if (grant.access != Access::write || is_left_to_the_command(reach, grant)) continue;
    const std::string path = layer_path(grant.path);
    // A grant must never follow a link back into the real tree.
    if (resolve_path(path) != path) continue;
    if (auto made = needs_placeholder(grant) ? make_placeholder(path, grant.is_file) : Result<void>(); !made)
      return made;
    policy_.paths[path] = Access::write;
  }
  return {};
}

Result<void> Throwaway::add_files() {
  for (const auto& [name, content] : files_) {
    const std::string real = join_path(site_.workspace, name);
    const std::string path = layer_path(real);
    if (has_link_above(real) || has_link_above(path) || is_folder(real)) {
      return fail(Outcome::bad_config,
                  fmt::format("the file {} is a folder or lies behind a link", in_quotes(name)),
                  "give it another path");
    }
    unlink(path.c_str());
    placeholders_.erase(real);
    auto written = make_folders_like(std::string(parent_of(path)), std::string(parent_of(real)));
    if (written) written = write_runnable(path, content, content.starts_with("#!") ? 0755 : 0644);
    if (!written) return written;
  }
  return {};
}

std::string Throwaway::layer_path(const std::string& path) const {
  if (is_copy_) return normal_path(join_path(copy_, relative_to(path, site_.workspace)));
  for (const auto& overlay : policy_.overlays) {
    if (is_within(path, overlay.folder))
      return normal_path(join_path(overlay.upper, relative_to(path, overlay.folder)));
  }
  return {};
}

std::string Throwaway::locate(const std::string& path) const {
  std::string own = layer_path(path);
  if (own.empty() || has_link_above(own)) return {};
  if (const auto status = link_status_of(own)) {
    const bool whiteout = S_ISCHR(status->st_mode);
    return whiteout || (placeholders_.contains(path) && is_untouched_placeholder(own)) ? "" : own;
  }
  return is_copy_ || deleted_.contains(path) || has_link_above(path) ? "" : path;
}

std::set<std::string> Throwaway::touched_paths() {
  std::set<std::string> paths;
  if (is_copy_) add_paths_below(copy_, site_.workspace, paths);
  deleted_.clear();
  for (const auto& overlay : policy_.overlays) {
    std::vector<Change> changes;
    find_changes(overlay, changes);
    for (const auto& change : changes) {
      if (change.kind == ChangeKind::deleted) deleted_.insert(change.path);
      for (std::string_view path = change.path; path != overlay.folder; path = parent_of(path))
        paths.emplace(path);
    }
  }
  return paths;
}

Snapshot Throwaway::snapshot(const std::set<std::string>& paths) const {
  Snapshot states;
  for (const auto& path : paths) states[path] = state_of(locate(path));
  return states;
}

std::vector<Change> Throwaway::changes() {
  if (!used_) return {};
  std::set<std::string> paths = touched_paths();
  for (const auto& path : paths) {
    if (!is_copy_ && !before_.contains(path))
      before_[path] = has_link_above(path) ? FileState{} : state_of(path);
  }
  for (const auto& [path, state] : before_) paths.insert(path);
  auto changes = compare_snapshots(before_, snapshot(paths));
  const Masker masker(secrets_);
  for (auto& change : changes) change.path = masker.mask(spell_path(site_, change.path));
  return changes;
}

Result<std::string> Throwaway::read(const std::string& name, std::size_t limit) {
  if (!is_copy_) touched_paths();
  const std::string real = normal_path(join_path(site_.workspace, name));
  const std::string path = used_ && is_within(real, site_.workspace) ? locate(real) : "";
  const auto status = link_status_of(path);
  if (!status || (path == real && policy_.access_to(real) == Access::hidden))
    return fail(Outcome::not_found, "there is no such file");
  if (!S_ISREG(status->st_mode)) return fail(Outcome::invalid, "it is not a regular file");
  const auto content = read_file(path, limit);
  if (!content) return fail(content.error().outcome, "it is unreadable, or over " + format_size(limit));
  return Masker(secrets_).mask(*content);
}

}  // namespace opkit
