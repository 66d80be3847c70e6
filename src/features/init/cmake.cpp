#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/op/names.hpp"
#include "features/init/tools.hpp"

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

}  // namespace opkit::init
