#include "features/eval/git_index.hpp"

#include "call/ledger/git.hpp"
#include "call/view/snapshot.hpp"
#include "core/base/paths.hpp"

namespace opkit::eval {
namespace {

// Tracked paths in which a copy differs from the workspace.
struct Differences {
  std::string left_out;  // Each name ends in a NUL, as in `rewritten`.
  std::string rewritten;
  Strings submodules;
};

Result<Differences> find_differences(const Context& context, const std::string& copy,
                                     const Repository& repository) {
  const auto tracked = git_output(context, repository, {.argv = {"ls-files", "-z"}});
  if (!tracked) return fail(tracked.error());
  Differences found;
  for (const auto name : split(*tracked, '\0')) {
    const std::string path = normal_path(join_path(repository.root, name));
    if (path == repository.root || !is_within(path, repository.root)) continue;
    const auto copied = state_of(path);
    const auto real = copied.and_then(
        [&](const auto&) { return state_of(join_path(context.workspace, relative_to(path, copy))); });
    if (!real) return fail(real.error());
    if (!copied->exists()) {
      if (real->exists()) found.left_out.append(name) += '\0';
    } else if (copied->is_folder()) {
      found.submodules.push_back(path);
    } else if (copied->fingerprint != real->fingerprint) {  // A link with another target.
      found.rewritten.append(name) += '\0';
    }
  }
  return found;
}

Result<void> edit_index(const Context& context, const std::string& copy, const std::string& root) {
  const auto repository = repository_at(root);
  if (!repository || !is_within(repository->git_dir, copy)) return {};
  const auto edit = [&](Strings argv, const std::string& paths) {
    return git_output(context, *repository,
                      {.argv = std::move(argv),
                       .write = {repository->git_dir},
                       .environment = {{"GIT_LITERAL_PATHSPECS", "1"}},
                       .input = paths});
  };
  auto found = find_differences(context, copy, *repository);
  if (found && !found->left_out.empty()) {
    // What is staged would show in a diff too.
    found = edit({"reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul"}, found->left_out)
                .and_then([&](const std::string&) { return find_differences(context, copy, *repository); });
  }
  if (!found) return fail(found.error());
  if (const std::string paths = found->left_out + found->rewritten; !paths.empty()) {
    if (auto marked = edit({"update-index", "--skip-worktree", "-z", "--stdin"}, paths); !marked)
      return fail(marked.error());
  }
  for (const auto& submodule : found->submodules) {
    if (auto edited = edit_index(context, copy, submodule); !edited) return edited;
  }
  return {};
}

}  // namespace

Result<void> hide_copying_from_git(const Context& context, const std::string& copy) {
  return edit_index(context, copy, copy);
}

}  // namespace opkit::eval
