#include "sandbox/policy/obeyed_paths.hpp"

#include <algorithm>
#include <filesystem>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "sandbox/policy/git_settings.hpp"
#include "sandbox/policy/guarded.hpp"

namespace opkit {
namespace {

constexpr auto hook_names = std::to_array<std::string_view>(
    {"applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit",
     "prepare-commit-msg", "commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge",
     "pre-push", "pre-auto-gc", "post-rewrite", "reference-transaction", "post-index-change"});

class ObeyedPaths {
 public:
  explicit ObeyedPaths(const Context& context) : context_(context) {}

  // Every link on the way is held in place too, or it could be pointed elsewhere.
  Result<void> add(const std::string& spelled, int links_left = 40) {
    std::string path = "/";
    const auto names = split(spelled, '/');
    for (std::size_t at = 0; at < names.size(); ++at) {
      path = normal_path(join_path(path, names[at]));
      std::error_code error;
      const std::string text = std::filesystem::read_symlink(path, error);
      if (error == std::errc::invalid_argument || error == std::errc::no_such_file_or_directory ||
          error == std::errc::not_a_directory || error == std::errc::permission_denied)
        continue;
      if (error)
        return fail(Outcome::unavailable, fmt::format("cannot look at {}: {}", path, error.message()));
      keep(path);
      std::string onward = join_path(parent_of(path), text);
      while (++at < names.size()) onward = join_path(onward, names[at]);
      return links_left > 0 ? add(onward, links_left - 1) : Result<void>();
    }
    keep(path);
    return {};
  }

  Result<void> add_if_linked(const std::string& folder, std::string_view name) {
    const std::string path = join_path(folder, name);
    return resolve_path(name, folder) == path ? Result<void>() : add(path);
  }

  Result<void> add_links_in(const std::string& folder) {
    const auto entries = list_folder(folder);
    if (!entries) return fail(entries.error());
    for (const auto& entry : *entries) {
      if (auto added = entry.type == EntryType::link ? add(join_path(folder, entry.name)) : Result<void>();
          !added)
        return added;
    }
    return {};
  }

  Result<void> add_hooks(const std::string& folder) {
    for (const auto name : hook_names) {
      if (is_within(context_.workspace, resolve_path(folder).value_or(folder)))
        keep(normal_path(join_path(folder, name)));
    }
    // Husky's hooks in `_` only start those of the same name beside that folder.
    const std::string whole(name_of(folder) == "_" ? parent_of(folder) : folder);
    return add(whole).and_then([&] { return add_links_in(folder); });
  }

  Strings paths;

 private:
  void keep(const std::string& path) {
    if (!is_within(context_.workspace, path) && std::ranges::count(paths, path) == 0) paths.push_back(path);
  }

  const Context& context_;
};

}  // namespace

Result<Strings> obeyed_paths(const Context& context, const std::optional<Repository>& repository) {
  ObeyedPaths found(context);
  Result<void> added;
  const auto then = [&](auto step) { added = added.and_then(step); };
  for (const auto name : protected_names) {
    if (name != ".git") then([&] { return found.add_if_linked(context.workspace, name); });
  }
  if (repository && !repository->git_dir.empty()) {
    const auto pointers = git_pointers(context, *repository);
    if (!pointers) return fail(pointers.error());
    for (const char* name : {"hooks", "config"})
      then([&] { return found.add_if_linked(repository->common_dir, name); });
    then([&] { return found.add_links_in(repository->common_dir + "/hooks"); });
    for (const auto& folder : pointers->hook_folders) then([&] { return found.add_hooks(folder); });
    for (const auto& file : pointers->included_files) then([&] { return found.add(file); });
  }
  return added.map([&] { return std::move(found.paths); });
}

}  // namespace opkit
