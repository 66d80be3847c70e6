#include "sandbox/policy/scan.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "sandbox/policy/folder_kinds.hpp"
#include "sandbox/policy/watched_scan.hpp"

namespace opkit {
namespace {

// Builds copy a .env beside their output, as in .next/standalone.
constexpr int depth_in_build_folders = 2;
// A file in a folder with a longer path could exceed PATH_MAX.
constexpr std::size_t longest_scanned_path = 3500;

int depth_inside(std::string_view name, int depth) {
  if (is_dependency_folder(name)) return 0;
  return is_build_folder(name) ? std::min(depth - 1, depth_in_build_folders) : depth - 1;
}

// Lists again only the folders whose entries have changed since the last scan.
class Scanner {
 public:
  Scanner(const Memo& last, const SecretFiles& secret_files) : secret_files_(secret_files) {
    for (std::size_t i = 0; i < last.sources.size(); ++i) {
      known_[last.sources[i]].stamp = last.stamps[i];
      if (i > 0) known_[parent_of(last.sources[i])].folders.push_back(last.sources[i]);
    }
    for (const auto& found : last.answers) {
      // A folder that cannot be entered is reported itself; that entry is valid until its own stamp changes.
      const auto own = known_.find(found);
      (own != known_.end() ? own->second : known_[parent_of(found)]).found.push_back(found);
    }
  }

  Result<void> visit(const std::string& folder, int depth) {
    memo.add_source(folder);
    Strings folders;
    if (const auto known = known_.find(folder);
        known != known_.end() && known->second.stamp == memo.stamps.back()) {
      memo.answers.insert(memo.answers.end(), known->second.found.begin(), known->second.found.end());
      folders.assign(known->second.folders.begin(), known->second.folders.end());
    } else if (auto listed = list(folder, depth, folders); !listed) {
      return listed;
    }
    for (const auto& child : folders) {
      if (auto visited = visit(child, depth_inside(name_of(child), depth)); !visited) return visited;
    }
    return {};
  }

  Memo memo;

 private:
  Result<void> list(const std::string& folder, int depth, Strings& folders) {
    if (folder.size() > longest_scanned_path || is_closed_folder(folder)) {
      memo.answers.push_back(folder);
      return {};
    }
    const auto entries = list_folder(folder);
    if (!entries) return fail(entries.error());
    for (const auto& entry : *entries) {
      std::string path = join_path(folder, entry.name);
      if (entry.type == EntryType::folder
              ? secret_files_.lists(path)
              : entry.type == EntryType::socket || secret_files_.may_be_secret(path)) {
        memo.answers.push_back(std::move(path));
      } else if (entry.type == EntryType::folder && depth > 0 && entry.name != ".git") {
        folders.push_back(std::move(path));
      }
    }
    return {};
  }

  struct KnownFolder {
    std::string_view stamp;
    std::vector<std::string_view> folders;
    std::vector<std::string_view> found;
  };
  const SecretFiles& secret_files_;
  std::unordered_map<std::string_view, KnownFolder> known_;
};

// One tree's scan, and its memo.
struct TreeScan {
  const Context& context;
  const ScannedTree& tree;
  const SecretFiles& secret_files;
  std::string name = tree.root == context.workspace ? "scan" : "scan-" + digest(tree.root).substr(0, 8);
  std::string question =
      fmt::format("{} {} {} {}", tree.root, tree.depth, geteuid(), digest(join(secret_files.patterns, "\n")));

  Result<Memo> operator()(const Memo& known) const {
    const Memo stored = known.sources.empty() ? load_memo(context, name, question).value_or(Memo{}) : Memo{};
    const Memo& last = known.sources.empty() ? stored : known;
    Scanner scanner(last, secret_files);
    return scanner.visit(tree.root, tree.depth).map([&] {
      if (scanner.memo.stamps != last.stamps) save_memo(context, name, question, scanner.memo);
      return std::move(scanner.memo);
    });
  }
};

WatchedScan& watched_scan_of(const std::string& question) {
  static std::mutex mutex;
  static auto* const scans = new std::map<std::string, WatchedScan>;  // Never freed: calls may outlast main.
  const std::scoped_lock lock(mutex);
  return (*scans)[question];
}

}  // namespace

bool is_closed_folder(const std::string& path) {
  return faccessat(AT_FDCWD, path.c_str(), R_OK | X_OK, AT_EACCESS) != 0 && errno == EACCES &&
         is_folder(path);
}

std::optional<Strings> watched_answers(const Context& context, const ScannedTree& tree,
                                       const SecretFiles& secret_files) {
  const TreeScan rescan{context, tree, secret_files};
  return watched_scan_of(rescan.question).answers(rescan, secret_files);
}

Result<Strings> scan_tree(const Context& context, const ScannedTree& tree, const SecretFiles& secret_files,
                          const TreeWatcher& watcher) {
  if (auto watched = watcher ? watcher(tree, secret_files) : std::nullopt) return std::move(*watched);
  const TreeScan rescan{context, tree, secret_files};
  if (auto answers = current_answers(context, rescan.name, rescan.question)) return std::move(*answers);
  return rescan({}).map([](Memo fresh) { return std::move(fresh.answers); });
}

}  // namespace opkit
