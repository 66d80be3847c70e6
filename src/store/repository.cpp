#include "store/repository.hpp"

#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace opkit {
namespace {

std::string one_line_file(const std::string& path) {
  return std::string(trim(read_file(path, 8 * kib).value_or("")));
}

std::string path_from(const std::string& folder, std::string_view text) {
  return text.empty() ? std::string() : real_path(join_path(folder, text)).value_or("");
}

// A confined command can create a `.git` that was absent. So one that leads out of the tree is believed
// only where the other end names this tree too.
Repository follow_git_pointer(const std::string& root, const std::string& dot_git) {
  constexpr std::string_view prefix = "gitdir: ";
  const std::string pointer = one_line_file(dot_git);
  const std::string git_dir =
      path_from(root, pointer.starts_with(prefix) ? pointer.substr(prefix.size()) : ".git");
  if (git_dir.empty() || !is_folder(git_dir)) return {root};
  if (is_within(git_dir, root) || submodule_tree(git_dir) == root) return {root, git_dir, git_dir};
  if (name_of(parent_of(git_dir)) != "worktrees" ||
      path_from(git_dir, one_line_file(git_dir + "/gitdir")) != dot_git) {
    return {root};
  }
  return {root, git_dir, std::string(parent_of(parent_of(git_dir)))};
}

std::string packed_ref(const Repository& repository, const std::string& name) {
  const std::string refs = read_file(repository.common_dir + "/packed-refs", 256 * mib).value_or("");
  const auto end = refs.find(' ' + name + '\n');
  if (end == std::string::npos) return {};
  const auto start = refs.rfind('\n', end) + 1;
  return refs.substr(start, end - start);
}

}  // namespace

std::string submodule_tree(const std::string& git_dir) {
  const std::string config = read_file(git_dir + "/config", mib).value_or("");
  constexpr std::string_view key = "worktree = ";
  for (const auto line : split(config, '\n')) {
    if (trim(line).starts_with(key)) return path_from(git_dir, trim(line).substr(key.size()));
  }
  return {};
}

std::optional<Repository> find_repository(const std::string& folder) {
  for (std::string root = folder;; root = std::string(parent_of(root))) {
    const std::string dot_git = join_path(root, ".git");
    if (const auto status = link_status_of(dot_git)) {
      return S_ISDIR(status->st_mode) ? Repository{root, dot_git, dot_git}
                                      : follow_git_pointer(root, dot_git);
    }
    if (root == "/") return std::nullopt;
  }
}

std::optional<std::string> head_commit(const Repository& repository) {
  if (repository.git_dir.empty()) return std::nullopt;
  std::string head = one_line_file(repository.git_dir + "/HEAD");
  if (constexpr std::string_view prefix = "ref: "; head.starts_with(prefix)) {
    const std::string name = head.substr(prefix.size());
    if (!name.starts_with("refs/") || contains(name, "..")) return std::nullopt;
    head = one_line_file(join_path(repository.common_dir, name));
    if (head.empty()) head = packed_ref(repository, name);
  }
  const bool is_hash = (head.size() == 40 || head.size() == 64) &&
                       head.find_first_not_of("0123456789abcdef") == std::string::npos;
  return is_hash ? std::optional(head) : std::nullopt;
}

}  // namespace opkit
