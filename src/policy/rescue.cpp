#include "policy/rescue.hpp"

#include <algorithm>
#include <filesystem>
#include <tuple>

namespace opkit {
namespace {

// `mv` keeps a file's time. Deeper down, old files are those that tools have unpacked.
bool holds_older_file(const std::string& path, const timespec& start, int levels) {
  const auto status = link_status_of(path);
  if (!status || (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode))) return false;
  if (std::tie(status->st_mtim.tv_sec, status->st_mtim.tv_nsec) < std::tie(start.tv_sec, start.tv_nsec))
    return true;
  return levels > 0 && S_ISDIR(status->st_mode) &&
         std::ranges::any_of(list_folder(path), [&](const FolderEntry& entry) {
           return holds_older_file(join_path(path, entry.name), start, levels - 1);
         });
}

// Tools keep their own things in the home under dot names, and Go in `go`.
bool is_worth_saving(const Leftover& leftover, const timespec& start) {
  if (!leftover.in_home) return holds_older_file(leftover.path, start, 1);
  const auto name = name_of(leftover.path);
  return name.starts_with('.') ? holds_older_file(leftover.path, start, 0) : name != "go";
}

}  // namespace

timespec file_clock() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now;
}

Strings rescue(const Site& site, const std::vector<Leftover>& leftovers, const timespec& command_start,
               const std::string& call_id) {
  namespace fs = std::filesystem;
  Strings notes;
  for (const bool home : {true, false}) {
    const std::string folder =
        fmt::format("{}/rescued/{}/{}", site.workspace_state, call_id, home ? "home" : "tmp");
    std::size_t count = 0;
    std::string_view example;
    std::string problem;
    for (const auto& leftover : leftovers) {
      if (leftover.in_home != home || !is_worth_saving(leftover, command_start)) continue;
      if (++count == 1) example = name_of(leftover.path);
      std::error_code error;
      if (site.state.empty() || !make_folders(folder)) {
        problem = "the state folder cannot be written";
        continue;
      }
      fs::copy(leftover.path, join_path(folder, name_of(leftover.path)),
               fs::copy_options::recursive | fs::copy_options::copy_symlinks, error);
      if (error) problem = error.message();
    }
    if (count == 0) continue;
    notes.push_back(fmt::format(
        "the command's {} is thrown away, but it left {}{} there; {}", home ? "home" : "temporary folder",
        in_quotes(example), count > 1 ? fmt::format(" and {} more", count - 1) : "",
        problem.empty() ? "that is saved in " + folder
                        : fmt::format("not all of that could be saved in {}: {}", folder, problem)));
  }
  return notes;
}

}  // namespace opkit
