#include "sandbox/policy/op_files.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/shell.hpp"
#include "core/base/units.hpp"
#include "core/op/expand.hpp"
#include "sandbox/policy/environment.hpp"

namespace opkit {
namespace {

// Programs that read these files without being given their names.
struct Runner {
  std::vector<std::string_view> programs;
  std::vector<std::string_view> files;
};

const std::vector<Runner>& known_runners() {
  static const auto* const runners = new std::vector<Runner>{
      // Never freed: calls may outlast main.
      {{"npm", "npx", "pnpm", "yarn", "bun"},
       {"package.json", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs"}},
      {{"deno"}, {"deno.json", "deno.jsonc", "package.json"}},
      {{"make", "gmake"}, {"Makefile", "GNUmakefile", "makefile"}},
      {{"just"}, {"justfile", "Justfile", ".justfile"}},
      {{"task"}, {"Taskfile.yml", "Taskfile.yaml"}},
      {{"cargo"}, {"Cargo.toml", "build.rs", ".cargo/config.toml", ".cargo/config", "rust-toolchain.toml"}},
      {{"cmake", "ctest"}, {"CMakeLists.txt", "CMakePresets.json", "CMakeUserPresets.json"}},
      {{"uv", "poetry", "pdm", "hatch", "pip", "pip3", "tox", "nox", "pytest"},
       {"pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "noxfile.py", "conftest.py"}},
      {{"go"}, {"go.mod"}},
      {{"mvn", "mvnw"}, {"pom.xml"}},
      {{"gradle", "gradlew"}, {"build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}},
      {{"rake", "bundle"}, {"Rakefile", "Gemfile"}},
      {{"docker", "docker-compose"},
       {"Dockerfile", "compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"}},
  };
  return *runners;
}

// A file after `>` is output. If trust were bound to it, each run of the op would void the trust.
void blank_redirect_targets(std::string& script) {
  for (auto at = script.find('>'); at != std::string::npos; at = script.find('>', at)) {
    const auto start = script.find_first_not_of("> ", at);
    const auto end = std::min(script.find_first_of(" \t\n;&|()<>\"'`$", start), script.size());
    for (; at < end; ++at) script[at] = ' ';
  }
}

// Whatever could name a file: each element, each word as a shell reads it, and each piece between
// punctuation, since an `--option=file` or a script in another language names files too.
std::set<std::string> words_in_run(const Op& op) {
  std::set<std::string> words(op.also_named.begin(), op.also_named.end());
  for (std::string element : literal_elements(op)) {
    words.insert(element);
    for (auto& token : shell_tokens(element)) {
      if (token.kind == ShellToken::Kind::word && !token.text.empty()) words.insert(std::move(token.text));
    }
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

struct Candidates {
  std::set<std::string> named;
  std::set<std::string> of_runners;
};

Candidates candidate_files(const Context& context, const Op& op) {
  const std::string cwd = join_path(context.workspace, op.cwd);
  Candidates found;
  std::set<std::string>& candidates = found.named;
  std::set<std::string> folders{cwd, context.workspace};
  const auto words = words_in_run(op);
  for (const auto& word : words) {
    const std::string path = join_path(cwd, word);
    (is_folder(path) ? folders : candidates).insert(path);
    if (contains(word, "/")) continue;
    if (words.contains("-m")) {
      for (const auto& file : module_files(word)) candidates.insert(join_path(cwd, file));
    }
    if (auto program = find_program_for(context, op, word)) candidates.insert(*program);
  }
  for (const auto& runner : known_runners()) {
    if (std::ranges::none_of(words, [&](const std::string& word) {
          return std::ranges::count(runner.programs, name_of(word)) > 0;
        }))
      continue;
    for (const auto& folder : folders) {
      for (const auto name : runner.files) found.of_runners.insert(join_path(folder, name));
    }
  }
  return found;
}

}  // namespace

std::optional<std::string> find_program_for(const Context& context, const Op& op, const std::string& name) {
  const auto own_path = op.env.find("PATH");
  return find_program(name, join_path(context.workspace, op.cwd),
                      own_path != op.env.end() ? own_path->second : join(search_path(context), ":"));
}

Json BoundFiles::digests(const std::string& workspace) const {
  Json digests = Json::object();
  // A link's target path is bound too: in another folder, the same script would load other files.
  for (const auto& [name, file] : present)
    digests[to_utf8(name)] =
        file.content + (file.path == join_path(workspace, name) ? "" : ' ' + digest(file.path));
  return digests;
}

std::string content_digest(const std::string& path) {
  const auto content = read_file(path, 64 * mib);
  return content ? digest(*content) : stamp_of(path);
}

Result<BoundFiles> find_bound_files(const Context& context, const Op& op,
                                    const ResolvedGrants& resolved_grants) {
  auto [candidates, of_runners] = candidate_files(context, op);
  candidates.insert(of_runners.begin(), of_runners.end());
  BoundFiles files;
  for (const auto& candidate : candidates) {
    const std::string name = normal_path(candidate);
    const auto path = real_path(candidate);
    const int error = errno;
    const auto is_output = [&](const PathGrant& grant) {
      return grant.access == Access::write && grant.path == path.value_or(name);
    };
    if (!is_within(name, context.workspace) && !is_within(path.value_or(name), context.workspace)) continue;
    if (std::ranges::any_of(resolved_grants.paths, is_output) || (path && is_folder(*path))) continue;
    if (path) {
      files.present[relative_to(name, context.workspace)] = {*path, stamp_of(*path), content_digest(*path)};
    } else if (error != ENOENT && error != ENOTDIR && error != ENAMETOOLONG && error != ELOOP) {
      return fail(Outcome::unavailable, fmt::format("cannot look at {}: {}", name, error_text(error)));
    } else if (of_runners.contains(candidate)) {
      files.absent.push_back(name);
    }
  }
  return files;
}

}  // namespace opkit
