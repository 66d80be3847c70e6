#include "core/store/holdings.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/store/retention.hpp"
#include "core/store/scratch.hpp"

namespace opkit {
namespace {

constexpr std::string_view workspace_note_header = "opkit-workspace 1\n";

// A copy of a workspace may borrow the state of the real one, and must not be taken for it.
bool is_state_of(const std::string& folder, const std::string& workspace) {
  return digest(workspace).starts_with(name_of(folder));
}

WorkspaceState read_workspace_state(const std::string& folder) {
  WorkspaceState state{folder};
  const std::string note = read_file(workspace_note_path(folder), 8 * kib).value_or("");
  if (note.starts_with(workspace_note_header) &&
      is_state_of(folder, note.substr(workspace_note_header.size()))) {
    state.workspace = note.substr(workspace_note_header.size());
    const auto found = look_up(state.workspace);
    state.removed = found && !*found;
  }
  const auto used = status_of(state.workspace.empty() ? folder + "/log.jsonl" : workspace_note_path(folder));
  if (used) state.unused_for = time_since_written(*used);
  return state;
}

// What cannot be read is not counted.
std::uint64_t bytes_below(const std::string& path, const FileStatus& status) {
  if (!S_ISDIR(status.st_mode)) return status.st_size / std::max<nlink_t>(status.st_nlink, 1);
  std::uint64_t bytes = 0;
  for (const auto& entry : readable_entries(path)) {
    const std::string child = join_path(path, entry.name);
    if (const auto own = link_status_of(child)) bytes += bytes_below(child, *own);
  }
  return bytes;
}

template <class Filter>
Result<void> add_held_items(const std::string& folder, HeldItems& items, Filter wanted) {
  return list_folder(folder).map([&](const FolderEntries& entries) {
    for (const auto& entry : entries) {
      const std::string path = join_path(folder, entry.name);
      if (const auto status = wanted(entry.name) ? link_status_of(path) : std::nullopt) {
        items.push_back({path, bytes_below(path, *status),
                         (status->st_mtim.tv_sec * 1'000'000'000) + status->st_mtim.tv_nsec});
      }
    }
  });
}

// The files of a kind that lie directly in the workspace's state.
bool is_loose_file_of(const HoldingKind& kind, std::string_view name) {
  if (kind.name == "log") return name == "log.jsonl";
  return kind.name == "cache" && (contains(name, ".memo") || name == "log.index");
}

// Whoever uses an item holds a lock on it. Nothing where one does, or where that cannot be told.
std::optional<Fd> lock_unless_used(const std::string& path) {
  Fd file = Fd::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (file ? flock(file.get(), LOCK_EX | LOCK_NB) == 0 : errno == ENOENT) return file;
  return std::nullopt;
}

// A job on Slurm holds no lock here, so one without a result is given as long as a job is kept.
bool is_job_over(const std::string& path) {
  constexpr std::chrono::days longest_job{30};
  const auto status = link_status_of(path);
  if (!status || (S_ISDIR(status->st_mode) && !lock_unless_used(path + "/job.json"))) return false;
  return exists(path + "/ended.json") || exists(path + "/slurm-end.json") ||
         time_since_written(*status) > longest_job;
}

// The lock that those who use a kind hold on all of it; empty where they lock single items.
std::string lock_of_kind(const std::string& folder, const HoldingKind& kind) {
  if (kind.name == "cache") return folder;
  return is_one_of(kind.name, {"evidence", "sandbox"}) ? join_path(folder, kind.name) : "";
}

}  // namespace

const HoldingKind* holding_kind(std::string_view name) {
  const auto* const found = std::ranges::find(holding_kinds, name, &HoldingKind::name);
  return found != holding_kinds.end() ? found : nullptr;
}

std::chrono::seconds time_since_written(const FileStatus& status) {
  return std::chrono::seconds(std::time(nullptr) - status.st_mtim.tv_sec);
}

std::string workspace_note_path(const std::string& folder) { return folder + "/workspace"; }

Result<void> note_workspace(const Context& context) {
  if (!is_state_of(context.workspace_state, context.workspace))
    return fail(Outcome::invalid, "this state is another workspace's");
  return replace_file(workspace_note_path(context.workspace_state),
                      std::string(workspace_note_header) + context.workspace);
}

Result<std::vector<WorkspaceState>> workspace_states(const Context& context) {
  const std::string parent = context.state + "/workspaces";
  return require_state(context)
      .and_then([&] { return list_folder(parent); })
      .map([&](const FolderEntries& entries) {
        std::vector<WorkspaceState> states;
        for (const auto& entry : entries) {
          if (entry.type != EntryType::folder || !is_id(entry.name)) continue;
          WorkspaceState& state = states.emplace_back(read_workspace_state(join_path(parent, entry.name)));
          if (state.folder == context.workspace_state) state = {context.workspace_state, context.workspace};
        }
        std::ranges::sort(states, {}, &WorkspaceState::workspace);
        return states;
      });
}

Result<HeldItems> held_items(const Context& context, const std::string& folder, const HoldingKind& kind) {
  HeldItems items;
  const std::string prefix = std::string(name_of(folder)) + '-';
  auto listed = kind.name == "output"
                    ? add_held_items(saved_output_folder(context), items,
                                     [&](std::string_view name) { return name.starts_with(prefix); })
                    : add_held_items(folder, items,
                                     [&](std::string_view name) { return is_loose_file_of(kind, name); });
  for (const auto own : split(kind.folders, ' ')) {
    if (!listed) break;
    listed = add_held_items(join_path(folder, own), items, [&](std::string_view name) {
      return kind.name != "jobs" || is_id(name);  // A key outlives its job, and then counts for nothing.
    });
  }
  return listed.map([&] { return std::move(items); });
}

Result<Freed> free_items(const Context& context, const std::string& folder, const HoldingKind& kind,
                         const HeldItems& items, Freeing freeing) {
  Freed freed;
  if (items.empty()) return freed;
  // Caches are large. They are moved here and removed once the lock is given up, so that no call waits.
  std::optional<ScratchFolder> bin;
  if (is_one_of(kind.name, {"cache", "sandbox"}) && freeing == Freeing::real) {
    if (auto made = ScratchFolder::make(context)) bin.emplace(std::move(*made));
  }
  const std::string shared_lock = lock_of_kind(folder, kind);
  const auto turn = shared_lock.empty() ? Fd() : lock_unless_used(shared_lock);
  for (const auto& item : items) {
    const auto lock = shared_lock.empty() ? lock_unless_used(item.path) : Fd();
    if (!turn || !lock || (kind.name == "jobs" && !is_job_over(item.path))) {
      ++freed.in_use;
      continue;
    }
    const bool gone =
        freeing == Freeing::dry_run ||
        (bin && rename(item.path.c_str(), fmt::format("{}/{}", bin->path(), freed.items).c_str()) == 0) ||
        remove_tree(item.path);
    if (!gone)
      return fail(Outcome::unavailable, fmt::format("cannot remove {}: {}", item.path, error_text(errno)));
    freed.bytes += item.bytes;
    ++freed.items;
  }
  return freed;
}

void remove_state_if_empty(const WorkspaceState& state) {
  const auto unused = state.removed ? lock_unless_used(state.folder) : std::nullopt;
  if (!unused) return;
  for (const auto& kind : holding_kinds) {
    for (const auto own : split(kind.folders, ' ')) {
      const auto entries = list_folder(join_path(state.folder, own));
      const auto counts = [&](const FolderEntry& entry) { return kind.name != "jobs" || is_id(entry.name); };
      if (!entries || std::ranges::any_of(*entries, counts)) return;
    }
  }
  if (const auto log = look_up(state.folder + "/log.jsonl"); log && !*log) remove_tree(state.folder);
}

Fd hold_caches(const Context& context) {
  Fd folder = Fd::open(context.workspace_state, O_RDONLY | O_DIRECTORY);
  if (folder) flock(folder.get(), LOCK_SH);
  return folder;
}

}  // namespace opkit
