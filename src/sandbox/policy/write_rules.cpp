#include "sandbox/policy/write_rules.hpp"

#include <algorithm>

#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "sandbox/policy/folder_kinds.hpp"
#include "sandbox/policy/guarded.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit {
namespace {

// Some file systems ignore case, so a protected name is protected in every spelling.
bool same_name(std::string_view one, std::string_view other) {
  const auto lower = [](char c) { return is_letter(c) ? static_cast<char>(c | ' ') : c; };
  return std::ranges::equal(one, other, {}, lower, lower);
}

bool is_under(std::string_view path, std::string_view folder) {
  return same_name(path.substr(0, folder.size()), folder) &&
         (path.size() == folder.size() || path[folder.size()] == '/');
}

// Empty for a path that is not below the folder.
std::string_view below(std::string_view path, std::string_view folder) {
  return is_within(path, folder) ? path.substr(std::min(folder.size() + 1, path.size())) : std::string_view();
}

// Whatever ends `path` after the part `rest`.
std::string_view without(std::string_view path, std::string_view rest) {
  return path.substr(0, path.size() - rest.size() - (rest.empty() ? 0 : 1));
}

struct Protection {
  Guard guard = Guard::none;
  std::string_view root;  // A start of the path.
};

Guard guard_of_git_file(std::string_view name, bool is_nested) {
  if (same_name(name, "config") || same_name(name, "config.worktree")) return Guard::git_settings;
  if (same_name(name, "commondir")) return Guard::common_pointer;
  return is_nested && same_name(name, "gitdir") ? Guard::worktree_pointer : Guard::none;
}

// A submodule's name may hold slashes, so below `modules` any folder may be a repository.
Protection protection_in_git(std::string_view path, std::string_view inside) {
  if (inside.empty()) return {Guard::git_pointer, path};
  const bool is_nested = is_under(inside, "modules") || is_under(inside, "worktrees");
  for (int level = 0; !inside.empty() && (level == 0 || is_nested); ++level) {
    const std::string_view name = take_until(inside, '/');
    const bool names_a_repository = is_nested && level == 1 && !inside.empty();
    if (same_name(name, "hooks") && !names_a_repository) {
      const bool is_sample = inside.ends_with(".sample") && !contains(inside, "/");
      return {is_sample ? Guard::none : Guard::known_content, without(path, inside)};
    }
    if (inside.empty()) return {guard_of_git_file(name, is_nested), path};
  }
  return {};
}

Protection protection_of(const WriteRules& rules, std::string_view path) {
  for (const auto& obeyed : rules.obeyed) {
    if (is_under(path, obeyed)) return {Guard::known_content, path.substr(0, obeyed.size())};
  }
  const std::string_view inside = below(path, rules.workspace);
  for (const auto name : protected_names) {
    if (name != ".git" && is_under(inside, name) && !is_under(inside, ".claude/worktrees"))
      return {Guard::known_content, path.substr(0, path.size() - inside.size() + name.size())};
  }
  const auto in_git = within_git_folder(rules, path);
  if (in_git) return protection_in_git(path, *in_git);
  // With it, git takes the workspace itself for a repository's data once `.git` is damaged, and obeys
  // `config`.
  return inside == "HEAD" ? Protection{Guard::known_content, path} : Protection{};
}

// A link there would give a protected file's name to an unprotected one.
bool leads_to_protected(const WriteRules& rules, std::string_view path) {
  const std::string_view inside = below(path, rules.workspace);
  return within_git_folder(rules, path) ||
         (!inside.empty() &&
          std::ranges::any_of(protected_names, [&](auto name) { return is_under(name, inside); })) ||
         std::ranges::any_of(rules.obeyed, [&](const auto& obeyed) { return is_under(obeyed, path); });
}

// Only by a grant of the protected path or a part of it: `.git` does not open `.git/hooks`.
bool is_lifted(const WriteRules& rules, std::string_view path) {
  return std::ranges::any_of(rules.lifted, [&](const auto& grant) {
    return is_within(path, grant) && is_within(grant, protected_root(rules, path)) &&
           std::ranges::count(rules.git_folders, grant) == 0;
  });
}

bool is_sqlite_file_of(std::string_view path, std::string_view database) {
  return path.starts_with(database) && is_one_of(path.substr(database.size()), {"-journal", "-wal", "-shm"});
}

bool looks_temporary(std::string_view name) {
  constexpr std::size_t sed_draft = 9;
  return name.starts_with("tmp") || name.starts_with(".tmp") || name.starts_with("temp") ||
         name.ends_with(".tmp") || (name.starts_with("sed") && name.size() == sed_draft);
}

}  // namespace

Zone zone_of(const WriteRules& rules, std::string_view path) {
  const auto own = rules.zones.find(path);
  const auto* rule = own != rules.zones.end() ? &*own : rule_above(rules.zones, path);
  return rule != nullptr ? rule->second : Zone::hidden;
}

Permit permit_for(const WriteRules& rules, std::string_view path) {
  const Zone zone = zone_of(rules, path);
  if (zone == Zone::granted) return Permit::granted;
  const bool is_named_hidden = zone == Zone::hidden && rules.zones.contains(path);
  for (const auto& grant : rules.narrow_grants) {
    if (is_named_hidden || zone_of(rules, grant.path) != Zone::granted) continue;
    if (!grant.is_folder && is_sqlite_file_of(path, grant.path)) return Permit::granted;
    if (is_within(grant.path, path) && !rules.zones.contains(path)) return Permit::way_to_grant;
  }
  return zone == Zone::scratch ? Permit::scratch : Permit::refused;
}

// Outside the workspace even a short-lived file may be obeyed, so there the name alone must show a draft.
bool may_be_draft(const WriteRules& rules, std::string_view path, Creation creation) {
  if (creation.kind == EntryKind::link || rules.zones.contains(path) ||
      guard_by_name(rules, path, creation.kind) != Guard::none)
    return false;
  const std::string_view name = name_of(path);
  const bool inside = is_within(path, rules.workspace);
  return std::ranges::any_of(rules.narrow_grants, [&](const NarrowGrant& grant) {
    if (parent_of(grant.path) != parent_of(path) || zone_of(rules, grant.path) != Zone::granted) return false;
    const std::string_view own = name_of(grant.path);
    if (name.starts_with(own) || (inside && name.starts_with('.') && name.substr(1).starts_with(own)))
      return true;
    if (grant.is_folder) return false;
    if (creation.kind == EntryKind::folder) return inside && creation.is_private;
    return looks_temporary(name) || (inside && creation.is_private);
  });
}

Guard guard_by_name(const WriteRules& rules, std::string_view path, EntryKind kind) {
  const Guard guard = protection_of(rules, path).guard;
  if (kind == EntryKind::link && (guard != Guard::none || leads_to_protected(rules, path)))
    return Guard::known_content;
  return kind == EntryKind::folder && guard == Guard::git_pointer ? Guard::none : guard;
}

Guard guard_of(const WriteRules& rules, std::string_view path, EntryKind kind) {
  const Guard guard = guard_by_name(rules, path, kind);
  return guard != Guard::none && is_lifted(rules, path) ? Guard::none : guard;
}

bool must_be_file(const WriteRules& rules, std::string_view path) {
  const auto [guard, root] = protection_of(rules, path);
  if (guard == Guard::none || root != path || is_lifted(rules, path)) return false;
  if (const auto in_git = within_git_folder(rules, path))
    return guard != Guard::known_content && !in_git->empty() && !contains(*in_git, "/");
  const std::string_view name = name_of(path);
  return same_name(name, ".envrc") || name.find('.', 1) != std::string_view::npos;
}

std::optional<std::string_view> within_git_folder(const WriteRules& rules, std::string_view path) {
  for (const auto& folder : rules.git_folders) {
    if (is_within(path, folder)) return below(path, folder);
  }
  std::string_view rest = is_within(path, rules.workspace) ? below(path, rules.workspace) : path;
  while (!rest.empty()) {
    const std::string_view name = take_until(rest, '/');
    if (same_name(name, ".git")) return rest;
    if (is_dependency_folder(name)) break;
  }
  return std::nullopt;
}

bool holds_refs(const WriteRules& rules, std::string_view path) {
  return std::ranges::any_of(rules.git_folders, [&](const std::string& folder) {
    const std::string_view inside = below(path, folder);
    const auto names = {"refs", "packed-refs", "reftable", "HEAD", "config", "worktrees"};
    const bool is_worktrees_index =
        parent_of(parent_of(path)) == folder + "/worktrees" && name_of(path).starts_with("index");
    return path == folder || (!inside.empty() && !is_worktrees_index &&
                              std::ranges::any_of(names, [&](auto name) { return is_under(inside, name); }));
  });
}

bool is_removed_only_by_git(const WriteRules& rules, std::string_view path) {
  return !within_git_folder(rules, path) || path == join_path(rules.workspace, ".git");
}

std::string protected_root(const WriteRules& rules, std::string_view path) {
  const Protection protection = protection_of(rules, path);
  return std::string(protection.guard == Guard::none ? path : protection.root);
}

}  // namespace opkit
