#include "features/changes/diff.hpp"

#include <algorithm>
#include <set>

#include "call/capture.hpp"
#include "call/changes.hpp"
#include "call/record.hpp"
#include "call/result.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/output/diff.hpp"
#include "core/store/secrets.hpp"
#include "sandbox/journal/ignored_files.hpp"
#include "sandbox/policy/confinement.hpp"
#include "sandbox/policy/folder_kinds.hpp"

namespace opkit {
namespace {

// The files whose content stays out of a diff. Those that have since been removed count too.
class Withheld {
 public:
  static Result<Withheld> find(const Context& context, History& history) {
    const Grants none;
    auto grants = resolve_grants(context, none);
    auto confinement =
        grants.and_then([&](const auto& resolved) { return confine(context, resolved, none, ""); });
    if (!confinement) return fail(confinement.error());
    Withheld withheld(context, std::move(grants->secret_files), std::move(confinement->policy));
    for (const auto& journal : history.calls()) withheld.learn_from(journal);
    for (const auto& journal : history.later_calls()) withheld.learn_from(journal);
    return withheld;
  }

  /// Empty where it may be shown.
  [[nodiscard]] std::string_view reason(const JournalEntry& entry) const {
    if (!is_within(entry.path, context_.workspace)) return "outside the workspace";
    const auto holds_it = [&](const std::string& target) { return is_within(entry.path, target); };
    const auto is_it = [&](const PathState& file) {
      return std::ranges::any_of(std::array{&entry.before, &entry.after}, [&](const auto* own) {
        return own->inode == file.inode && own->matches(file);
      });
    };
    const bool is_hidden = names_.covers(entry.path) || policy_.access_to(entry.path) == Access::hidden ||
                           contains('/' + relative_to(entry.path, context_.workspace) + '/', "/.git/") ||
                           std::ranges::any_of(targets_, holds_it) || std::ranges::any_of(files_, is_it);
    return is_hidden ? "hidden" : "";
  }

 private:
  Withheld(const Context& context, SecretFiles names, Policy policy)
      : context_(context), names_(std::move(names)), policy_(std::move(policy)) {}

  void learn_from(const Journal& journal) {
    for (const auto& entry : journal.entries) {
      if (!names_.covers(entry.path)) continue;
      for (const auto* version : {&entry.before, &entry.after}) {
        if (S_ISREG(version->mode)) files_.push_back(*version);
        if (!S_ISLNK(version->mode) || is_template_name(name_of(version->target))) continue;
        const std::string target = join_path(parent_of(entry.path), version->target);
        targets_.insert({normal_path(target), resolve_path(target).value_or(target)});
      }
    }
  }

  const Context& context_;
  SecretFiles names_;
  Policy policy_;
  std::set<std::string> targets_;  ///< Of links with a secret's name.
  std::vector<PathState> files_;   ///< They may have been renamed.
};

std::optional<std::string> content_if_read(Result<std::string> read) {
  return read ? std::optional(std::move(*read)) : std::nullopt;
}

class Differ {
 public:
  Differ(const Context& context, History& history, const Withheld& withheld, const Masker& masker)
      : context_(context), history_(history), withheld_(withheld), masker_(masker) {}

  /// With `after` filled in where opkit was killed. Unchanged where the calls together changed nothing.
  JournalEntry settled(const PathChange& change) {
    JournalEntry entry = change.entry;
    if (!change.written_until && history_.calls().size() == 1) return entry;
    const auto now = disk_.look(entry.path);
    if (now && history_.is_as_left(change, *now)) {
      entry.after = now->state;
      entry.is_changed = !change.is_as_before(*now);
    } else {
      entry.after = history_.left_at(change).value_or(PathState{.mode = S_IFREG});
    }
    return entry;
  }

  std::string text_of(const PathChange& change, const JournalEntry& entry) {
    const std::string name = spell_path(context_, entry.path);
    const auto line = [&](std::string_view why) {
      const std::string masked = to_utf8(masker_.mask(name));
      return fmt::format("{}: {}{}\n", contains(masked, "\n") ? dump_json(masked) : masked,
                         name_of(kind_of_change(entry)), why);
    };
    if (const auto reason = withheld_.reason(entry); !reason.empty())
      return line(fmt::format("; no diff, as it is {}", reason));
    FileVersion before{entry.before.mode, entry.before.target};
    FileVersion after{entry.after.mode, entry.after.target};
    const bool keeps_content = S_ISREG(before.mode) && S_ISREG(after.mode) && !change.is_rewritten;
    if (S_ISREG(before.mode) && !keeps_content) {
      if (change.copy.empty()) return line("; no diff, as no copy of the earlier content is kept");
      before.content = content_if_read(read_file(change.copy, max_diffed_size));
    }
    if (S_ISREG(after.mode) && !keeps_content && !read_later_side(change, entry, after))
      return line("; no diff, as it has changed since");
    const std::string text = file_diff(name, before, after, masker_);
    return text.empty() ? line("") : text;
  }

 private:
  bool read_later_side(const PathChange& change, const JournalEntry& entry, FileVersion& after) {
    if (const auto now = disk_.look(entry.path); now && history_.is_as_left(change, *now)) {
      after.content = content_if_read(disk_.read(entry.path, max_diffed_size));
      return true;
    }
    const std::string copy = history_.later_copy(entry.path, entry.after);
    if (!copy.empty()) after.content = content_if_read(read_file(copy, max_diffed_size));
    return !copy.empty();
  }

  const Context& context_;
  History& history_;
  const Withheld& withheld_;
  const Masker& masker_;
  ExactPaths disk_{ClosedFolders::stay};
};

// A journal only guesses at the worth of added files, since undo loses nothing by them.
void sort_added_files(const Context& context, std::vector<JournalEntry>& entries) {
  const auto is_open = [&](const JournalEntry& entry) {
    return entry.before.mode == 0 && entry.worth != Worth::git && is_within(entry.path, context.workspace) &&
           !lies_in(relative_to(entry.path, context.workspace), is_dependency_folder);
  };
  Strings paths;
  for (const auto& entry : entries) {
    if (is_open(entry)) paths.push_back(entry.path);
  }
  const auto ignored = paths.empty() ? std::nullopt : ignored_among(context, paths);
  for (auto& entry : entries) {
    if (ignored && is_open(entry))
      entry.worth = ignored->contains(entry.path) ? Worth::ignored : Worth::source;
  }
}

// Sources come first. What git ignores is shown only on request, and git's own files never.
void write_diffs(Differ& differ, const History& history, const std::vector<JournalEntry>& entries,
                 bool shows_ignored, const std::function<bool(const std::string&)>& write) {
  std::array<std::size_t, 3> unshown{};
  for (const Worth worth : {Worth::source, Worth::ignored, Worth::git}) {
    for (std::size_t at = 0; at < entries.size(); ++at) {
      const JournalEntry& entry = entries[at];
      if (entry.worth != worth || !entry.is_changed || is_implied_folder(entry, entries)) continue;
      if (worth == Worth::git || (worth == Worth::ignored && !shows_ignored)) {
        ++unshown.at(static_cast<std::size_t>(worth));
      } else if (!write(differ.text_of(history.changes()[at], entry))) {
        return;
      }
    }
  }
  if (const auto count = unshown.at(static_cast<std::size_t>(Worth::ignored)); count > 0)
    write(fmt::format("{} that git ignores changed; name a path for its diff\n", counted(count, "path")));
  if (const auto count = unshown.at(static_cast<std::size_t>(Worth::git)); count > 0)
    write(fmt::format("{} of git's own changed\n", counted(count, "file")));
}

Json page_of_files(const Context& context, Differ& differ, const History& history,
                   const std::vector<JournalEntry>& entries, const Masker& masker, const FilePage& page) {
  constexpr std::size_t most_files = 50;
  constexpr std::size_t enough_bytes = 128 * kib;
  const std::string named = lower_case(page.named);
  const auto name_at = [&](std::size_t at) {
    return to_utf8(masker.mask(spell_path(context, entries[at].path)));
  };
  Json files = Json::array();
  std::size_t total = 0;
  std::size_t bytes = 0;
  for (const Worth worth : {Worth::source, Worth::ignored}) {
    for (std::size_t at = 0; at < entries.size(); ++at) {
      const JournalEntry& entry = entries[at];
      if (entry.worth != worth || !entry.is_changed || is_implied_folder(entry, entries)) continue;
      if (!named.empty() && !contains(lower_case(name_at(at)), named)) continue;
      if (++total < page.first || files.size() == most_files || bytes >= enough_bytes) continue;
      const std::string diff = printable(differ.text_of(history.changes()[at], entry));
      bytes += diff.size();
      files.push_back({{"path", name_at(at)}, {"change", name_of(kind_of_change(entry))}, {"diff", diff}});
    }
  }
  const auto is_gits = [](const JournalEntry& entry) {
    return entry.worth == Worth::git && entry.is_changed;
  };
  return {
      {"files", std::move(files)}, {"total", total}, {"git_files", std::ranges::count_if(entries, is_gits)}};
}

}  // namespace

Result<CallResult> diff_changes(const Context& context, const ChangeQuery& query, const Secrets& secrets,
                                const CallSettings& settings, const std::optional<FilePage>& page) {
  auto history = History::read(context, query);
  // Secrets that cannot be read cannot be masked.
  const auto withheld =
      history.and_then([&](History&) { return stored_secrets(context); }).and_then([&](const Secrets&) {
        return Withheld::find(context, *history);
      });
  if (!withheld) return fail(withheld.error());
  const Redactor redactor(context, secrets);
  Differ differ(context, *history, *withheld, redactor.known());
  std::vector<JournalEntry> entries;
  for (const auto& change : history->changes()) entries.push_back(differ.settled(change));
  sort_added_files(context, entries);
  if (std::ranges::none_of(entries, &JournalEntry::is_changed))
    return fail(Outcome::empty, history->in_words() + " changed nothing");
  CallResult result{.message = "the changes of " + history->in_words()};
  if (page) {
    result.data = page_of_files(context, differ, *history, entries, redactor.known(), *page);
  } else {
    const Op bounds;
    result.changes = list_changes(context, entries, redactor.known(), bounds.max_output / 4);
    const std::string output_id = random_id();
    Capture capture(context, bounds, {}, settings, output_id);
    write_diffs(differ, *history, entries, !query.paths.empty(), [&](const std::string& text) {
      return capture.add(Stream::out, printable(text)) && !settings.stop.stop_requested();
    });
    if (settings.stop.stop_requested()) return fail(Outcome::cancelled, "the diff was cancelled");
    capture.finish(result);
    capture.offer_the_rest(result);
  }
  result.details["call"] = history->first_id();
  if (!history->running_id().empty())
    result.notes.push_back(
        fmt::format("call {} is still running, and may change more", history->running_id()));
  if (history->lacks_a_call())
    result.notes.emplace_back("what one of the later calls changed is no longer kept");
  return result;
}

}  // namespace opkit
