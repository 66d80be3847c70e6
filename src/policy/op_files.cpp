#include "policy/op_files.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/digest.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "op/expand.hpp"
#include "policy/environment.hpp"

namespace opkit {
namespace {

struct Runner {
  std::string_view programs;
  std::string_view files;
};

constexpr auto known_runners = std::to_array<Runner>({
    {"npm npx pnpm yarn bun", "package.json .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs"},
    {"deno", "deno.json deno.jsonc package.json"},
    {"make gmake", "Makefile GNUmakefile makefile"},
    {"just", "justfile Justfile .justfile"},
    {"task", "Taskfile.yml Taskfile.yaml"},
    {"cargo", "Cargo.toml build.rs .cargo/config.toml .cargo/config rust-toolchain.toml"},
    {"cmake ctest", "CMakeLists.txt CMakePresets.json CMakeUserPresets.json"},
    {"uv poetry pdm hatch pip pip3 tox nox pytest",
     "pyproject.toml setup.py setup.cfg tox.ini noxfile.py conftest.py"},
    {"go", "go.mod"},
    {"mvn mvnw", "pom.xml"},
    {"gradle gradlew", "build.gradle build.gradle.kts settings.gradle settings.gradle.kts"},
    {"rake bundle", "Rakefile Gemfile"},
    {"docker docker-compose", "Dockerfile compose.yaml compose.yml docker-compose.yaml docker-compose.yml"},
});

// What a script sends to a file with `>` is its output. Were that bound, each run would end the trust.
void blank_redirect_targets(std::string& script) {
  for (auto at = script.find('>'); at != std::string::npos; at = script.find('>', at)) {
    const auto start = script.find_first_not_of("> ", at);
    const auto end = std::min(script.find_first_of(" \t\n;&|()<>\"'`$", start), script.size());
    for (; at < end; ++at) script[at] = ' ';
  }
}

// Each element, and each word within it: a script or an `--option=file` names files too.
std::set<std::string> words_of(const Op& op) {
  std::set<std::string> words(op.also_named.begin(), op.also_named.end());
  for (std::string element : literal_elements(op)) {
    words.insert(element);
    blank_redirect_targets(element);
    std::ranges::replace_if(element, [](char c) { return contains("\t\n;&|()<>=\"'`", {&c, 1}); }, ' ');
    for (const auto word : split(element, ' ')) words.emplace(word);
  }
  return words;
}

// `python -m tools.deploy` names tools/deploy.py.
Strings module_files(std::string module) {
  std::ranges::replace(module, '.', '/');
  return {module + ".py", module + "/__main__.py"};
}

std::set<std::string> candidate_files(const Site& site, const Op& op) {
  const std::string cwd = join_path(site.workspace, op.cwd);
  std::set<std::string> candidates;
  std::set<std::string> folders{cwd, site.workspace};
  const auto words = words_of(op);
  for (const auto& word : words) {
    const std::string path = join_path(cwd, word);
    (is_folder(path) ? folders : candidates).insert(path);
    if (contains(word, "/")) continue;
    if (words.contains("-m")) {
      for (const auto& file : module_files(word)) candidates.insert(join_path(cwd, file));
    }
    if (auto program = find_program_for(site, op, word)) candidates.insert(*program);
  }
  for (const auto& runner : known_runners) {
    const auto programs = split(runner.programs, ' ');
    if (std::ranges::none_of(
            words, [&](const std::string& word) { return std::ranges::count(programs, name_of(word)) > 0; }))
      continue;
    for (const auto& folder : folders) {
      for (const auto name : split(runner.files, ' ')) candidates.insert(join_path(folder, name));
    }
  }

  return candidates;
}

}  // namespace

std::optional<std::string> find_program_for(const Site& site, const Op& op, const std::string& name) {
  const auto own_path = op.env.find("PATH");
  return find_program(name, join_path(site.workspace, op.cwd),
                      own_path != op.env.end() ? own_path->second : join(search_path(site), ":"));
}

Json op_file_digests(const Site& site, const Op& op, const Reach& reach) {
  Json digests = Json::object();
  for (const auto& candidate : candidate_files(site, op)) {
    const auto path = real_path(candidate);
    const auto is_output = [&](const PathGrant& grant) {
      return grant.access == Access::write && grant.path == path;
    };
    if (!path || is_folder(*path) || std::ranges::any_of(reach.paths, is_output)) continue;
    const std::string name = normal_path(candidate);
    if (!is_within(name, site.workspace) && !is_within(*path, site.workspace)) continue;
    const auto content = read_file(*path, 64 * mib);
    // Where a link leads counts too: the same script loads other neighbours in another folder.
    digests[to_utf8(relative_to(name, site.workspace))] =
        (content ? digest(*content) : stamp_of(*path)) + (*path == name ? "" : ' ' + digest(*path));
  }
  return digests;
}

}  // namespace opkit
