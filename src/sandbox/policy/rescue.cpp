#include "sandbox/policy/rescue.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <tuple>
#include <utility>

namespace opkit {
namespace {

// `mv` keeps a file's time. Deeper down, old files are those that tools have unpacked.
bool holds_older_file(const std::string& path, const timespec& start, int levels) {
  const auto status = link_status_of(path);
  if (!status || (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode))) return false;
  if (std::tie(status->st_mtim.tv_sec, status->st_mtim.tv_nsec) < std::tie(start.tv_sec, start.tv_nsec))
    return true;
  return levels > 0 && S_ISDIR(status->st_mode) &&
         std::ranges::any_of(readable_entries(path), [&](const FolderEntry& entry) {
           return holds_older_file(join_path(path, entry.name), start, levels - 1);
         });
}

// Tools keep their own things in the home under dot names, and Go in `go`.
bool is_worth_saving(const Leftover& leftover, const timespec& start) {
  if (!leftover.in_home) return holds_older_file(leftover.path, start, 1);
  const std::string& name = leftover.name;
  const bool of_tools = name.starts_with('.') || is_within(name, "go");
  return !of_tools || holds_older_file(leftover.path, start, 0);
}

// Goes on after an error, and follows no link.
class Copier {
 public:
  explicit Copier(std::uint64_t& room) : room_(room) {}

  void copy(const std::string& from, const std::string& to) {
    std::error_code error;
    const auto status = link_status_of(from);
    if (!status || (S_ISDIR(status->st_mode) && access(from.c_str(), R_OK) != 0)) {
      problem = error_text(errno);
    } else if (const auto made = make_folders(S_ISDIR(status->st_mode) ? to : std::string(parent_of(to)));
               !made) {
      problem = made.error().message;
    } else if (S_ISDIR(status->st_mode)) {
      for (const auto& entry : readable_entries(from))
        copy(join_path(from, entry.name), join_path(to, entry.name));
    } else if (S_ISLNK(status->st_mode)) {
      std::filesystem::copy_symlink(from, to, error);
    } else if (std::cmp_greater(status->st_size, room_)) {
      problem = "it is larger than the limit on temporary space";
    } else if (S_ISREG(status->st_mode)) {
      room_ -= status->st_size;
      std::filesystem::copy_file(from, to, error);
    }
    if (error) problem = error.message();
  }

  std::string problem;

 private:
  std::uint64_t& room_;
};

}  // namespace

timespec file_clock() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now;
}

Strings rescue(const Site& site, const std::vector<Leftover>& leftovers, const timespec& command_start,
               std::uint64_t most_bytes, const std::string& call_id) {
  Strings notes;
  for (const bool home : {true, false}) {
    const std::string folder =
        fmt::format("{}/rescued/{}/{}", site.workspace_state, call_id, home ? "home" : "tmp");
    std::size_t count = 0;
    std::string_view example;
    Copier copier(most_bytes);
    if (site.state.empty()) copier.problem = "opkit has no state folder";
    for (const auto& leftover : leftovers) {
      if (leftover.in_home != home || !is_worth_saving(leftover, command_start)) continue;
      if (++count == 1) example = leftover.name;
      if (!site.state.empty()) copier.copy(leftover.path, join_path(folder, leftover.name));
    }
    const std::string& problem = copier.problem;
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
