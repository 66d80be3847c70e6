#include "policy/scan.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/digest.hpp"
#include "base/files.hpp"
#include "policy/git_call.hpp"
#include "policy/guarded.hpp"
#include "policy/watched_scan.hpp"

namespace opkit {
namespace {

// Lists again only the folders whose entries have changed since the last scan.
class Scanner {
 public:
  explicit Scanner(const Memo& last) {
    for (std::size_t i = 0; i < last.sources.size(); ++i) {
      known_[last.sources[i]].stamp = last.stamps[i];
      if (i > 0) known_[parent_of(last.sources[i])].folders.push_back(last.sources[i]);
    }
    for (const auto& found : last.answers) known_[parent_of(found)].found.push_back(found);
  }

  void visit(const std::string& folder, int depth) {
    memo.add_source(folder);
    if (const auto known = known_.find(folder);
        known != known_.end() && known->second.stamp == memo.stamps.back()) {
      memo.answers.insert(memo.answers.end(), known->second.found.begin(), known->second.found.end());
      for (const auto child : known->second.folders) visit(std::string(child), depth + 1);
      return;
    }
    for (const auto& entry : readable_entries(folder)) {
      if (entry.type == EntryType::folder) {
        if (depth < scan_depth && entry.name != ".git") visit(join_path(folder, entry.name), depth + 1);
      } else if (entry.type == EntryType::socket || is_env_file_name(entry.name)) {
        memo.answers.push_back(join_path(folder, entry.name));
      }
    }
  }

  Memo memo;

 private:
  struct KnownFolder {
    std::string_view stamp;
    std::vector<std::string_view> folders;
    std::vector<std::string_view> found;
  };
  std::unordered_map<std::string_view, KnownFolder> known_;
};

WatchedScan& watched_scan_of(const std::string& root) {
  static std::mutex mutex;
  static auto* const scans = new std::map<std::string, WatchedScan>;  // Never freed: calls may outlast main.
  const std::scoped_lock lock(mutex);
  return (*scans)[root];
}

Strings find_candidates(const Site& site, const std::string& root, const std::string& name,
                        Scanning scanning) {
  const auto rescan = [&](const Memo& known) {
    const Memo stored = known.sources.empty() ? load_memo(site, name, root).value_or(Memo{}) : Memo{};
    const Memo& last = known.sources.empty() ? stored : known;
    Scanner scanner(last);
    scanner.visit(root, 0);
    if (scanner.memo.stamps != last.stamps) save_memo(site, name, root, scanner.memo);
    return std::move(scanner.memo);
  };
  auto answers = scanning == Scanning::repeatedly ? watched_scan_of(root).answers(rescan) : std::nullopt;
  if (!answers) answers = current_answers(site, name, root);
  return answers ? std::move(*answers) : rescan({}).answers;
}

Strings tracked_among(const Site& site, const Repository& repository, const Strings& paths,
                      const std::string& name) {
  const std::string question = digest(join(paths, "\n"));
  if (auto answers = current_answers(site, name, question)) return std::move(*answers);
  Memo memo;
  memo.add_source(repository.git_dir + "/index");
  for (const auto& path : paths) {
    const auto nearest = find_repository(std::string(parent_of(path)));
    if (nearest && !nearest->git_dir.empty() && nearest->root != repository.root)
      memo.add_source(nearest->git_dir + "/index");
  }
  const auto listed =
      run_helper(site, git_call(repository, {.argv = {"ls-files", "-z", "--recurse-submodules", "--",
                                                      ":(glob)**/.env", ":(glob)**/.env.*"}}));
  if (!listed || listed->exit_code != 0) return {};
  for (const auto path : split(listed->out, '\0')) memo.answers.push_back(join_path(repository.root, path));
  save_memo(site, name, question, memo);
  return memo.answers;
}

}  // namespace

Strings find_hidden_files(const Site& site, const std::string& root,
                          const std::optional<Repository>& repository, Scanning scanning) {
  const std::string suffix = root == site.workspace ? "" : "-" + digest(root).substr(0, 8);
  Strings found = find_candidates(site, root, "scan" + suffix, scanning);
  if (found.empty() || !repository || repository->git_dir.empty() || !is_within(root, repository->root))
    return found;
  Strings tracked = tracked_among(site, *repository, found, "tracked" + suffix);
  std::ranges::sort(tracked);
  const auto is_tracked = [&](const std::string& path) { return std::ranges::binary_search(tracked, path); };
  // Hiding a link hides its target, which git would then miss.
  std::erase_if(found, [&](const std::string& path) {
    return is_tracked(path) || (!tracked.empty() && is_tracked(real_path(path).value_or(path)));
  });
  return found;
}

}  // namespace opkit
