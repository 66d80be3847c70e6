#include "call/ledger/working_tree.hpp"

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <mutex>
#include <span>
#include <thread>

#include "call/ledger/git.hpp"
#include "core/base/files.hpp"
#include "core/store/scratch.hpp"
#include "sandbox/os/descriptors.hpp"

namespace opkit {
namespace {

FileKind kind_of(const FileStatus& status) {
  if (S_ISLNK(status.st_mode)) return FileKind::link;
  return (status.st_mode & S_IXUSR) != 0 ? FileKind::executable : FileKind::plain;
}

// git lists the untracked files and then the tracked ones, each in order, so merging spares a sort.
std::vector<std::string_view> names_in_order(std::string_view listing) {
  auto names = split(listing, '\0');
  for (auto& name : names) name.remove_suffix(name.ends_with('/') ? 1 : 0);
  const auto second = std::ranges::is_sorted_until(names);
  if (!std::is_sorted(second, names.end())) std::sort(second, names.end());
  std::vector<std::string_view> merged(names.size());
  std::merge(names.begin(), second, second, names.end(), merged.begin());
  merged.erase(std::unique(merged.begin(), merged.end()), merged.end());
  return merged;
}

class TreeReader {
 public:
  TreeReader(const Context& context, const Repository& repository, const std::stop_token& stop)
      : context_(context), repository_(repository), stop_(stop), root_(open_for_lookups(repository.root)) {}

  Result<Tree> read() {
    Strings paths;
    std::jthread checker([this] { check_known_files(); });
    const auto listed = list(repository_, "", paths);
    check_known_files();
    checker.join();
    if (!listed) return fail(listed.error());
    if (auto gathered = gather(std::move(paths)).and_then([&] { return hash_new_files(); }); !gathered)
      return fail(gathered.error());
    if (!unhashed_.empty()) remember();
    return std::move(tree_);
  }

 private:
  [[nodiscard]] std::string memory_path() const { return context_.workspace_state + "/tree.memo"; }

  // Each thread that calls this takes a share of the work.
  void check_known_files() {
    constexpr std::size_t batch = 512;
    std::call_once(recalled_, [&] { known_ = decode_tree(read_file(memory_path(), 4 * gib).value_or("")); });
    for (auto first = next_known_.fetch_add(batch); first < known_.size();
         first = next_known_.fetch_add(batch))
      forget_changed(std::span(known_).subspan(first, std::min(batch, known_.size() - first)));
  }

  void forget_changed(std::span<TreeFile> files) const {
    for (auto& file : files) {
      FileStatus status{};
      if (fstatat(root_.get(), file.path.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
          status.st_ino != file.inode || change_time(status) != file.changed)
        file.hash.clear();
    }
  }

  Result<void> list(const Repository& repository, const std::string& prefix, Strings& paths) const {
    const auto listing =
        git_output(context_, repository,
                   {.argv = {"ls-files", "-z", "--cached", "--others", "--exclude-standard"}, .stop = stop_});
    if (!listing) return fail(listing.error());
    const auto names = names_in_order(*listing);
    paths.reserve(names.size());
    for (const auto name : names) paths.push_back(join_path(prefix, name));
    return {};
  }

  Result<void> gather(Strings paths) {
    tree_.reserve(paths.size());
    if (auto added = add_all(std::move(paths)); !added) return added;
    if (!std::ranges::is_sorted(tree_, {}, &TreeFile::path)) std::ranges::sort(tree_, {}, &TreeFile::path);
    for (std::size_t i = 0; i < tree_.size(); ++i) {
      if (tree_[i].hash.empty()) unhashed_.push_back(i);
    }
    return {};
  }

  Result<void> add(std::string path) {
    FileStatus status{};
    if (fstatat(root_.get(), path.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno == ENOENT || errno == ENOTDIR) return {};
      return fail(Outcome::unavailable,
                  fmt::format("cannot look at {}: {}", in_quotes(path), error_text(errno)));
    }
    if (S_ISDIR(status.st_mode)) return add_nested_repository(path);
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) return {};
    if (!has_settled(status)) unsettled_.push_back(path);
    tree_.push_back({.path = std::move(path),
                     .kind = kind_of(status),
                     .inode = status.st_ino,
                     .changed = change_time(status)});
    return {};
  }

  Result<void> add_nested_repository(const std::string& folder) {
    const std::string root = join_path(repository_.root, folder);
    const auto nested = find_repository(root);
    if (!nested || nested->root != root) return {};
    if (nested->git_dir.empty())
      return fail(Outcome::unavailable, "cannot list the repository in " + in_quotes(folder),
                  "ignore it in .gitignore");
    Strings paths;
    if (auto listed = list(*nested, folder, paths); !listed) return listed;
    return add_all(std::move(paths));
  }

  Result<void> add_all(Strings paths) {
    auto known =
        paths.empty() ? known_.end() : std::ranges::lower_bound(known_, paths[0], {}, &TreeFile::path);
    for (auto& path : paths) {
      while (known != known_.end() && known->path < path) ++known;
      if (known != known_.end() && known->path == path && !known->hash.empty()) {
        tree_.push_back(
            {std::move(path), known->kind, std::move(known->hash), {}, known->inode, known->changed});
      } else if (auto added = add(std::move(path)); !added) {
        return added;
      }
    }
    return {};
  }

  // git would follow a link, so its text is put into a file to be hashed.
  Result<void> hash_new_files() {
    HelperCall call{.argv = {"--no-filters"}, .stop = stop_};
    std::optional<ScratchFolder> scratch;
    Strings paths;
    for (const auto index : unhashed_) {
      paths.push_back(tree_[index].path);
      if (tree_[index].kind != FileKind::link) continue;
      if (!scratch) {
        auto made = ScratchFolder::make(context_);
        if (!made) return fail(made.error());
        call.read.push_back(scratch.emplace(std::move(*made)).path());
      }
      std::error_code gone;
      const std::string target =
          std::filesystem::read_symlink(join_path(repository_.root, paths.back()), gone);
      paths.back() = join_path(scratch->path(), std::to_string(index));
      if (auto written = replace_file(paths.back(), target); !written) return written;
    }
    return hash_paths(context_, repository_, std::move(call), paths).map([&](Strings hashes) {
      for (std::size_t i = 0; i < hashes.size(); ++i) tree_[unhashed_[i]].hash = std::move(hashes[i]);
    });
  }

  // A file that changed a moment ago could change again without its time moving.
  void remember() {
    std::ranges::sort(unsettled_);
    Tree settled = tree_;
    std::erase_if(settled,
                  [&](const TreeFile& file) { return std::ranges::binary_search(unsettled_, file.path); });
    std::ignore = replace_file(memory_path(), encode_tree(settled));
  }

  const Context& context_;
  const Repository& repository_;
  const std::stop_token& stop_;
  Fd root_;
  Tree known_;  // A file that has changed since has no hash.
  std::once_flag recalled_;
  std::atomic<std::size_t> next_known_ = 0;
  Tree tree_;
  std::vector<std::size_t> unhashed_;
  Strings unsettled_;
};

}  // namespace

Result<Tree> working_tree(const Context& context, const Repository& repository, const std::stop_token& stop) {
  return TreeReader(context, repository, stop).read();
}

}  // namespace opkit
