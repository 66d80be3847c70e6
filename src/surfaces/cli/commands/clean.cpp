#include <algorithm>

#include "call/toolbox.hpp"
#include "core/base/columns.hpp"
#include "core/base/units.hpp"
#include "core/op/names.hpp"
#include "core/store/holdings.hpp"
#include "surfaces/cli/commands/commands.hpp"

namespace opkit::cli {
namespace {

class Cleaning {
 public:
  Cleaning(const Context& context, const CommandLine& line)
      : context_(context), line_(line), dry_run_(line.has("--dry-run")) {}

  Result<Report> run() {
    const auto states = workspace_states(context_);
    if (!states) return fail(states.error());
    for (const auto& state : *states) {
      if (auto cleaned = covers(state) ? clean(state) : Result<void>(); !cleaned)
        return fail(cleaned.error());
    }
    const bool holds_nothing = workspaces_.empty();
    if (!holds_nothing)
      text_ += fmt::format("{} {}\n", dry_run_ ? "would free" : "freed", format_size(freed_));
    Report report = Report::of({{"dry_run", dry_run_}, {"freed_bytes", freed_}, {"workspaces", workspaces_}},
                               text_, holds_nothing ? Outcome::empty : Outcome::ok);
    if (holds_nothing) report.result.message = "nothing is held";
    return report;
  }

 private:
  // A kind that is named goes for this workspace alone, unless a flag says otherwise.
  [[nodiscard]] bool covers(const WorkspaceState& state) const {
    if (line_.has("--all")) return true;
    if (line_.has("--removed")) return state.removed;
    return state.folder == context_.workspace_state || (state.removed && line_.operands.empty());
  }

  [[nodiscard]] bool is_chosen(const HoldingKind& kind) const {
    return line_.operands.empty() ? !kind.only_if_named : std::ranges::count(line_.operands, kind.name) > 0;
  }

  [[nodiscard]] std::string verdict(const WorkspaceState& state, const HoldingKind& kind,
                                    const Freed& freed) const {
    if (!is_chosen(kind)) {
      const char* const elsewhere = state.removed ? " --removed" : " --all";
      return fmt::format("kept; `opkit clean {}{}` frees it", kind.name,
                         state.folder == context_.workspace_state ? "" : elsewhere);
    }
    if (freed.items == 0) return "kept; in use";
    const std::string done = dry_run_ ? "would be freed" : "freed";
    return freed.in_use == 0 ? done : fmt::format("{}, but for {} in use", done, freed.in_use);
  }

  Result<void> clean(const WorkspaceState& state) {
    Json kinds = Json::object();
    Rows rows;
    for (const auto& kind : holding_kinds) {
      const auto items = held_items(context_, state.folder, kind);
      if (!items) return fail(items.error());
      if (items->empty()) continue;
      const auto freed = is_chosen(kind) ? free_items(context_, state.folder, kind, *items,
                                                      dry_run_ ? Freeing::dry_run : Freeing::real)
                                         : Freed();
      if (!freed) return fail(freed.error());
      std::uint64_t bytes = 0;
      for (const auto& item : *items) bytes += item.bytes;
      freed_ += freed->bytes;
      kinds[std::string(kind.name)] = {
          {"bytes", bytes}, {"freed_bytes", freed->bytes}, {"in_use", freed->in_use}};
      rows.push_back({std::string(kind.name), format_size(bytes), verdict(state, kind, *freed)});
    }
    if (!dry_run_) remove_state_if_empty(state);
    if (rows.empty()) return {};
    const bool is_known = !state.workspace.empty();
    workspaces_.push_back({{"workspace", is_known ? Json(to_utf8(state.workspace)) : Json()},
                           {"removed", state.removed},
                           {"folder", to_utf8(state.folder)},
                           {"kinds", std::move(kinds)}});
    text_ += fmt::format("{}{}\n{}", is_known ? state.workspace : "an unknown workspace, in " + state.folder,
                         state.removed ? " (removed)" : "", columns(std::move(rows), "  "));
    return {};
  }

  const Context& context_;
  const CommandLine& line_;
  bool dry_run_;
  Json workspaces_ = Json::array();
  std::string text_;
  std::uint64_t freed_ = 0;
};

Result<Report> clean_state(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  if (auto alone = refuse_both(line, "--all", "--removed"); !alone) return fail(alone.error());
  for (const auto& name : line.operands) {
    if (holding_kind(name) != nullptr) continue;
    return fail(Outcome::invalid, in_quotes(name) + " is not a kind of stored data",
                name_hint(name, names_of(holding_kinds), "kinds"));
  }
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  return Cleaning(context_of(*toolbox), line).run();
}

}  // namespace

Command clean_command() {
  return {.details =
              "Frees the caches, saved output, log, transcripts and evidence of this workspace, and of\n"
              "those that were removed. Every other kind, such as jobs, changes, trust and secrets,\n"
              "goes only when you name it. What a running call uses stays.",
          .positionals = {{.name = "KIND",
                           .help = "Free only this kind, and only for this workspace",
                           .optional = true,
                           .repeats = true,
                           .choices = names_of(holding_kinds)}},
          .flags = {{"--dry-run", "", "Show what is held, and remove nothing"},
                    {"--removed", "", "Only for workspaces that no longer exist"},
                    {"--all", "", "For every workspace"}},
          .examples = {"opkit clean --dry-run", "opkit clean cache --all --dry-run", "opkit clean"},
          .handler = clean_state};
}

}  // namespace opkit::cli
