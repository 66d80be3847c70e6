#include "features/eval/git_index.hpp"

#include "call/snapshot.hpp"
#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "sandbox/policy/git_call.hpp"

namespace opkit::eval {
namespace {

class IndexEditor {
 public:
  IndexEditor(const Site& site, const std::string& copy) : site_(&site), copy_(&copy) {}

  Result<void> edit(const std::string& root) const {
    const auto repository = find_repository(root);
    if (!repository || repository->root != root || !is_within(repository->git_dir, *copy_)) return {};
    auto found = differences(*repository);
    if (found && !found->left_out.empty()) {
      // What is staged would show in a diff too.
      found =
          git(*repository, {"reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul"}, found->left_out)
              .and_then([&](const std::string&) { return differences(*repository); });
    }
    if (!found) return fail(found.error());
    if (const std::string paths = found->left_out + found->rewritten; !paths.empty()) {
      const auto marked = git(*repository, {"update-index", "--skip-worktree", "-z", "--stdin"}, paths);
      if (!marked) return fail(marked.error());
    }
    for (const auto& submodule : found->folders) {
      if (auto edited = edit(submodule); !edited) return edited;
    }
    return {};
  }

 private:
  struct Differences {
    std::string left_out;  // Each name ends in a NUL, as in `rewritten`.
    std::string rewritten;
    Strings folders;
  };

  Result<Differences> differences(const Repository& repository) const {
    return git(repository, {"ls-files", "-z"}, "").map([&](const std::string& tracked) {
      Differences found;
      for (const auto name : split(tracked, '\0')) {
        const std::string path = normal_path(join_path(repository.root, name));
        if (path == repository.root || !is_within(path, repository.root)) continue;
        const std::string original = join_path(site_->workspace, relative_to(path, *copy_));
        if (const auto status = link_status_of(path); !status) {
          if (link_status_of(original)) found.left_out.append(name) += '\0';
        } else if (S_ISLNK(status->st_mode) && state_of(path) != state_of(original)) {
          found.rewritten.append(name) += '\0';
        } else if (S_ISDIR(status->st_mode)) {
          found.folders.push_back(path);
        }
      }
      return found;
    });
  }

  Result<std::string> git(const Repository& repository, const Strings& words,
                          const std::string& input) const {
    auto run = run_helper(*site_, git_call(repository, {.argv = words,
                                                        .write = {repository.git_dir},
                                                        .environment = {{"GIT_LITERAL_PATHSPECS", "1"}},
                                                        .input = input}));
    if (!run) return fail(run.error());
    if (run->exit_code == 0) return std::move(run->out);
    return fail(Outcome::unavailable,
                fmt::format("git {} failed: {}", words.front(), in_quotes(trim(run->err))));
  }

  const Site* site_;
  const std::string* copy_;
};

}  // namespace

Result<void> hide_copying_from_git(const Site& site, const std::string& copy) {
  return IndexEditor(site, copy).edit(copy);
}

}  // namespace opkit::eval
