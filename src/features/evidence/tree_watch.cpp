#include "features/evidence/tree_watch.hpp"

#include <algorithm>

#include "call/ledger/git.hpp"

namespace opkit {
namespace {

std::string without_slash(std::string path) {
  if (path.ends_with('/')) path.pop_back();
  return path;
}

// Python writes x.pyc as x.pyc.1234, and then renames it. A file that is put away as x.bak was no draft.
bool is_draft_of(const std::string& draft, const std::string& file) {
  return contains(name_of(draft), name_of(file));
}

std::int64_t last_change(const std::string& folder) {
  const auto status = link_status_of(folder);
  return status ? change_time(*status) : -1;
}

}  // namespace

TreeWatch::TreeWatch(const Context& context, const Repository& repository, const Tree& tree, Strings outputs)
    : context_(context), repository_(repository), tree_(tree), outputs_(std::move(outputs)) {
  state_ = watch_below({repository.root + '/'}, false);
  thread_ = std::jthread([this](const std::stop_token& stop) {
    constexpr int pause_ms = 10;
    while (state_ && !stop.stop_requested()) state_ = take_events(pause_ms);
  });
}

bool TreeWatch::is_in_tree(const std::string& path) const {
  const std::string name = path.substr(repository_.root.size() + 1);
  const auto next = std::ranges::lower_bound(tree_, name, {}, &TreeFile::path);
  return next != tree_.end() && (name.ends_with('/') ? next->path.starts_with(name) : next->path == name);
}

// Each submodule has ignore rules of its own.
Result<Strings> TreeWatch::not_ignored(const Strings& paths) const {
  Strings kept;
  std::map<std::string, std::pair<Repository, std::string>> questions;
  std::map<std::string, Repository> owners;
  for (const auto& path : paths) {
    if (is_in_tree(path)) {
      kept.push_back(path);
      continue;
    }
    const auto [owner, is_new] = owners.try_emplace(std::string(parent_of(without_slash(path))), repository_);
    if (auto nested = is_new ? find_repository(owner->first) : std::nullopt;
        nested && !nested->git_dir.empty() && nested->root.starts_with(repository_.root + '/')) {
      owner->second = std::move(*nested);
    }
    auto& [repository, input] = questions[owner->second.root];
    repository = owner->second;
    input += '.' + path.substr(repository.root.size()) + '\0';
  }
  for (const auto& [root, question] : questions) {
    const auto ignored = ignored_among(context_, question.first, question.second);
    if (!ignored) return fail(ignored.error());
    const auto names = split(*ignored, '\0');
    const std::set<std::string_view> sorted(names.begin(), names.end());
    for (const auto name : split(question.second, '\0')) {
      if (!sorted.contains(name)) kept.push_back(root + std::string(name.substr(1)));
    }
  }
  return kept;
}

// A folder is watched before it is listed, so that no entry falls between the two. Gives its subfolders.
Result<Strings> TreeWatch::watch_folder(const std::string& folder, bool is_new) {
  const auto added = watch_.add(folder);
  const bool is_watched = added == FolderWatch::Added::now || added == FolderWatch::Added::earlier;
  if (!is_watched && is_folder(folder)) unwatched_.emplace(folder, last_change(folder));
  const auto entries = list_folder(folder);
  if (!entries) return fail(entries.error());
  Strings subfolders;
  for (const auto& entry : *entries) {
    const bool descends = entry.type == EntryType::folder;
    if (entry.name == ".git" || (!descends && !is_new)) continue;
    std::string path = join_path(folder, entry.name) + (descends ? "/" : "");
    if (is_new) seen_.insert(path);
    if (is_new && made_.contains(folder + '/')) made_.insert(path);
    if (descends) subfolders.push_back(std::move(path));
  }
  return subfolders;
}

Result<void> TreeWatch::watch_below(Strings folders, bool are_new) {
  while (!folders.empty()) {
    Strings unknown;
    while (!folders.empty()) {
      auto subfolders = watch_folder(without_slash(std::move(folders.back())), are_new);
      if (!subfolders) return fail(subfolders.error());
      folders.pop_back();
      for (auto& path : *subfolders) (is_in_tree(path) ? folders : unknown).push_back(std::move(path));
    }
    auto wanted = not_ignored(unknown);
    if (!wanted) return fail(wanted.error());
    folders = std::move(*wanted);
  }
  return {};
}

// cargo and pytest make their ignored folders under a random name, and then rename them.
void TreeWatch::rename_new_folder(const std::string& from, const std::string& to) {
  watch_.follow_rename(without_slash(from), without_slash(to));
  Strings moved;
  for (auto path = seen_.lower_bound(from); path != seen_.end() && path->starts_with(from);) {
    moved.push_back(to + path->substr(from.size()));
    path = seen_.erase(path);
  }
  seen_.insert(moved.begin(), moved.end());
}

Result<void> TreeWatch::take_events(int milliseconds) {
  const auto events = watch_.take(milliseconds);
  if (!events) return fail(events.error());
  Strings arrived;
  for (const auto& event : *events) {
    if (name_of(event.path) == ".git") continue;
    const std::string path = event.path + (event.is_folder ? "/" : "");
    const bool appeared = event.change == FolderWatch::Change::appeared;
    seen_.insert(path);
    if (event.is_folder && appeared) arrived.push_back(path);
    if (event.rename == 0) {
      if (appeared && !is_in_tree(path)) made_.insert(path);
    } else if (!appeared) {
      // In a new folder, it may have been made before the watch began.
      const bool is_new = made_.erase(path) > 0 || made_.contains(std::string(parent_of(event.path)) + '/');
      if (is_new) leaving_[event.rename] = path;
    } else if (const auto left = leaving_.extract(event.rename)) {
      if (event.is_folder) rename_new_folder(left.mapped(), path);
      if (!event.is_folder && is_draft_of(left.mapped(), path)) seen_.erase(left.mapped());
    }
  }
  return not_ignored(arrived).and_then(
      [&](Strings folders) { return watch_below(std::move(folders), true); });
}

Result<Strings> TreeWatch::finish() {
  thread_ = {};
  if (state_) state_ = take_events(0);
  if (!state_)
    return fail(Outcome::unavailable, "cannot tell which files came and went: " + state_.error().message,
                "run the gates again; if one writes many files, list their folder in .gitignore");
  for (const auto& [folder, changed] : unwatched_) {
    if (last_change(folder) == changed) continue;
    return fail(Outcome::unavailable,
                fmt::format("something came or went in {}, which could not be watched", in_quotes(folder)),
                FolderWatch::limit_hint());
  }
  Strings suspects;
  for (const auto& path : seen_) {
    const std::string bare = without_slash(path);
    const auto is_output = [&](const std::string& output) {
      return is_within(bare, output) || (bare != path && is_within(output, bare) && !is_in_tree(path));
    };
    // A folder that is still there is judged by its entries.
    if (bare != path && is_folder(bare)) continue;
    if (std::ranges::none_of(outputs_, is_output)) suspects.push_back(path);
  }
  return not_ignored(suspects).map([&](Strings paths) {
    for (auto& path : paths) path.erase(0, repository_.root.size() + 1);
    return paths;
  });
}

}  // namespace opkit
