#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "features/init/tools.hpp"

namespace opkit::init {
namespace {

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

}  // namespace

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
    const std::string body = script.value().is_string() ? script.value().get<std::string>() : "";
    const auto says = [&](const char* phrase) { return contains(body + ' ', phrase); };
    const std::array unfit{"no test specified", "--watch ", "--watchAll ", "--fix ", " publish ", " deploy "};
    if (body.empty() || std::ranges::any_of(unfit, says)) continue;
    if (auto op = op_for_task(script.key(), {section.tool, "run", script.key()}, write))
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
    if (!shared.empty()) op.remark = "It reads packages above the workspace, and so needs `opkit trust`.";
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
  if (contains(settings, "[tool.mypy")) {
    section.ops.push_back({"typecheck",
                           "Check types with mypy",
                           {python, "-m", "mypy", "--cache-dir=/dev/null", "."},
                           {},
                           true});
  }
  return section;
}

}  // namespace opkit::init
