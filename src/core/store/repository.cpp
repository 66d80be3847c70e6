#include "core/store/repository.hpp"

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

std::string one_line_file(const std::string& path) {
  return std::string(trim(read_file(path, 8 * kib).value_or("")));
}

std::string path_from(const std::string& folder, std::string_view text) {
  return text.empty() ? std::string() : real_path(join_path(folder, text)).value_or("");
}

bool is_object_id(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// What cannot be looked at counts as there, so that a passing error never widens the search.
bool may_exist(const std::string& path) {
  const auto status = look_up(path, Links::follow);
  return !status || status->has_value();
}

bool may_be_head(const std::string& path) {
  const auto status = look_up(path);
  if (!status || !*status) return !status;
  if (!S_ISREG((*status)->st_mode)) return S_ISLNK((*status)->st_mode);
  const auto head = read_file(path, 8 * kib);
  if (!head) return true;
  return head->starts_with("ref:") ? trim(std::string_view(*head).substr(4)).starts_with("refs/")
                                   : is_object_id(trim(*head));
}

struct DotGit {
  bool ends_search = false;
  std::string git_dir;  ///< Empty where git would see no repository.
  std::string common_dir;
};

// git passes over a `.git` folder that is no repository, and gives up at such a file.
DotGit read_dot_git(const std::string& root) {
  const std::string dot_git = join_path(root, ".git");
  const auto status = look_up(dot_git, Links::follow);
  if (!status || !*status) return {.ends_search = !status};
  const bool is_pointer = !S_ISDIR((*status)->st_mode);
  constexpr std::string_view prefix = "gitdir: ";
  std::string git_dir;
  if (!is_pointer) {
    git_dir = real_path(dot_git).value_or(dot_git);
  } else if (const std::string pointer = one_line_file(dot_git); pointer.starts_with(prefix)) {
    git_dir = path_from(root, pointer.substr(prefix.size()));
  }
  if (git_dir.empty() || !may_be_head(git_dir + "/HEAD")) return {.ends_search = is_pointer};
  const std::string elsewhere = one_line_file(git_dir + "/commondir");
  std::string common_dir = elsewhere.empty() ? git_dir : path_from(git_dir, elsewhere);
  if (common_dir.empty() || !may_exist(common_dir + "/objects") || !may_exist(common_dir + "/refs"))
    return {.ends_search = is_pointer};
  return {true, std::move(git_dir), std::move(common_dir)};
}

// The mode alone does not tell: some mounts show every folder as open to all.
bool is_shared(const FileStatus& folder, const FileStatus& below) {
  return (folder.st_mode & S_ISVTX) != 0 ||
         ((folder.st_mode & S_IWOTH) != 0 && folder.st_uid != below.st_uid);
}

DotGit walk_up(const std::string& start, Strings& folders) {
  std::optional<FileStatus> first;
  bool is_on_another_disk = false;
  for (std::string folder = start;;) {
    folders.push_back(folder);
    if (DotGit found = read_dot_git(folder); found.ends_search || folder == "/")
      return is_on_another_disk ? DotGit() : found;
    if (!first) first = status_of(folder);
    folder = std::string(parent_of(folder));
    if (!first) continue;
    const auto above = status_of(folder);
    if (!above || is_shared(*above, *first)) return {};
    // git does not look beyond the file system that it starts in.
    is_on_another_disk = is_on_another_disk || above->st_dev != first->st_dev;
  }
}

bool points_back(const DotGit& found, const std::string& root) {
  if (is_within(found.git_dir, root) && is_within(found.common_dir, root)) return true;
  if (found.git_dir == found.common_dir) return submodule_tree(found.git_dir) == root;
  return parent_of(found.git_dir) == found.common_dir + "/worktrees" &&
         path_from(found.git_dir, one_line_file(found.git_dir + "/gitdir")) == join_path(root, ".git");
}

void add_borrowed(Repository& repository, const std::string& objects, const Strings& granted) {
  const std::string alternates = read_file(objects + "/info/alternates", mib).value_or("");
  for (const auto line : split(alternates, '\n')) {
    const std::string place = line.starts_with('#') ? "" : path_from(objects, line);
    if (place.empty() || std::ranges::count(repository.borrowed, place) > 0) continue;
    const auto holds_it = [&](const std::string& folder) { return is_within(place, folder); };
    if (holds_it(repository.root) || holds_it(repository.common_dir) ||
        std::ranges::any_of(granted, holds_it)) {
      repository.borrowed.push_back(place);
      add_borrowed(repository, place, granted);
    } else {
      repository.unverified.push_back(place);
    }
  }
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

std::optional<Repository> find_repository(const std::string& folder, const Strings& granted) {
  Strings folders;
  const DotGit found = walk_up(folder, folders);
  if (found.git_dir.empty()) return std::nullopt;
  Repository repository{folders.back()};
  if (!points_back(found, repository.root)) {
    // A grant of a parent folder is not enough: a write grant for `.git` would then reach this folder.
    const auto require = [&](const std::string& place) {
      if (std::ranges::count(granted, place) == 0) repository.unverified.push_back(place);
    };
    require(found.common_dir);
    if (!is_within(found.git_dir, found.common_dir) && !is_within(found.git_dir, repository.root))
      require(found.git_dir);
    if (!repository.unverified.empty()) return repository;
  }
  repository.git_dir = found.git_dir;
  repository.common_dir = found.common_dir;
  add_borrowed(repository, found.common_dir + "/objects", granted);
  return repository;
}

Strings enclosing_folders(const std::string& folder) {
  Strings folders;
  walk_up(folder, folders);
  return folders;
}

bool has_reftable(const Repository& repository) {
  return !repository.git_dir.empty() && exists(repository.common_dir + "/reftable/tables.list");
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
  return is_object_id(head) ? std::optional(head) : std::nullopt;
}

}  // namespace opkit
