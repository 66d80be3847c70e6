#include "sandbox/broker/gate.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/base/paths.hpp"
#include "sandbox/broker/caller.hpp"
#include "sandbox/broker/capabilities.hpp"
#include "sandbox/policy/obeyed_paths.hpp"
#include "sandbox/policy/route_files.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit::broker {
namespace {

constexpr std::size_t most_refusals = 200;

// A name that the program made up will be another one next time. cargo makes `target` under such a name.
std::string grant_for_entry(const std::string& path, Creation creation) {
  std::string folder(parent_of(path));
  if (creation.is_private) return folder;
  const std::string_view name = name_of(path);
  const bool is_cargos = creation.kind == EntryKind::folder && name.starts_with("target") &&
                         name.size() == std::string_view("targetXXXXXX").size() &&
                         exists(folder + "/Cargo.toml");
  return is_cargos ? folder + "/target" : path;
}

}  // namespace

Gate::Gate(const Setting& setting, const Resolver& resolver)
    : setting_(setting), resolver_(resolver), rules_(setting.rules), tips_(setting) {}

// It takes git to find them, which a call that writes nothing is spared.
void Gate::learn_obeyed_paths() {
  if (std::exchange(knows_obeyed_paths_, true)) return;
  const FullCapabilities for_helpers;
  const auto paths = obeyed_paths(setting_.context, setting_.repository);
  if (!paths) throw std::runtime_error(paths.error().message);
  for (const auto& path : *paths)
    rules_.obeyed.push_back(join_path(rules_.workspace, relative_to(path, setting_.context.workspace)));
}

// The folders above a granted path may be the sandbox's own.
bool Gate::lacks_folder(const Place& place) const {
  if (place.is_on_host || is_within(place.path, rules_.workspace)) return false;
  if (const Zone above = zone_of(rules_, parent_of(place.path));
      above == Zone::granted || above == Zone::read_only)
    return false;
  if (setting_.paths) return setting_.paths->moves(parent_of(place.path));
  FileStatus folder{};
  const auto hosts = status_of(std::string(parent_of(place.path)));
  return fstat(place.folder.get(), &folder) == 0 &&
         (!hosts || hosts->st_dev != folder.st_dev || hosts->st_ino != folder.st_ino);
}

bool Gate::is_draft(std::string_view path) const {
  for (; !drafts_.empty() && path.size() > 1; path = parent_of(path)) {
    if (drafts_.contains(path)) return true;
  }
  return false;
}

bool Gate::is_fixed(const Place& place) const {
  if (place.path == rules_.workspace) return true;
  if (is_writable(place.path)) return false;
  const auto inside = rules_.zones.lower_bound(place.path + '/');
  const bool holds_a_zone = inside != rules_.zones.end() && is_within(inside->first, place.path);
  return zone_of(rules_, place.path) == Zone::scratch &&
         (holds_a_zone || rules_.zones.contains(place.path) ||
          (place.is(S_IFDIR) && setting_.use_by_others(place.path) == UseByOthers::needed));
}

bool Gate::is_writable(const std::string& path) const {
  return permit_for(rules_, path) == Permit::granted || is_draft(path);
}

Ruling Gate::judge_below(const std::string& path, EntryKind kind) {
  Permit permit = is_draft(path) || (kind == EntryKind::folder && ways_.contains(path))
                      ? Permit::granted
                      : permit_for(rules_, path);
  if (permit == Permit::way_to_grant)
    permit = zone_of(rules_, path) == Zone::scratch ? Permit::scratch : Permit::refused;
  if (permit == Permit::scratch && setting_.paths && setting_.paths->lies_in_sealed(path)) return {};
  if (permit == Permit::scratch && setting_.use_by_others(path) == UseByOthers::stand_in) return {};
  if (permit != Permit::granted) return {permit};
  if (is_route_file(setting_.context, relative_to(path, rules_.workspace))) return {};
  learn_obeyed_paths();
  return {permit, guard_of(rules_, path, kind)};
}

OrErrno<Ruling> Gate::judge(Place& place, Creation creation) {
  if (!place.status && !is_writable(place.path)) {
    const bool leads_on =
        creation.kind == EntryKind::folder && permit_for(rules_, place.path) == Permit::way_to_grant;
    // The host may have an entry of that name which the sandbox does not show.
    if ((leads_on || may_be_draft(rules_, place.path, creation)) && !link_status_of(place.path))
      (leads_on ? ways_ : drafts_).insert(place.path);
  }
  const Ruling ruling = judge_below(place.path, creation.kind);
  if (ruling.permit == Permit::refused) return errno_of(refuse(place.path, creation));
  const bool is_beside_copy =
      setting_.paths && setting_.paths->has_copies() && !setting_.paths->moves(place.path);
  if (ruling.permit != Permit::scratch && is_beside_copy) return errno_of(EROFS);
  if (ruling.permit == Permit::scratch && !place.status && !place.name.starts_with('.') &&
      rules_.zones.contains(parent_of(place.path)) && made_in_scratch_.size() < most_refusals)
    made_in_scratch_.insert(place.path);
  if (ruling.permit == Permit::scratch || !lacks_folder(place)) return ruling;
  // A view cannot take in what appears on the host.
  if (setting_.journal == nullptr) return place.status ? OrErrno<Ruling>(ruling) : errno_of(EROFS);
  place.folder = open_folder_exactly(AT_FDCWD, std::string(parent_of(place.path)).c_str());
  place.is_on_host = true;
  const int error = place.folder ? place.look() : errno;
  return error == 0 ? OrErrno<Ruling>(ruling) : errno_of(error);
}

int Gate::save(const std::string& path, const std::optional<FileStatus>& status, Ruling ruling, Stake stake) {
  if (ruling.permit != Permit::granted || setting_.journal == nullptr) return 0;
  if (setting_.announce) setting_.announce(path);
  if (holds_refs(rules_, path)) {
    if (const int error = tips_.begin_writing(); error != 0) return error;
  }
  return setting_.journal->save(path, status, stake);
}

int Gate::conclude(int error, const Place& place) {
  if (setting_.journal != nullptr) setting_.journal->conclude(error == 0);
  if (error == 0 && place.is_on_host && !setting_.show(place.path))
    throw std::runtime_error("cannot put " + place.path + " into the sandbox");
  // The folders that lead to the workspace are read-only, also inside /tmp or the home.
  if (error == EROFS && place.folder && zone_of(rules_, place.path) == Zone::scratch) refuse(place.path);
  return error;
}

int Gate::conclude_removal(int error, const Place& place) {
  conclude(error, place);
  if (error != 0) return error;
  drafts_.erase(place.path);
  if (setting_.journal != nullptr) setting_.journal->note_gone(place.path);
  return 0;
}

void Gate::note(const std::string& path, Refusal::Cause cause, std::string grant) {
  const auto known = std::ranges::find(refusals_, path, &Refusal::path);
  if (known == refusals_.end() && refusals_.size() < most_refusals)
    refusals_.push_back({path, cause, std::move(grant)});
}

int Gate::refuse(const std::string& path, Creation creation) {
  const auto own = rules_.zones.find(path);
  const auto* rule = own != rules_.zones.end() ? &*own : rule_above(rules_.zones, path);
  const auto* outer = rule != nullptr ? rule_above(rules_.zones, rule->first) : nullptr;
  const bool is_hidden = rule != nullptr && rule->second == Zone::hidden && outer != nullptr;
  if (is_route_file(setting_.context, relative_to(path, rules_.workspace))) {
    note(path, Refusal::Cause::is_route, "");
  } else if (is_hidden) {
    note(path, Refusal::Cause::is_hidden, rule->first);
  } else if (setting_.stand_ins.contains(path) || guard_of(rules_, path, creation.kind) != Guard::none) {
    note(path, Refusal::Cause::is_protected, protected_root(rules_, path));
  } else if (const auto in_git = within_git_folder(rules_, path); in_git && !in_git->empty()) {
    const bool is_own =
        std::ranges::any_of(rules_.git_folders, [&](const auto& folder) { return is_within(path, folder); });
    note(path, Refusal::Cause::not_granted,
         is_own ? rules_.workspace + "/.git" : path.substr(0, path.size() - in_git->size() - 1));
  } else {
    note(path, Refusal::Cause::not_granted, grant_for_entry(path, creation));
  }
  // What the kernel itself would say at this level.
  return !setting_.paths && !is_hidden ? EROFS : EACCES;
}

int Gate::refuse_unseen(const Unresolved& unresolved, Creation creation) {
  const std::string& path = unresolved.path;
  if (unresolved.error != ENOENT || path.empty()) return unresolved.error;
  const Zone zone = zone_of(rules_, path);
  if ((zone == Zone::hidden || zone == Zone::scratch) && is_folder(std::string(parent_of(path)))) {
    refuse(path, creation);
    if (zone == Zone::scratch && unseen_.size() < most_refusals) unseen_.insert(path);
  }
  return unresolved.error;
}

void Gate::drop(const std::string& path) {
  if (refusals_.size() == most_refusals && std::ranges::count(refusals_, path, &Refusal::path) == 0)
    refusals_.pop_back();
  refuse(path);
  std::ranges::find(refusals_, path, &Refusal::path)->is_dropped = true;
}

Strings Gate::left_in_scratch() const {
  Strings left;
  for (const auto& path : made_in_scratch_) {
    if (const auto place = resolver_.place_at(path); place && place->status) left.push_back(path);
  }
  return left;
}

std::vector<Refusal> Gate::finish() {
  for (const auto& path : std::exchange(drafts_, {})) {
    auto place = resolver_.place_at(path);
    const bool is_on_host = place && lacks_folder(*place);
    if (!place || !place->status) continue;
    remove_tree(is_on_host ? path : join_path(own_link(place->folder), place->name));
    // In the sandbox's own folders it would have gone anyway.
    if (zone_of(rules_, path) != Zone::scratch) drop(path);
  }
  tips_.end_writing();
  return refusals();
}

std::vector<Refusal> Gate::refusals() {
  std::vector<Refusal> standing = refusals_;
  // The command has since made that folder in its own /tmp or home, as it would have where there was none.
  std::erase_if(standing, [&](const Refusal& refusal) {
    return unseen_.contains(refusal.path) && resolver_.place_at(refusal.path);
  });
  return standing;
}

}  // namespace opkit::broker
