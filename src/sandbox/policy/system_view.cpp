#include "sandbox/policy/system_view.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "sandbox/policy/environment.hpp"

namespace opkit {
namespace {

constexpr auto system_folders = std::to_array<const char*>(
    {"/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/snap",
     // Runtimes size their heaps and thread pools by these.
     "/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm"});

// One of these shows that a prefix is an installed toolchain, and nothing else: conda, Go, a JDK, Maven.
constexpr auto toolchain_marks = std::to_array<std::string_view>(
    {"conda-meta", "condabin", "pkg/tool", "lib/modules", "jre/lib", "bin/m2.conf"});

// The folders that are shown of a prefix that is no known toolchain. The rest may be a private project.
constexpr auto prefix_parts = std::to_array<std::string_view>(
    {"bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share", "pyvenv.cfg"});

// Folders that tools share with the user's own files, and so never count as one toolchain.
constexpr auto shared_folders =
    std::to_array<std::string_view>({".local", ".config", ".cache", "go", "tmp", "var"});

constexpr int most_links = 40;  // As in the kernel.

void show_real(Policy& policy, const std::string& path, const std::string& real) {
  if (real != path) policy.links.emplace(normal_path(path), real);
  if (policy.access_to(real) == Access::hidden) policy.paths[real] = Access::read;
}

class ToolchainFinder {
 public:
  ToolchainFinder(const Context& context, SystemView& view)
      : context_(context), policy_(view.policy), own_folders_(view.own_folders) {}

  void add_path_entry(const std::string& entry) {
    const auto folder = real_path(entry);
    if (folder && is_within(*folder, context_.workspace)) add_interpreter_of(std::string(parent_of(*folder)));
    if (!folder || is_within(*folder, context_.workspace) || !may_show(*folder)) return;
    if (*folder != entry) policy_.links.emplace(entry, *folder);
    if (policy_.access_to(*folder) != Access::hidden || add_toolchain_around(*folder)) return;
    add_own_folder(*folder);
    // A folder like ~/.local/bin is mostly links to programs that are installed elsewhere.
    for (const auto& link : readable_entries(*folder)) {
      if (link.type == EntryType::link) add_linked_program(join_path(*folder, link.name));
    }
  }

  bool add_toolchain_around(const std::string& folder) {
    for (std::string_view above = folder; above.size() > 1 && above != context_.home;
         above = parent_of(above)) {
      if (is_named_like_manager(above) && may_show(above)) {
        policy_.paths.emplace(above, Access::read);
        return true;
      }
    }
    const std::string prefix(parent_of(folder));
    const auto holds = [&](std::string_view name) { return exists(join_path(prefix, name)); };
    const auto name = name_of(folder);
    // Its programs load the packages beside them.
    if (name == ".bin" && name_of(prefix) == "node_modules" && may_show(prefix)) {
      policy_.paths.emplace(prefix, Access::read);
      return true;
    }
    if ((name != "bin" && name != "sbin" && name != "condabin") || !may_show(prefix) ||
        (std::ranges::count(shared_folders, name_of(prefix)) > 0 && !holds("pkg/tool")) || holds(".git") ||
        !(holds("lib") || holds("libexec") || holds("share") || holds("pkg/tool"))) {
      return false;
    }
    if (std::ranges::any_of(toolchain_marks, holds)) {
      policy_.paths.emplace(prefix, Access::read);
    } else {
      add_parts_of(prefix);
    }
    add_interpreter_of(prefix);
    return true;
  }

  // A virtual environment only links to its Python, which uv or pyenv keep in the home folder.
  void add_interpreter_of(const std::string& environment) {
    if (!exists(environment + "/pyvenv.cfg")) return;
    const std::string python = environment + "/bin/python";
    if (name_of(real_path(python).value_or("/")).starts_with("python")) add_toolchain_of(python);
  }

  void add_toolchain_of(const std::string& program) {
    const auto target = real_path(program);
    if (!target || *target == program || access(target->c_str(), X_OK) != 0) return;
    if (policy_.access_to(*target) == Access::hidden &&
        !add_toolchain_around(std::string(parent_of(*target))))
      return;
    // The link may lead through further links, such as one from a minor version to its newest patch.
    std::error_code error;
    std::string step = program;
    for (int links = 0; links < most_links && !error; ++links) {
      if (policy_.access_to(step) == Access::hidden) policy_.links.emplace(step, *target);
      const std::string next = std::filesystem::read_symlink(step, error);
      step = normal_path(join_path(real_path(std::string(parent_of(step))).value_or("/"), next));
      if (real_path(step) != target) break;
    }
  }

 private:
  [[nodiscard]] bool may_show(std::string_view folder) const { return opkit::may_show(context_, folder); }

  void add_own_folder(const std::string& folder) {
    if (policy_.paths.emplace(folder, Access::read).second) own_folders_.push_back(folder);
  }

  void add_parts_of(const std::string& prefix) {
    for (const auto& entry : readable_entries(prefix)) {
      // A compiler keeps its own headers and libraries under its target's name, such as arm-none-eabi.
      const std::string path = join_path(prefix, entry.name);
      const bool is_target = std::ranges::count(entry.name, '-') >= 2 && exists(path + "/lib");
      if (std::ranges::count(prefix_parts, entry.name) == 0 && !is_target) continue;
      if (entry.type == EntryType::folder) add_own_folder(path);
      if (entry.type == EntryType::file) policy_.paths.emplace(path, Access::read);
      if (entry.type == EntryType::link) policy_.links.emplace(path, real_path(path).value_or(path));
    }
  }

  void add_linked_program(const std::string& link) {
    const auto target = real_path(link);
    if (!target || is_folder(*target) || access(target->c_str(), X_OK) != 0) return;
    if (policy_.access_to(*target) != Access::hidden || is_within(*target, context_.workspace)) return;
    if (!add_toolchain_around(std::string(parent_of(*target)))) policy_.paths.emplace(*target, Access::read);
  }

  const Context& context_;
  Policy& policy_;
  Strings& own_folders_;
};

void show_tool_places(const Context& context, SystemView& view) {
  for (const auto& found : view.tool_places) {
    if (!found.exists || found.holds_credential() || found.place->role > PlaceRole::downloads) continue;
    const auto real = real_path(found.path);
    if (real && may_show(context, *real)) show_real(view.policy, found.path, *real);
  }
}

}  // namespace

bool may_show(const Context& context, std::string_view path) {
  return path != "/" && path != "/tmp" && !is_within(context.home, path) &&
         !is_within(context.workspace, path) && (context.state.empty() || !is_within(path, context.state));
}

void show(Policy& policy, const std::string& path) {
  const auto real = path.starts_with('/') && exists(path) ? real_path(path) : std::nullopt;
  if (real) show_real(policy, path, *real);
}

SystemView system_view(const Context& context) {
  SystemView view{HomeIndex(context.home)};
  Policy& policy = view.policy;
  policy.home = context.home;
  for (const char* folder : system_folders) show(policy, folder);
  if (!policy.paths.contains(context.home) && policy.access_to(context.home) != Access::hidden) {
    policy.paths[context.home] = Access::hidden;
  }
  if (const auto spelled = context.variable("HOME"); !context.home.empty() && spelled != context.home) {
    policy.links.emplace(normal_path(spelled), context.home);
  }
  view.tool_places = find_tool_places(context, view.home);
  show_tool_places(context, view);
  ToolchainFinder finder(context, view);
  for (const auto& entry : search_path(context)) finder.add_path_entry(entry);
  for (const char* name : {".venv", "venv"}) finder.add_interpreter_of(join_path(context.workspace, name));
  return view;
}

void show_toolchain_of(const Context& context, SystemView& view, const std::string& program) {
  ToolchainFinder(context, view).add_toolchain_of(program);
}

}  // namespace opkit
