#include "sandbox/process/hidden_programs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "core/base/paths.hpp"
#include "sandbox/process/script_line.hpp"

namespace opkit {
namespace {

// The kernel loads a binary, and passes on a script's first line. The rest of a script must be opened.
bool shows_when_started(const std::string& path) {
  const Fd file = Fd::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  std::array<char, 5> start{};
  if (!file || read(file.get(), start.data(), start.size() - 1) < 0) return true;
  const Strings line = script_line(file);
  const bool names_only_a_program =
      line.size() < 2 || (name_of(line[0]) == "env" && line[1].find_first_of(" \t=") == std::string::npos);
  return std::string_view(start.data()) == "\177ELF" || !names_only_a_program;
}

}  // namespace

bool holds_hidden_program(const std::string& path) {
  int looks_left = 1000;
  for (Strings paths{path}; !paths.empty();) {
    const std::string next = std::move(paths.back());
    paths.pop_back();
    const auto status = look_up(next);
    if (!status || --looks_left == 0) return true;
    const mode_t mode = status->value_or(FileStatus{}).st_mode;
    if (S_ISREG(mode) && (mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0 && shows_when_started(next)) return true;
    if (!S_ISDIR(mode) || (access(next.c_str(), X_OK) != 0 && errno == EACCES)) continue;
    const auto entries = list_folder(next);
    if (!entries) return true;
    for (const auto& entry : *entries) paths.push_back(join_path(next, entry.name));
  }
  return false;
}

}  // namespace opkit
