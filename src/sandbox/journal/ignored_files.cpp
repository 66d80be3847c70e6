#include "sandbox/journal/ignored_files.hpp"

#include <algorithm>

#include "core/base/paths.hpp"
#include "sandbox/journal/git_index.hpp"
#include "sandbox/policy/git_call.hpp"

namespace opkit {

std::optional<std::set<std::string>> ignored_among(const Context& context, const Strings& paths) {
  const auto repository = find_repository(context.workspace);
  if (!repository || repository->git_dir.empty()) return std::nullopt;
  std::string names;
  for (const auto& path : paths)
    names.append("./").append(relative_to(path, repository->root)).push_back('\0');
  // With its index, git goes through all tracked files for each path.
  const auto listed =
      run_helper(context, git_call(*repository, {.argv = {"check-ignore", "--no-index", "-z", "--stdin"},
                                                 .input = std::move(names)}));
  if (!listed || listed->exit_code > 1) return std::nullopt;
  std::set<std::string> ignored;
  if (listed->out.empty()) return ignored;
  const Strings tracked = read_git_index(repository->git_dir + "/index").value_or(StagedFiles()).paths;
  for (auto name : split(listed->out, '\0')) {
    name.remove_prefix(2);
    if (!std::ranges::binary_search(tracked, name)) ignored.insert(join_path(repository->root, name));
  }
  return ignored;
}

}  // namespace opkit
