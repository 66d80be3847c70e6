#include "call/ledger/as_committed.hpp"

#include <algorithm>

#include "call/ledger/git.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"

namespace opkit {
namespace {

struct CheckoutSettings {
  bool file_mode = true;
  bool symlinks = true;
  bool sparse = false;
};

Result<CheckoutSettings> checkout_settings(const Context& context, const Repository& repository) {
  const auto listed = git_output(
      context, repository,
      {.argv = {"config", "--type=bool", "--get-regexp", "^core\\.(filemode|symlinks|sparsecheckout)$"}},
      GitSuccess::also_no_match);
  if (!listed) return fail(listed.error());
  CheckoutSettings settings;
  for (auto line : split(*listed, '\n')) {
    const auto key = take_until(line, ' ');
    if (key == "core.filemode") settings.file_mode = line == "true";
    if (key == "core.symlinks") settings.symlinks = line == "true";
    if (key == "core.sparsecheckout") settings.sparse = line == "true";
  }
  return settings;
}

class CommitForecast {
 public:
  CommitForecast(const Context& context, const Tree& tree)
      : context_(context), tree_(tree), is_done_(tree.size()) {}

  // `prefix` leads from the top to this repository, and is empty or ends in "/".
  Result<void> add(const Repository& repository, const std::string& prefix) {
    const auto settings = checkout_settings(context_, repository);
    const auto index = settings.and_then([&](const CheckoutSettings&) {
      return git_output(context_, repository, {.argv = {"ls-files", "-z", "-t", "--stage"}});
    });
    if (!index) return fail(index.error());
    std::vector<bool> is_indexed(tree_.size());
    for (auto entry : split(*index, '\0')) {
      const bool is_skipped = take_until(entry, ' ') == "S";
      const auto mode = take_until(entry, ' ');
      const std::string hash(take_until(entry, ' '));
      take_until(entry, '\t');
      const std::string path = prefix + std::string(entry);
      const std::size_t at = position_of(path);
      if (mode == "160000") {
        const auto submodule = repository_at(join_path(repository.root, entry));
        if (auto added = submodule ? add(*submodule, path + '/') : Result<void>(); !added) return added;
      } else if (at < tree_.size() && tree_[at].path == path) {
        adopt_kind(tree_[at], kind_of_mode(mode), *settings);
        is_indexed[at] = true;
        is_done_[at] = tree_[at].hash == hash;
      } else if (is_skipped && settings->sparse) {
        left_out_.push_back({path, kind_of_mode(mode), hash});
      }
    }
    std::vector<std::size_t> rest;
    Strings paths;
    for (auto at = position_of(prefix); at < tree_.size() && tree_[at].path.starts_with(prefix); ++at) {
      if (is_done_[at]) continue;
      is_done_[at] = true;
      if (!is_indexed[at]) adopt_kind(tree_[at], FileKind::plain, *settings);
      if (tree_[at].kind == FileKind::link) continue;
      rest.push_back(at);
      paths.push_back(tree_[at].path.substr(prefix.size()));
    }
    return hash_paths(context_, repository, {}, paths).map([&](Strings hashes) {
      for (std::size_t i = 0; i < hashes.size(); ++i) tree_[rest[i]].hash = std::move(hashes[i]);
    });
  }

  CommittedForm result() && {
    tree_.insert(tree_.end(), left_out_.begin(), left_out_.end());
    if (!left_out_.empty()) std::ranges::sort(tree_, {}, &TreeFile::path);
    return {std::move(tree_), left_out_.size()};
  }

 private:
  [[nodiscard]] std::size_t position_of(const std::string& path) const {
    return static_cast<std::size_t>(std::ranges::lower_bound(tree_, path, {}, &TreeFile::path) -
                                    tree_.begin());
  }

  // With `core.fileMode` or `core.symlinks` off, git takes the mode from the index and not from the disk.
  static void adopt_kind(TreeFile& file, FileKind indexed, const CheckoutSettings& settings) {
    const bool disk_decides = indexed == FileKind::link ? settings.symlinks : settings.file_mode;
    if (file.kind != FileKind::link && !disk_decides) file.kind = indexed;
  }

  const Context& context_;
  Tree tree_;
  Tree left_out_;
  std::vector<bool> is_done_;
};

}  // namespace

Result<CommittedForm> as_committed(const Context& context, const Repository& repository, const Tree& tree) {
  CommitForecast forecast(context, tree);
  return forecast.add(repository, "").map([&] { return std::move(forecast).result(); });
}

}  // namespace opkit
