#include "features/changes/undo.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "call/changes.hpp"
#include "call/record.hpp"
#include "call/users_calls.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/op/names.hpp"
#include "features/changes/ended_calls.hpp"
#include "features/changes/undo_plan.hpp"
#include "sandbox/broker/ref_tips.hpp"
#include "sandbox/journal/file_bytes.hpp"
#include "sandbox/journal/journal_writer.hpp"
#include "sandbox/journal/retention.hpp"
#include "sandbox/policy/resolved_grants.hpp"
#include "sandbox/policy/route_files.hpp"

namespace opkit {
namespace {

constexpr std::size_t undo_list_budget = 4 * kib;
constexpr std::chrono::milliseconds time_between_signs_of_life{10};

Stake stake_of(const UndoStep& step) {
  if (step.how == Restoring::mode) return Stake::mode;
  return step.how == Restoring::in_place ? Stake::content : Stake::name;
}

// Content needs no part in it: a plan is stale unless each path holds what these calls left.
std::string fingerprint_of(const History& history, const UndoPlan& plan) {
  std::string text = join(history.ids(), " ");
  for (const auto& step : plan.steps)
    text += fmt::format("\n{} {} {}{}", step.now.state.mode, step.target.mode, step.path, '\0');
  return digest(text);
}

// Takes the steps of a plan.
class Restorer {
 public:
  explicit Restorer(ExactPaths& disk) : disk_(disk) {}

  Result<void> take(const UndoStep& step) {
    const bool makes_way = step.now.status && S_ISDIR(step.now.state.mode) != S_ISDIR(step.target.mode);
    if (makes_way || step.how == Restoring::remove) {
      if (auto removed = disk_.remove(step.path); !removed || step.how == Restoring::remove) return removed;
    }
    if (step.how == Restoring::make) return disk_.make(step.path, step.target);
    auto done = step.how == Restoring::mode ? disk_.set_mode(step.path, step.target.mode) : put_file(step);
    return done && step.keeps_time ? disk_.set_modified(step.path, step.target.modified) : done;
  }

 private:
  Result<void> put_file(const UndoStep& step) {
    const PathState& target = step.target;
    if (step.how == Restoring::in_place) return disk_.copy_into(step.path, step.source, target);
    // Names that shared a file do so again.
    const auto [twin, is_first] = restored_.try_emplace({target.inode, target.modified}, &step);
    if (!is_first && twin->second->target.matches(target) &&
        have_same_bytes(twin->second->path, step.source) &&
        disk_.link_over(step.path, twin->second->path, target))
      return {};
    if (step.how == Restoring::link && disk_.link_over(step.path, step.source, target)) return {};
    return disk_.copy_over(step.path, step.source, target);
  }

  ExactPaths& disk_;
  std::map<std::pair<std::uint64_t, std::int64_t>, const UndoStep*> restored_;
};

class Undo {
 public:
  Undo(const Context& context, const CallSettings& settings, std::string id)
      : context_(context), settings_(settings), id_(std::move(id)), redactor_(context, settings.masked) {}

  Result<CallResult> run(ChangeQuery query, const UndoRights& rights,
                         const std::optional<std::string>& expected) {
    // One at a time, or each would take the other's work for a change.
    const Fd turn = Fd::open(journals_folder(context_), O_RDONLY | O_DIRECTORY);
    if (turn) flock(turn.get(), LOCK_EX);
    const auto killed = killed_undo(context_);
    if (killed && query.id.empty() && query.paths.empty()) query = query_in(killed->second);
    auto history = history_of_ended_calls(context_, query);
    if (!history) return fail(history.error());
    const auto plan = plan_undo(*history, disk_);
    if (!plan) return fail(plan.error());
    if (auto allowed = check_rights(rights, *history, *plan); !allowed) return fail(allowed.error());
    if (!plan->stale.empty()) return stale_result(*history, *plan);
    for (const auto& step : plan->steps) {
      if (!is_route_file(context_, relative_to(step.path, context_.workspace))) continue;
      return fail(Outcome::denied, shown(step.path) + " makes opkit the agent's shell, so nothing was undone",
                  "name the other paths to undo");
    }
    if (auto safe = refuse_to_lose(*plan); !safe) return fail(safe.error());
    if (expected && *expected != fingerprint_of(*history, *plan)) {
      return fail(Outcome::stale, "it would now do something else than was shown, so nothing was undone",
                  "look at a new dry run");
    }
    Json header{{"undoes", history->ids()}, {"paths", query.paths}};
    if (const auto lifted = lifted_in(*history)) header[lifted_key] = *lifted;
    if (killed && member(killed->second, "undoes") == header["undoes"]) header["finishes"] = killed->first;
    auto result =
        is_dry() || plan->steps.empty() ? foresee(*plan) : perform(*history, *plan, std::move(header));
    if (result) describe(*history, *plan, *result);
    if (result && is_dry()) result->details["fingerprint"] = fingerprint_of(*history, *plan);
    return result;
  }

 private:
  [[nodiscard]] bool is_dry() const { return settings_.mode == CallMode::dry_run; }

  static ChangeQuery query_in(const Json& header) {
    const auto ids = header.value("undoes", Strings());
    if (ids.empty()) return {};
    return {ids.front(), header.value("paths", Strings()), ids.size() > 1, ids.back()};
  }

  [[nodiscard]] std::string shown(const std::string& path) const {
    return to_utf8(redactor_.known().mask(spell_path(context_, path)));
  }

  [[nodiscard]] std::string some_of(const Strings& paths) const {
    constexpr std::size_t most_named = 5;
    Strings names(paths.size());
    for (std::size_t at = 0; at < std::min(paths.size(), most_named); ++at)
      names[at] = in_quotes(shown(paths[at]));
    return list_some(names, most_named);
  }

  [[nodiscard]] CallResult stale_result(const History& history, const UndoPlan& plan) const {
    constexpr std::size_t most_listed = 50;
    // The user's own files say more than git's.
    Strings stale = plan.stale;
    std::ranges::sort(stale, {}, [](const std::string& path) {
      return std::pair(contains(path, "/.git/"), std::string_view(path));
    });
    CallResult result{
        .outcome = Outcome::stale,
        .message =
            fmt::format("{} changed since {}, so nothing was undone", some_of(stale), history.in_words()),
        .hint = fmt::format("name the paths to undo; or, if a later call made the change, take back both: {}",
                            in_words({history.first_id(), true}))};
    if (history.ids().size() > 1) result.hint = "name the paths to undo";
    stale.resize(std::min(stale.size(), most_listed));
    for (const auto& path : stale) result.details["stale"].push_back(shown(path));
    return result;
  }

  [[nodiscard]] std::string in_words(const UndoRequest& request) const {
    return (settings_.wording != nullptr ? settings_.wording : hint_for_shell)(request);
  }

  [[nodiscard]] Result<void> check_rights(const UndoRights& rights, const History& history,
                                          const UndoPlan& plan) const {
    const auto beyond = paths_beyond(context_, rights, history, plan);
    if (!beyond) return fail(beyond.error());
    if (beyond->empty()) return {};
    return fail(
        Outcome::denied,
        fmt::format("an agent's grants could not have written {}, so nothing was undone", some_of(*beyond)),
        fmt::format("name only other paths, or ask the user to run `opkit undo {}{}`", history.first_id(),
                    history.ids().size() > 1 ? " --since" : ""));
  }

  // After `gzip` of a file that was too large to save, the archive is all that is left of it.
  [[nodiscard]] Result<void> refuse_to_lose(const UndoPlan& plan) const {
    Strings large;
    for (const auto& step : plan.steps) {
      if (stake_of(step) != Stake::mode && S_ISREG(step.now.state.mode) &&
          std::cmp_greater(step.now.state.size, max_copied_file))
        large.push_back(step.path);
    }
    const Strings& unsaved = plan.unsaved.empty() ? plan.unsaved_ignored : plan.unsaved;
    if (unsaved.empty() || large.empty()) return {};
    return fail(
        Outcome::unavailable,
        fmt::format("no copy is kept of {}, and {} may be all that is left of it, so nothing was undone",
                    some_of(unsaved), some_of(large)),
        "name the paths to undo");
  }

  [[nodiscard]] CallResult foresee(const UndoPlan& plan) const {
    std::vector<JournalEntry> entries;
    entries.reserve(plan.steps.size());
    for (const auto& step : plan.steps)
      entries.push_back(
          {.path = step.path, .before = step.now.state, .after = step.target, .worth = step.worth});
    std::ranges::sort(entries, {}, &JournalEntry::path);
    return {.changes = list_changes(context_, entries, redactor_.known(), undo_list_budget)};
  }

  // All is saved before anything is touched, so a full disk stops it at the start.
  Result<void> save_all(const UndoPlan& plan, JournalWriter& writer) const {
    for (const auto& step : plan.steps) {
      if (settings_.stop.stop_requested()) return fail(Outcome::cancelled, "nothing was undone");
      if (const int error = writer.save(step.path, step.now.status, stake_of(step)); error != 0) {
        return fail(Outcome::unavailable,
                    fmt::format("cannot save {} in {} ({}), so nothing was undone",
                                in_quotes(shown(step.path)), context_.state, writer.fault()));
      }
      writer.conclude(true);
    }
    return {};
  }

  Result<void> restore_all(const UndoPlan& plan, JournalWriter& writer) {
    // Refs that a confined call wrote must not come back as the user's.
    const auto repository = find_repository(context_.workspace);
    const broker::Setting setting{
        .context = context_, .rules = naming_rules(context_.workspace, repository), .repository = repository};
    broker::RefTips tips(setting);
    const bool moves_refs = std::ranges::any_of(
        plan.steps, [&](const UndoStep& step) { return holds_refs(setting.rules, step.path); });
    if (const int error = moves_refs ? tips.begin_writing() : 0; error != 0)
      return fail(Outcome::unavailable,
                  fmt::format("cannot write in {}: {}", context_.state, error_text(error)));
    Restorer restorer(disk_);
    Result<void> done;
    Clock::time_point noted;
    for (auto step = plan.steps.begin(); done && step != plan.steps.end(); ++step) {
      done = restorer.take(*step);
      if (Clock::now() - noted < time_between_signs_of_life) continue;
      writer.note_alive();
      noted = Clock::now();
    }
    const auto settled = disk_.settle_folders();
    tips.end_writing();
    return done ? settled : done;
  }

  Result<CallResult> perform(const History& history, const UndoPlan& plan, Json header) {
    JournalWriter writer(context_, id_, std::move(header));
    const auto saved = save_all(plan, writer);
    const auto restored = saved.and_then([&] { return restore_all(plan, writer); });
    std::ignore = disk_.settle_folders();
    const Journal journal = writer.finish();
    if (!journal.folder.empty()) note_journal(context_, journal);
    if (!saved) return fail(saved.error());
    CallResult result{.changes =
                          list_changes(context_, journal.entries, redactor_.known(), undo_list_budget)};
    note_unsaved(context_, journal, redactor_.known(), result);
    if (!restored) {
      result.outcome = Outcome::failed;
      result.message =
          fmt::format("{} is only partly undone: {}", history.in_words(), restored.error().message);
      result.hint = fmt::format("mend that; then, to do the rest: {}",
                                in_words({history.first_id(), history.ids().size() > 1}));
    } else if (!journal.folder.empty()) {
      result.hint = "to take this back: " + in_words({id_});
    }
    return result;
  }

  void describe(const History& history, const UndoPlan& plan, CallResult& result) const {
    result.details["undoes"] = history.first_id();
    for (const auto& change : result.changes->listed) {
      const bool goes = change.kind == ChangeKind::deleted;
      const std::array<const char*, 2> verbs =
          is_dry() ? std::array{"would restore", "would remove"} : std::array{"restored", "removed"};
      result.stdout_text += fmt::format("{} {}\n", verbs.at(goes ? 1 : 0), printable(change.path));
    }
    if (result.changes->omitted > 0)
      result.stdout_text += fmt::format("and {} more\n", result.changes->omitted);
    if (!plan.unsaved_ignored.empty())
      result.notes.push_back("no copy is kept of " + some_of(plan.unsaved_ignored) + ", which git ignores");
    if (!plan.filled_folders.empty())
      result.notes.push_back("left in place, as others have put files there: " +
                             some_of(plan.filled_folders));
    if (history.lacks_a_call())
      result.notes.emplace_back("what one of the later calls changed is no longer kept, and stays");
    if (!result.ok()) return;
    result.message = (is_dry() ? "would undo " : "undid ") + history.in_words();
    if (!plan.unsaved.empty()) {
      result.outcome = Outcome::failed;
      result.message =
          fmt::format("no copy is kept of {}; {}", some_of(plan.unsaved),
                      plan.steps.empty() ? "nothing else is left to undo" : result.message + " but for that");
    } else if (plan.steps.empty()) {
      result.outcome = Outcome::empty;
      result.message = "nothing is left to undo of " + history.in_words();
    }
  }

  const Context& context_;
  const CallSettings& settings_;
  std::string id_;
  Redactor redactor_;
  ExactPaths disk_{ClosedFolders::open};
};

}  // namespace

CallResult undo_changes(const Context& context, ChangeQuery query, const UndoRights& rights,
                        const CallSettings& settings, const std::optional<std::string>& expected) {
  Recorder recorder(context, settings);
  auto undone = Undo(context, settings, recorder.id()).run(std::move(query), rights, expected);
  CallResult result = undone ? std::move(*undone) : CallResult::from(undone.error());
  if (settings.on_output) settings.on_output(Stream::out, std::exchange(result.stdout_text, {}));
  return recorder.finish(std::move(result), "_undo", nullptr, settings.masked);
}

}  // namespace opkit
