#include "features/evidence/installed.hpp"

#include <unistd.h>

#include <filesystem>
#include <set>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/units.hpp"
#include "core/op/names.hpp"

namespace opkit {
namespace {

bool is_installed(const std::string& folder) {
  return name_of(folder) == "node_modules" || exists(folder + "/pyvenv.cfg");
}

// Entry by entry, so that a monorepo's relative links lead to the checkout's own packages, and tools can
// make their caches.
void lend_entries(const std::string& from, const std::string& to) {
  if (!make_folders(to)) return;
  for (const auto& entry : readable_entries(from)) {
    if (is_one_of(entry.name, {".cache", ".vite", ".vite-temp", ".tmp"})) continue;
    const std::string source = join_path(from, entry.name);
    const std::string target = join_path(to, entry.name);
    std::error_code skipped;
    if (entry.type == EntryType::link) {
      std::filesystem::copy_symlink(source, target, skipped);
    } else if (entry.type == EntryType::folder && (entry.name == ".bin" || entry.name.starts_with('@'))) {
      lend_entries(source, target);
    } else {
      std::filesystem::create_symlink(source, target, skipped);
    }
  }
}

}  // namespace

Strings find_installed(const std::string& root, const Tree& tree) {
  std::set<std::string> folders{root};
  for (const auto& file : tree) {
    std::string_view folder = parent_of(file.path);
    while (!folder.empty() && folders.insert(join_path(root, folder)).second) folder = parent_of(folder);
  }
  std::set<std::string> found;
  for (const auto& folder : folders) {
    // One that is not ignored is part of the tree, and so is all within it.
    if (found.contains(folder) || contains(relative_to(folder, root), "node_modules/") ||
        real_path(folder) != folder) {
      continue;
    }
    for (const auto& entry : readable_entries(folder)) {
      std::string path = join_path(folder, entry.name);
      if (entry.type == EntryType::folder && is_installed(path)) found.insert(std::move(path));
    }
  }
  return {found.begin(), found.end()};
}

void lend_installed(const std::string& from, const std::string& to) {
  if (const std::string folder(parent_of(to)); real_path(folder) != folder || link_status_of(to)) return;
  if (name_of(from) == "node_modules") {
    lend_entries(from, to);
  } else {
    std::ignore = symlink(from.c_str(), to.c_str());
  }
}

Strings editable_sources(const std::string& environment, const std::string& root) {
  Strings sources;
  for (const auto& python : readable_entries(environment + "/lib")) {
    const std::string packages = fmt::format("{}/lib/{}/site-packages", environment, python.name);
    for (const auto& entry : readable_entries(packages)) {
      if (!entry.name.ends_with(".pth")) continue;
      const std::string text = read_file(join_path(packages, entry.name), mib).value_or("");
      for (const auto line : split(text, '\n')) {
        const auto path = line.starts_with('/') ? real_path(std::string(trim(line))) : std::nullopt;
        if (path && is_within(*path, root) && !is_within(*path, environment)) sources.push_back(*path);
      }
    }
  }
  return sources;
}

}  // namespace opkit
