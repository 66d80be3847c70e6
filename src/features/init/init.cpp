#include "features/init/init.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "call/ledger/git.hpp"
#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/manifest/manifest.hpp"
#include "core/op/names.hpp"
#include "features/init/draft.hpp"
#include "features/init/gates.hpp"
#include "features/init/project.hpp"
#include "features/init/test_runners.hpp"
#include "sandbox/policy/resolved_grants.hpp"

namespace opkit::init {
namespace {

// What a gate writes must be ignored, or each of its passes would be stale.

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

// Lines for .gitignore. They never name what could hold sources. None where there is no gate.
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

// Appends, and so keeps all that the file holds.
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

std::vector<Section> draft_sections(Project& project) {
  constexpr std::size_t most_variants = 6;
  std::vector<Section> sections;
  for (const auto draft : {draft_cmake, draft_cargo, draft_go, draft_node, draft_python, draft_make,
                           draft_just, draft_scripts}) {
    sections.push_back(draft(project));
  }
  drop_unfit_ops(sections);
  for (auto& section : sections) {
    std::size_t variants = 0;  // Such as test:unit.
    std::erase_if(section.ops,
                  [&](const DraftOp& op) { return contains(op.name, "-") && ++variants > most_variants; });
  }
  return sections;
}

struct Candidate {
  Project project;
  std::vector<Section> sections;
};

// A Makefile, a member of a Cargo workspace or a CMake subfolder is mostly part of the build above it.
bool is_a_package(const Project& project) {
  const auto is_topmost = [&](const char* name) { return project.has(name) && project.above(name).empty(); };
  return !project.first_of({"package.json", "pyproject.toml", "setup.py", "go.mod"}).empty() ||
         is_topmost("Cargo.toml") || is_topmost("CMakeLists.txt");
}

// The nearest package that offers ops, else the topmost folder that does, else the workspace.
Candidate choose_project(const Context& context) {
  std::optional<Candidate> chosen;
  for (std::string folder = context.start;; folder = std::string(parent_of(folder))) {
    if (contains(relative_to(folder, context.workspace) + '/', "node_modules/")) continue;
    Candidate here{Project(folder, context.workspace)};
    here.sections = draft_sections(here.project);
    const bool offers_ops =
        std::ranges::any_of(here.sections, [](const Section& each) { return !each.ops.empty(); });
    const bool is_last = folder == context.workspace || (offers_ops && is_a_package(here.project));
    if (is_last) return offers_ops || !chosen ? std::move(here) : std::move(*chosen);
    if (offers_ops) chosen = std::move(here);
  }
}

Result<void> create_manifest(const std::string& path, std::string_view text) {
  const Fd file = Fd::open(path, O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (file && write_all(file.get(), text)) return {};
  const std::string cause = error_text(errno);
  if (file) unlink(path.c_str());
  return fail(Outcome::unavailable, fmt::format("cannot create {}: {}", path, cause),
              "`opkit init --dry-run` prints the draft");
}

}  // namespace

Result<Drafted> draft_manifest(const Context& context, bool dry_run) {
  if (const auto resolved_grants = resolve_grants(context, {}); !resolved_grants)
    return fail(resolved_grants.error());
  Drafted drafted{.path = join_path(context.workspace, manifest_name)};
  drafted.existed = link_status_of(drafted.path).has_value();
  if (drafted.existed) return drafted;

  auto [project, sections] = choose_project(context);
  drafted.path = project.path(manifest_name);
  name_ops(sections);
  fit_to_test_runners(sections);
  choose_gates(sections);
  drafted.text = render_manifest(sections);
  drafted.notes = project.notes();
  const auto loaded = parse_manifest(drafted.text, "the draft");
  if (!loaded) return fail(Outcome::internal, loaded.error().message, "write opkit.toml by hand");
  drafted.ops = names_of(loaded->catalog.ops);
  if (auto created = dry_run ? Result<void>() : create_manifest(drafted.path, drafted.text); !created)
    return fail(created.error());
  drafted.ignored = unignored_outputs(context, project, sections);
  if (auto added = dry_run ? Result<void>() : add_to_gitignore(project, drafted.ignored); !added) {
    drafted.notes.push_back(added.error().message);
    drafted.ignored.clear();
  }
  return drafted;
}

}  // namespace opkit::init
