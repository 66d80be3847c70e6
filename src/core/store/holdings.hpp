#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/files.hpp"
#include "core/store/context.hpp"

// What the state folder holds for each workspace, and how to remove it without harm to a running call.
namespace opkit {

struct HoldingKind {
  std::string_view name;
  std::string_view folders;  ///< In the workspace's state, with spaces between. Their entries are the items.
  bool only_if_named;        ///< It cannot be made again, so it is removed only on request.
};

inline constexpr auto holding_kinds = std::to_array<HoldingKind>({
    {"cache", "cache ops stores", false},
    {"output", "", false},
    {"log", "logs", false},
    {"transcripts", "transcripts", false},
    {"evidence", "evidence open-gate-runs", false},
    {"sandbox", "sandbox", true},
    {"changes", "changes", true},
    {"jobs", "jobs", true},
    {"evals", "evals", true},
    {"backups", "backups installs", true},
    {"rescued", "rescued", true},
    {"quarantine", "quarantine", true},
    {"trust", "trust", true},
    {"allowed", "allowed", true},
    {"secrets", "secrets", true},
});

/// Null for an unknown name.
const HoldingKind* holding_kind(std::string_view name);

/// One workspace's folder in the state folder.
struct WorkspaceState {
  std::string folder;
  std::string workspace;  ///< Empty where no call has noted it.
  bool removed = false;   ///< The workspace is known to be gone.
  std::chrono::seconds unused_for{};
};

Result<std::vector<WorkspaceState>> workspace_states(const Context& context);

/// The file that names a state's workspace. Calls renew it, so its age also says how long none was made.
std::string workspace_note_path(const std::string& folder);
Result<void> note_workspace(const Context& context);

/// A file or folder that goes as a whole.
struct HeldItem {
  std::string path;
  std::uint64_t bytes = 0;
  std::int64_t changed = 0;  ///< When it was last written, in nanoseconds.
};

using HeldItems = std::vector<HeldItem>;

Result<HeldItems> held_items(const Context& context, const std::string& folder, const HoldingKind& kind);

enum class Freeing : std::uint8_t { real, dry_run };

struct Freed {
  std::uint64_t bytes = 0;
  std::size_t items = 0;
  std::size_t in_use = 0;  ///< These stay.
};

/// Removes those of `held_items` that nothing is using. One that cannot be removed is `unavailable`.
Result<Freed> free_items(const Context& context, const std::string& folder, const HoldingKind& kind,
                         const HeldItems& items, Freeing freeing = Freeing::real);

/// Removes the folder of a removed workspace, if nothing is held in it.
void remove_state_if_empty(const WorkspaceState& state);

/// The workspace's caches stay for as long as this is open.
Fd hold_caches(const Context& context);

/// Seconds since the file was last written.
std::chrono::seconds time_since_written(const FileStatus& status);

}  // namespace opkit
