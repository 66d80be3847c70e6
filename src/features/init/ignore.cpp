#include "features/init/ignore.hpp"

#include <fcntl.h>

#include <algorithm>

#include "call/ledger/git.hpp"
#include "core/base/files.hpp"
#include "core/base/paths.hpp"

namespace opkit::init {
namespace {

// An existing path may hold sources, unless a build tool has marked it as output. Lock files belong in git.
bool is_generated(const Project& project, const std::string& path) {
  if (path.ends_with(".lock") || contains(path, "-lock.")) return false;
  if (!project.has(path) || path.ends_with(".o")) return true;
  const auto is_marked = [&](const std::string& folder) {
    return project.has(folder + "/CMakeCache.txt") || project.has(folder + "/CACHEDIR.TAG");
  };
  return path.ends_with('/') && (is_marked(path) || std::ranges::any_of(readable_entries(project.path(path)),
                                                                        [&](const FolderEntry& entry) {
                                                                          return is_marked(path + entry.name);
                                                                        }));
}

Strings output_patterns(const Project& project, const std::vector<Section>& sections) {
  Strings patterns;
  bool has_gate = false;
  for (const auto& section : sections) {
    for (const auto& op : section.ops) {
      has_gate = has_gate || op.check;
      for (const auto& pattern : section.litter) add_path(patterns, pattern);
      for (const auto& path : op.write) {
        if (is_generated(project, path)) add_path(patterns, path.ends_with(".o") ? "*.o" : '/' + path);
      }
    }
  }
  return has_gate ? patterns : Strings();
}

// A file that the pattern matches, to ask git about.
std::string sample_of(const Project& project, std::string_view pattern) {
  if (pattern.starts_with('/')) pattern.remove_prefix(1);
  if (pattern == "__pycache__/") return project.path("__pycache__/x.pyc");
  return project.path(pattern) + (pattern.ends_with('/') ? "x" : "");
}

}  // namespace

Strings unignored_outputs(const Context& context, Project& project, const std::vector<Section>& sections) {
  Strings patterns = output_patterns(project, sections);
  if (patterns.empty()) return patterns;
  std::string samples;
  for (const auto& pattern : patterns) samples += sample_of(project, pattern) + '\0';
  const std::string ignored =
      repository_for_evidence(context)
          .and_then([&](const Repository& repository) { return ignored_among(context, repository, samples); })
          .value_or("");
  const std::string listed = '\n' + project.text(".gitignore") + '\n';
  std::erase_if(patterns, [&](const std::string& pattern) {
    return contains(ignored, sample_of(project, pattern) + '\0') || contains(listed, '\n' + pattern + '\n');
  });
  return patterns;
}

Result<void> add_to_gitignore(const Project& project, const Strings& lines) {
  if (lines.empty()) return {};
  const std::string path = project.path(".gitignore");
  const Fd file = Fd::open(path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK, 0666);
  if (file) {
    const std::string held = read_file(path, 4 * mib).value_or("?");
    const std::string line_end = contains(held, "\r\n") ? "\r\n" : "\n";
    const std::string opening = held.empty() || held.ends_with('\n') ? "" : line_end;
    if (write_all(file.get(), opening + join(lines, line_end) + line_end)) return {};
  }
  const std::string cause = error_text(errno);
  return fail(Outcome::unavailable,
              fmt::format("cannot add to {}: {}; `opkit check` is stale until git ignores {}", path, cause,
                          join(lines, " ")));
}

}  // namespace opkit::init
