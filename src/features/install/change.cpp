#include "features/install/change.hpp"

#include <unistd.h>

#include <cerrno>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"

namespace opkit::install {
namespace {

Result<void> write_in_place(const std::string& path, std::string_view content) {
  const auto old = status_of(path);
  const mode_t mode = old ? old->st_mode & ALLPERMS : DEFFILEMODE;
  if (auto written = replace_file(path, content, mode, Durability::synced); !written || !old) return written;
  // Only root may give a file away, so others keep at least its mode, which the umask may have narrowed.
  [[maybe_unused]] const int given = chown(path.c_str(), old->st_uid, old->st_gid);
  if (chmod(path.c_str(), mode) == 0) return {};
  return fail(Outcome::unavailable, fmt::format("cannot keep the mode of {}: {}", path, error_text(errno)));
}

Result<void> remove_with_empty_folders(const Context& context, const Change& change) {
  if (unlink(change.target.c_str()) != 0)
    return fail(Outcome::unavailable, fmt::format("cannot remove {}: {}", change.path, error_text(errno)));
  // By its spelling, so that a folder to which a link leads stays.
  std::string folder(parent_of(join_path(context.workspace, change.path)));
  while (folder != context.workspace && rmdir(folder.c_str()) == 0) folder = std::string(parent_of(folder));
  return {};
}

}  // namespace

Result<Change> begin_change(const Context& context, const std::string& path) {
  const auto target = resolve_path(join_path(context.workspace, path));
  if (!target || !is_within(*target, context.workspace)) {
    return fail(Outcome::denied,
                fmt::format("{} leads out of the workspace, to {}", path, target.value_or("a loop of links")),
                "replace the link with a file or folder of the project's own");
  }
  Change change{.path = path, .target = *target};
  auto text = read_file(*target, max_config_size);
  if (text) change.before = change.after = std::move(*text);
  if (text || text.error().outcome == Outcome::not_found) return change;
  return fail(Outcome::bad_config, text.error().message, "fix or move it, and try again");
}

Result<void> apply_change(const Context& context, Change& change) {
  if (change.before) {
    change.backup = fmt::format("{}/backups/{}/{}", context.workspace_state,
                                digest(*change.before).substr(0, 12), change.path);
    if (auto saved = replace_file(change.backup, *change.before, 0600, Durability::synced); !saved)
      return saved;
  }
  return change.after ? write_in_place(change.target, *change.after)
                      : remove_with_empty_folders(context, change);
}

std::string_view Change::kind() const {
  if (!before) return "added";
  return after ? "modified" : "deleted";
}

std::string without_space(std::string text) {
  std::erase_if(text, [](char letter) { return contains(" \t\r\n", {&letter, 1}); });
  return text;
}

bool is_bare(const std::string& text, std::string_view new_file) {
  const std::string rest = without_space(text);
  return rest.empty() || rest == "{}" || rest == without_space(std::string(new_file));
}

}  // namespace opkit::install
