#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/base/paths.hpp"
#include "sandbox/broker/caller.hpp"
#include "sandbox/broker/performer.hpp"

namespace opkit::broker {
namespace {

int rename_error(const Place& from, const Place& to, int flags) {
  const bool exchanges = (flags & RENAME_EXCHANGE) != 0;
  if (from.final_dots != 0) return EBUSY;
  if (to.final_dots != 0) return (flags & RENAME_NOREPLACE) != 0 ? EEXIST : EBUSY;
  if (!from.status || (exchanges && !to.status)) return ENOENT;
  if (to.status && (flags & RENAME_NOREPLACE) != 0) return EEXIST;
  if (exchanges && to.has_final_slash && !to.is(S_IFDIR)) return ENOTDIR;
  if (!from.is(S_IFDIR) && (from.has_final_slash || (to.has_final_slash && !exchanges))) return ENOTDIR;
  if (from.path == to.path) return 0;
  if (is_within(to.path, from.path)) return EINVAL;
  if (is_within(from.path, to.path)) return exchanges ? EINVAL : ENOTEMPTY;
  if (exchanges || !to.status || from.is(S_IFDIR) == to.is(S_IFDIR)) return 0;
  return from.type_error(to.type_error(to.is(S_IFDIR) ? EISDIR : ENOTDIR));
}

// Another call could fill such a folder between the look at it and the move.
bool gains_protection(const WriteRules& rules, const std::string& from, const std::string& to) {
  return std::ranges::any_of(std::array{EntryKind::folder, EntryKind::link}, [&](EntryKind kind) {
    return guard_of(rules, to, kind) != Guard::none && guard_of(rules, from, kind) == Guard::none;
  });
}

}  // namespace

// Renaming a folder counts as writing all that is below it.
int Performer::list_moves(const Place& from, const Place& to, Ruling source, Ruling target,
                          std::vector<Move>& moves) {
  const std::size_t first = moves.size();
  moves.push_back({from.path, to.path, *from.status, source, target});
  if (source.permit == Permit::scratch && target.permit == Permit::scratch) return 0;
  const std::string top = join_path(own_link(from.folder), from.name);
  for (std::size_t at = first; at < moves.size(); ++at) {
    if (const int error = allow_move(moves[at], from); error != 0) return error;
    if (!S_ISDIR(moves[at].status.st_mode)) continue;
    const std::string inside = moves[at].from.substr(from.path.size());
    const auto entries = list_folder(top + inside);
    if (!entries) return EACCES;
    for (const auto& entry : *entries) {
      const std::string below = inside + '/' + entry.name;
      const auto status = look_up(top + below);
      if (!status) return EACCES;
      if (!*status) continue;
      const EntryKind kind = kind_of((*status)->st_mode);
      moves.push_back({from.path + below, to.path + below, **status,
                       gate_.judge_below(from.path + below, kind), gate_.judge_below(to.path + below, kind)});
    }
  }
  return 0;
}

// EXDEV makes programs copy and remove instead, and each step of that is judged by itself.
int Performer::allow_move(const Move& move, const Place& top) {
  const WriteRules& rules = gate_.rules();
  const Creation entry{kind_of(move.status.st_mode)};
  if (move.source.permit == Permit::refused || setting_.stand_ins.contains(move.from))
    return gate_.refuse(move.from, entry);
  if (move.target.permit == Permit::refused) return gate_.refuse(move.to, entry);
  // Another name could change the ref unseen.
  if (entry.kind == EntryKind::file && move.status.st_nlink > 1 && holds_refs(rules, move.to)) return EXDEV;
  if (entry.kind == EntryKind::folder) {
    if (must_be_file(rules, move.to) && move.target.guard != Guard::none) return gate_.refuse(move.to);
    return gains_protection(rules, move.from, move.to) ? EXDEV : 0;
  }
  if (move.source.guard == Guard::none) return move.target.guard == Guard::none ? 0 : EXDEV;
  if (is_removed_only_by_git(rules, move.from) || move.from == top.path)
    return gate_.refuse(move.from, entry);
  // A repository may move as a whole, since its files then keep their parts.
  const bool keeps_its_part = move.target.guard == move.source.guard && !within_git_folder(rules, top.path);
  return keeps_its_part ? 0 : EXDEV;
}

// The command may still have the source open, so the protected file is a copy of it.
int Performer::rename_onto_protected(const Place& from, Place& to, Ruling source, Ruling target) {
  const auto content = source.guard == Guard::none ? read_content(from) : errno_of(EACCES);
  if (!content) return gate_.refuse(source.guard == Guard::none ? to.path : from.path);
  int error = protected_.replace(to, target.guard, *content);
  if (error == 0) error = gate_.save(from.path, from.status, source, Stake::name);
  return gate_.conclude_removal(
      error != 0 ? error : error_of(unlinkat(from.folder.get(), from.name.c_str(), 0)), from);
}

int Performer::save_moves(const std::vector<Move>& moves, const Place& to, bool exchanges) {
  for (const auto& move : moves) {
    if (const int error = gate_.save(move.from, move.status, move.source, Stake::move); error != 0)
      return error;
  }
  for (const auto& move : moves) {
    const auto replaced = move.to == to.path && !exchanges ? to.status : std::nullopt;
    if (const int error = gate_.save(move.to, replaced, move.target, Stake::name); error != 0) return error;
  }
  return 0;
}

// A rename between two names of one file leaves both.
int Performer::conclude_rename(int error, const Place& from, const Place& to, bool exchanges) {
  const bool is_one_file = to.status && from.status && to.status->st_ino == from.status->st_ino;
  if (error == 0)
    std::ignore = exchanges || is_one_file ? gate_.conclude(0, from) : gate_.conclude_removal(0, from);
  return gate_.conclude(error, to);
}

int Performer::rename(const Request& request) {
  const int flags = request.flags;
  if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
    return flags == RENAME_WHITEOUT ? EPERM : EINVAL;
  auto from = resolver_.resolve(request.thread, request.path, Links::keep);
  if (!from) return from.error().error;
  auto to = resolver_.resolve(request.thread, request.second, Links::keep);
  if (!to) return gate_.refuse_unseen(to.error());
  if (const int error = rename_error(*from, *to, flags); error != 0 || from->path == to->path) return error;
  if (gate_.is_fixed(*from) || gate_.is_fixed(*to)) return EBUSY;
  const Creation entry{kind_of(from->status->st_mode)};
  const auto source = gate_.judge(*from, entry);
  const auto target = source ? gate_.judge(*to, entry) : source;
  if (!target || !from->status) return target ? ENOENT : target.error();
  const bool exchanges = flags == RENAME_EXCHANGE;
  // A link is guarded in more places than a file, so what it replaces counts too.
  const Ruling replaced = to->status ? gate_.judge_below(to->path, kind_of(to->status->st_mode)) : *target;
  if (entry.kind != EntryKind::folder && !exchanges &&
      (target->guard != Guard::none || replaced.guard != Guard::none))
    return rename_onto_protected(*from, *to, *source, target->guard != Guard::none ? *target : replaced);
  // At the full level the sandbox's own folders are other mounts anyway.
  if (!setting_.paths && source->permit != target->permit) return EXDEV;
  std::vector<Move> moves;
  int error = list_moves(*from, *to, *source, *target, moves);
  if (error == 0 && exchanges && to->status)
    error =
        list_moves(*to, *from, replaced, gate_.judge_below(from->path, kind_of(to->status->st_mode)), moves);
  if (error == 0) error = save_moves(moves, *to, exchanges);
  if (error == 0)
    error = error_of(
        renameat2(from->folder.get(), from->name.c_str(), to->folder.get(), to->name.c_str(), flags));
  if (error == 0 && target->permit == Permit::granted && from->is(S_IFREG) &&
      (!is_secret_name(from->name) || harmless_.was_written(from->path)))
    harmless_.note(*to);
  return conclude_rename(error, *from, *to, exchanges);
}

}  // namespace opkit::broker
