#include "core/store/upkeep.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/base/paths.hpp"
#include "core/base/units.hpp"
#include "core/store/holdings.hpp"
#include "core/store/retention.hpp"

namespace opkit {
namespace {

constexpr std::uint64_t most_transcript_bytes = 512 * mib;
constexpr std::uint64_t most_tree_bytes = 256 * mib;
constexpr std::chrono::days one_day{1};
constexpr std::chrono::days long_unused{30};

bool is_written_within(const std::string& path, std::chrono::seconds time) {
  const auto status = status_of(path);
  return status && std::chrono::abs(time_since_written(*status)) < time;
}

// Those that do not fit into `bytes` beside all that come before them.
HeldItems items_beyond(HeldItems items, std::uint64_t bytes) {
  std::uint64_t total = 0;
  const auto first =
      std::ranges::find_if(items, [&](const HeldItem& item) { return (total += item.bytes) > bytes; });
  items.erase(items.begin(), first);
  return items;
}

HeldItems oldest_beyond(HeldItems items, std::uint64_t bytes) {
  std::ranges::sort(items, std::greater(), &HeldItem::changed);
  if (!items.empty()) bytes = std::max(bytes, items.front().bytes);
  return items_beyond(std::move(items), bytes);
}

// A tool's cache goes whole, since half of one may be broken.
HeldItems largest_beyond(HeldItems items, std::uint64_t bytes) {
  std::ranges::sort(items, {}, &HeldItem::bytes);
  return items_beyond(std::move(items), bytes);
}

void trim_kind(const Context& context, std::string_view name, HeldItems (*choose)(HeldItems, std::uint64_t),
               std::uint64_t bytes) {
  const HoldingKind& kind = *holding_kind(name);
  if (auto items = held_items(context, context.workspace_state, kind))
    std::ignore = free_items(context, context.workspace_state, kind, choose(std::move(*items), bytes));
}

// A workspace may only seem removed, as on a disk that is not mounted, so its history gets longer.
bool has_expired(const WorkspaceState& state, const HoldingKind& kind) {
  if (kind.name == "sandbox") return state.unused_for > long_unused;
  if (kind.name == "cache") return state.unused_for > (state.removed ? one_day : long_unused);
  return state.removed && state.unused_for > long_unused &&
         (!kind.only_if_named || kind.name == "jobs" || kind.name == "changes");
}

void sweep_other_workspaces(const Context& context) {
  for (const auto& state : workspace_states(context).value_or(std::vector<WorkspaceState>())) {
    for (const auto& kind : holding_kinds) {
      if (!has_expired(state, kind)) continue;
      if (const auto items = held_items(context, state.folder, kind))
        std::ignore = free_items(context, state.folder, kind, *items);
    }
    if (state.unused_for > long_unused) remove_state_if_empty(state);
  }
}

}  // namespace

void keep_state_bounded(const Context& context) {
  if (is_written_within(workspace_note_path(context.workspace_state), std::chrono::hours(1)) ||
      !note_workspace(context))
    return;
  if (const auto allowance = cache_allowance(context))
    trim_kind(context, "cache", largest_beyond, *allowance);
  trim_kind(context, "transcripts", oldest_beyond, most_transcript_bytes);
  const std::string swept = context.state + "/swept";
  if (!is_written_within(swept, one_day) && replace_file(swept, "")) sweep_other_workspaces(context);
}

void trim_evidence_trees(const std::string& evidence_folder) {
  HeldItems trees;
  for (const auto& entry : readable_entries(evidence_folder)) {
    const std::string path = join_path(evidence_folder, entry.name);
    if (const auto status = entry.name.ends_with(".tree") ? link_status_of(path) : std::nullopt)
      trees.push_back({path, static_cast<std::uint64_t>(status->st_size), change_time(*status)});
  }
  for (const auto& tree : oldest_beyond(std::move(trees), most_tree_bytes)) unlink(tree.path.c_str());
}

}  // namespace opkit
