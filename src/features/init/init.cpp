#include "features/init/init.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/manifest/manifest.hpp"
#include "features/init/ignore.hpp"
#include "features/init/tools.hpp"
#include "sandbox/policy/resolved_grants.hpp"

namespace opkit::init {
namespace {

std::vector<Section> draft_sections(Project& project) {
  constexpr std::size_t most_variants = 6;
  std::vector<Section> sections;
  Strings outputs;
  for (const auto draft : {draft_cmake, draft_cargo, draft_go, draft_node, draft_python, draft_make,
                           draft_just, draft_scripts}) {
    Section& section = sections.emplace_back(draft(project));
    std::size_t variants = 0;  // Such as test:unit.
    std::erase_if(section.ops,
                  [&](const DraftOp& op) { return contains(op.name, "-") && ++variants > most_variants; });
    for (auto& op : section.ops) {
      if (section.wraps_others) {
        for (const auto& path : outputs) add_path(op.write, path);
      } else {
        for (const auto& path : op.write) add_path(outputs, path);
      }
      std::erase_if(op.write, [&](const std::string& path) { return section.undeclared.contains(path); });
    }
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
  drafted.text = render_manifest(sections);
  drafted.notes = project.notes();
  const auto loaded = parse_manifest(drafted.text, "the draft");
  if (!loaded) return fail(Outcome::internal, loaded.error().message, "write opkit.toml by hand");
  for (const auto& op : loaded->catalog.ops) drafted.ops.push_back(op.name);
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
