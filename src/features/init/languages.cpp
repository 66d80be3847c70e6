#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/op/names.hpp"
#include "features/init/draft.hpp"

namespace opkit::init {
namespace {

struct BuildTree {
  std::string configure;  // A shell command.
  std::string folder;
};

using Presets = std::map<std::string, const Json*>;

// A preset's own field, else that of the first preset that it inherits from. `visits` ends a loop.
const Json& preset_field(const Presets& presets, const Json& preset, std::string_view key, int& visits) {
  const Json& own = member(preset, key);
  if (!own.is_null() || --visits < 0) return own;
  for (const auto& name : member(preset, "inherits")) {
    const auto parent = name.is_string() ? presets.find(name.get<std::string>()) : presets.end();
    if (parent == presets.end()) continue;
    if (const Json& found = preset_field(presets, *parent->second, key, visits); !found.is_null())
      return found;
  }
  return own;
}

std::optional<BuildTree> tree_of_preset(const Presets& presets, const Json& preset) {
  const auto field = [&](std::string_view key) {
    int visits = 64;
    const Json& value = preset_field(presets, preset, key, visits);
    return value.is_string() ? value.get<std::string>() : dump_json(value);
  };
  const std::string& name = text_member(preset, "name");
  const std::string platform = field("condition") + field("generator");
  const bool foreign = std::ranges::any_of(std::array{"Windows", "Darwin", "Visual Studio", "Xcode"},
                                           [&](const char* word) { return contains(platform, word); });
  if (member(preset, "hidden") == true || !is_plain_name(name) || foreign) return std::nullopt;
  std::string folder = field("binaryDir");
  constexpr std::string_view source = "${sourceDir}/";
  constexpr std::string_view own_name = "${presetName}";
  if (folder.starts_with(source)) folder.erase(0, source.size());
  if (const auto at = folder.find(own_name); at != std::string::npos)
    folder.replace(at, own_name.size(), name);
  const auto parts = split(folder, '/');
  if (folder == "null" || parts.empty() || folder.starts_with('/') || contains(folder, "..") ||
      !std::ranges::all_of(parts, is_plain_name)) {
    return std::nullopt;
  }
  return BuildTree{"cmake --preset " + name, folder};
}

BuildTree choose_build_tree(Project& project) {
  const Json file = project.json("CMakePresets.json");
  const Json& listed = member(file, "configurePresets");
  Presets presets;
  for (const auto& preset : listed) presets.emplace(text_member(preset, "name"), &preset);
  std::optional<BuildTree> first;
  for (const auto& preset : listed) {
    auto tree = tree_of_preset(presets, preset);
    if (tree && is_one_of(lower_case(text_member(preset, "name")), {"default", "dev", "debug"})) return *tree;
    if (!first) first = std::move(tree);
  }
  Strings usable;
  project.add_output_folder(usable, "build");
  const std::string folder = usable.empty() ? "cmake-build" : "build";
  return first.value_or(BuildTree{"cmake -S . -B " + folder, folder});
}

// The first quoted text after `key`. This also reads JSON with comments, and TOML.
std::string_view quoted_after(std::string_view text, std::string_view key) {
  const auto at = text.find(key);
  const auto open = at == std::string_view::npos ? at : text.find_first_of("\"'", at + key.size());
  if (open == std::string_view::npos) return {};
  return text.substr(open + 1, text.find(text[open], open + 1) - open - 1);
}

std::string node_runner(const Project& project, const Json& package) {
  const std::string& named = text_member(package, "packageManager");
  if (named.starts_with("npm@")) return "npm";
  if (named.starts_with("pnpm@") || (named.empty() && project.has("pnpm-lock.yaml"))) return "pnpm";
  return named.starts_with("yarn@") || project.has("yarn.lock") ? "yarn" : "npm";
}

Strings node_outputs(Project& project, const Json& package) {
  Strings write{"."};
  const std::string scripts = dump_json(member(package, "scripts"));
  project.add_mentioned_outputs(write, scripts + dump_json(member(package, "files")));
  project.add_output_folder(write, quoted_after(project.text("tsconfig.json"), "\"outDir\""));
  if (const auto& main = text_member(package, "main"); contains(main, "/"))
    project.add_output_folder(write, main);
  if (contains(scripts, "next build")) project.add_output_folder(write, ".next");
  if (contains(scripts, "react-scripts build")) project.add_output_folder(write, "build");
  if (write.size() == 1 && contains(scripts, "\"build")) project.add_output_folder(write, "dist");
  return write;
}

DraftOp python_build(const Project& project, const std::string& python, std::string_view settings) {
  // Isolation would download the build back end.
  DraftOp op{
      "build",
      "Build the wheel into dist",
      {python, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "--no-index", "-w", "dist", "."},
      {"."}};
  project.add_output_folder(op.write, "dist");
  if (!contains(settings, "setuptools")) return op;
  project.add_output_folder(op.write, "build");
  const auto table = settings.substr(std::min(settings.find("[project]"), settings.size()));
  std::string name(quoted_after(table, "\nname"));
  std::ranges::replace(name, '-', '_');
  if (!name.empty() && !project.has("src")) project.add_output_folder(op.write, name + ".egg-info");
  return op;
}

// The project's packages. Its tests and its build folder often do not pass, and were never meant to.
Strings python_sources(const Project& project) {
  if (project.has("src")) return {"src"};
  Strings packages;
  for (const auto& entry : readable_entries(project.path("."))) {
    if (is_plain_name(entry.name) && !is_one_of(entry.name, {"test", "tests"}) &&
        project.has(entry.name + "/__init__.py"))
      packages.push_back(entry.name);
  }
  std::ranges::sort(packages);
  return packages.empty() ? Strings{"."} : packages;
}

// What to name after `mypy`: nothing where its settings do. Unset where it has no settings.
std::optional<Strings> mypy_targets(Project& project) {
  for (const char* file : {"mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg"}) {
    const std::string text = project.text(file);
    bool is_inside = false;
    for (auto line : split(text, '\n')) {
      if (line.starts_with('[')) is_inside = line.starts_with("[mypy]") || line.starts_with("[tool.mypy]");
      if (is_inside && is_one_of(trim(take_until(line, '=')), {"files", "packages", "modules"}))
        return Strings();
    }
    if (contains(text, "[mypy]") || contains(text, "[tool.mypy")) return python_sources(project);
  }
  return std::nullopt;
}

}  // namespace

Section draft_cmake(Project& project) {
  if (!project.has("CMakeLists.txt")) return {};
  const BuildTree tree = choose_build_tree(project);
  Strings write;
  project.add_output_folder(write, tree.folder);
  // Each op configures first, so that it also works in a fresh checkout.
  const std::string build = fmt::format("{} && cmake --build {} -j $(nproc)", tree.configure, tree.folder);
  Section section{"cmake", {{"build", "Configure and build with CMake", {"sh", "-c", build}, write}}};
  const std::string lists = lower_case(project.text("CMakeLists.txt"));
  if (contains(lists, "enable_testing") || contains(lists, "ctest")) {
    const std::string test =
        fmt::format("{} && ctest --test-dir {} --output-on-failure --no-tests=error", build, tree.folder);
    section.ops.push_back({"test", "Build with CMake and run the tests", {"sh", "-c", test}, write, true});
  }
  return section;
}

Section draft_cargo(Project& project) {
  if (!project.has("Cargo.toml")) return {};
  const Strings write{"target/", "Cargo.lock"};
  return {"cargo",
          {{"build", "Build with Cargo", {"cargo", "build", "--workspace"}, write},
           {"test", "Run the tests with Cargo", {"cargo", "test", "--workspace"}, write, true}}};
}

Section draft_go(Project& project) {
  if (!project.has("go.mod")) return {};
  return {"go",
          {{"build", "Compile every Go package", {"go", "build", "-o", "/dev/null", "./..."}},
           {"test", "Run the Go tests", {"go", "test", "./..."}, {"."}, true},
           {"lint", "Run go vet", {"go", "vet", "./..."}, {}, true}}};
}

Section draft_node(Project& project) {
  const Json package = project.json("package.json");
  const Json& scripts = member(package, "scripts");
  if (!scripts.is_object()) return {};
  Section section{node_runner(project, package)};
  const Strings write = node_outputs(project, package);
  for (const auto& script : scripts.items()) {
    const std::string& name = script.key();
    const std::string body = script.value().is_string() ? script.value().get<std::string>() : "";
    section.tasks[name] = {{"pre" + name, "post" + name}, body, is_check_name(name)};
    auto op = op_for_task(name, {section.tool, "run", name}, write);
    if (!op || body.empty() || contains(body, "no test specified")) continue;
    op->sets_ci = op->check;
    section.ops.push_back(std::move(*op));
  }
  Strings shared = project.above("node_modules");
  Strings installed = shared;
  installed.emplace_back("node_modules");
  for (const auto& modules : installed) {
    for (const auto& folder : project.linked_from(modules)) add_path(shared, folder);
  }
  for (auto& op : section.ops) {
    op.read = shared;
    if (!shared.empty()) op.remarks = {"It reads packages above the workspace, and so needs `opkit trust`."};
  }
  return section;
}

Section draft_python(Project& project) {
  if (project.first_of({"pyproject.toml", "setup.py", "pytest.ini"}).empty()) return {};
  const std::string settings = project.text("pyproject.toml");
  const std::string own_python = project.first_of({".venv/bin/python", "venv/bin/python"});
  const std::string python = own_python.empty() ? "python3" : own_python;
  Section section{.tool = "python", .litter = {"__pycache__/"}};
  // uv makes environments without pip.
  if (contains(settings, "[build-system]") && !project.has("uv.lock"))
    section.ops.push_back(python_build(project, python, settings));
  const std::string tests = project.first_of({"tests", "test"});
  const bool tests_in_root =
      std::ranges::any_of(readable_entries(project.path(".")), [](const FolderEntry& entry) {
        return entry.name.starts_with("test_") && entry.name.ends_with(".py");
      });
  if (contains(settings, "pytest") || !tests.empty() || tests_in_root || project.has("pytest.ini")) {
    section.ops.push_back({"test",
                           "Run the tests with pytest",
                           {python, "-m", "pytest", "-q", "-p", "no:cacheprovider"},
                           {"."},
                           true});
  }
  if (contains(settings, "[tool.ruff") || project.has("ruff.toml")) {
    const std::string ruff = project.first_of({".venv/bin/ruff", "venv/bin/ruff"});
    section.ops.push_back(
        {"lint", "Lint with Ruff", {ruff.empty() ? "ruff" : ruff, "check", "--no-cache"}, {}, true});
  }
  if (const auto targets = mypy_targets(project)) {
    Strings run{python, "-m", "mypy", "--cache-dir=/dev/null"};
    run.insert(run.end(), targets->begin(), targets->end());
    section.ops.push_back({"typecheck", "Check types with mypy", run, {}, true});
  }
  return section;
}

}  // namespace opkit::init
