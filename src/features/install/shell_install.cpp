#include "features/install/shell_install.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/store/pinned_context.hpp"
#include "core/store/repository.hpp"
#include "features/install/host_settings.hpp"
#include "features/install/route_file.hpp"
#include "sandbox/journal/git_index.hpp"
#include "sandbox/os/this_program.hpp"
#include "sandbox/policy/environment.hpp"
#include "sandbox/policy/route_files.hpp"

namespace opkit::install {
namespace {

std::string arrival_file(const Host& host, const Context& context) {
  return route_folder(context, host.name) + "/arrival";
}

// A command can write git's list of worktrees, but not the `.git` file of a folder outside, which must agree.
// One inside the workspace is just a folder of it.
Strings own_worktrees(const Context& context) {
  const auto repository = find_repository(context.workspace);
  if (!repository || repository->git_dir.empty()) return {};
  const std::string& common = repository->common_dir;
  Strings roots{std::string(parent_of(common))};
  for (const auto& entry : readable_entries(common + "/worktrees")) {
    const std::string folder = join_path(common + "/worktrees", entry.name);
    const auto pointer =
        real_path(join_path(folder, trim(read_file(folder + "/gitdir", 8 * kib).value_or(""))));
    if (pointer) roots.emplace_back(parent_of(*pointer));
  }
  std::ranges::sort(roots);
  Strings trees{context.workspace};
  for (const auto& root : roots) {
    const auto other = find_repository(root);
    if (!other || other->root != root || other->common_dir != common) continue;
    const auto tree = real_path(join_path(root, relative_to(context.workspace, repository->root)));
    const auto holds_it = [&](const std::string& outer) { return is_within(*tree, outer); };
    if (tree && is_within(*tree, root) && std::ranges::none_of(trees, holds_it)) trees.push_back(*tree);
  }
  trees.erase(trees.begin());
  return trees;
}

// By its name on PATH where that leads to this program, since an upgrade may move the file itself.
Result<std::string> lasting_program(const Context& context, const Strings& trees) {
  auto program = this_program_path();
  if (!program) return program;
  const auto is_in_reach = [&](const std::string& path) {
    return std::ranges::any_of(trees, [&](const auto& tree) { return is_within(path, tree); });
  };
  if (is_in_reach(*program)) {
    return fail(Outcome::denied, *program + " lies in the workspace, where a command could replace it",
                "install opkit outside the workspace, and run that one");
  }
  const auto found = find_program("opkit", "/", join(search_path(context), ":"));
  const auto folder = found ? real_path(std::string(parent_of(*found))) : std::nullopt;
  return folder && !is_in_reach(*folder) && real_path(*found) == *program ? *folder + "/opkit" : *program;
}

/// All that changes for one workspace. Planning writes nothing.
struct TreePlan {
  Context context;
  Change config;
  Receipt receipt;
  std::vector<StartFile> files;
};

// With the route's settings taken out of the file.
Result<TreePlan> plan_removal(const Host& host, Context context) {
  if (auto usable = require_state(context); !usable) return fail(usable.error());
  auto change = begin_change(context, std::string(route_file(host.name)));
  if (!change) return fail(change.error());
  auto receipt = read_route_receipt(host, context);
  if (!receipt) return fail(receipt.error());
  if (!*receipt && contains(change->before.value_or(""), route_folder(context, host.name))) {
    // The state folder was cleared. The settings are then those that an installation would write.
    const std::string program = lasting_program(context, {}).value_or("");
    receipt->emplace().settings = file_tool_rules(host, context, program).value_or(std::vector<Setting>());
    std::ranges::copy(make_route(host, context, program, {}).value_or(Route()).settings,
                      std::back_inserter((*receipt)->settings));
  }
  auto rest = without_settings(host, change->before, receipt->value_or(Receipt()));
  if (!rest) return fail(rest.error());
  change->after = std::move(*rest);
  return TreePlan{std::move(context), std::move(*change), receipt->value_or(Receipt()), {}};
}

// A checkout would otherwise put another content there, and a link would give it a second name.
Result<void> require_private(const Context& context, const Change& change) {
  const std::string path = join_path(context.workspace, change.path);
  if (change.target != path) {
    return fail(Outcome::denied, fmt::format("{} is reached through a link, so opkit cannot guard it", path),
                "replace the link with a file or folder of the project's own");
  }
  const auto repository = find_repository(context.workspace);
  if (!repository || repository->git_dir.empty() || !exists(repository->git_dir + "/index")) return {};
  const auto staged = read_git_index(repository->git_dir + "/index");
  if (!staged) return fail(Outcome::unavailable, "cannot read git's index", "check it with `git status`");
  if (!std::ranges::binary_search(staged->paths, relative_to(path, repository->root))) return {};
  return fail(Outcome::denied, fmt::format("git tracks {}, so a checkout would take opkit out of it", path),
              fmt::format("stop tracking it with `git rm --cached {}`, and try again", change.path));
}

Result<TreePlan> plan_route(const Host& host, const Context& context, const std::string& program,
                            Strings worktrees) {
  auto plan = plan_removal(host, context);
  if (!plan) return plan;
  if (auto own = require_private(context, plan->config); !own) return fail(own.error());
  std::erase(worktrees, context.workspace);
  auto route = make_route(host, context, program, worktrees);
  const auto rules = file_tool_rules(host, context, program);
  if (!route || !rules) return fail(route ? rules.error() : route.error());
  std::ranges::copy(*rules, std::back_inserter(route->settings));
  auto text = with_settings(host, plan->config.after, route->settings);
  if (!text) return fail(text.error());
  const bool is_as_wanted =
      std::ranges::equal(plan->receipt.settings, route->settings, {}, &Setting::value, &Setting::value) &&
      with_settings(host, plan->config.before, route->settings) == plan->config.before.value_or("");
  if (is_as_wanted) text = plan->config.before.value_or("");
  plan->receipt = {program,       std::move(worktrees), std::move(route->settings),
                   digest(*text), plan->config.after,   plan->receipt.excluded};
  plan->config.after = std::move(*text);
  plan->files = std::move(route->files);
  return plan;
}

// So that `git add -A` and `git stash -u` pass the file by. A convenience: the broker guards it either way.
void set_excluded(TreePlan& plan, bool is_wanted) {
  const auto repository = find_repository(plan.context.workspace);
  if (!repository || repository->git_dir.empty()) return;
  const std::string file = repository->common_dir + "/info/exclude";
  auto text = read_file_or_nothing(file, max_config_size);
  if (!text || resolve_path(file) != file) return;
  const std::string line = fmt::format("/{}\n", relative_to(plan.config.target, repository->root));
  const auto at = ('\n' + *text).find('\n' + line);
  if (is_wanted && at == std::string::npos) {
    *text += (text->empty() || text->ends_with('\n') ? "" : "\n") + line;
    plan.receipt.excluded = line;
  } else if (!is_wanted && at != std::string::npos && plan.receipt.excluded == line) {
    text->erase(at, line.size());
  } else {
    return;
  }
  std::ignore = replace_file(file, *text, DEFFILEMODE);
}

bool is_in_place(const StartFile& file) {
  return read_file(file.path, max_config_size) == file.content && access(file.path.c_str(), X_OK) == 0;
}

// The host's file comes last, so that it never names what is not there.
Result<void> put_in_place(const Host& host, TreePlan& plan) {
  set_excluded(plan, true);
  for (const auto& file : plan.files) {
    if (is_in_place(file)) continue;
    if (auto written = replace_file(file.path, file.content, 0700, Durability::synced); !written)
      return written;
    unlink(arrival_file(host, plan.context).c_str());
  }
  auto noted =
      replace_file(receipt_file(host, plan.context), receipt_text(plan.receipt), 0600, Durability::synced);
  return noted && plan.config.is_needed() ? apply_change(plan.context, plan.config) : noted;
}

Result<void> take_away(const Host& host, TreePlan& plan) {
  if (plan.config.is_needed()) {
    if (auto applied = apply_change(plan.context, plan.config); !applied) return applied;
  }
  set_excluded(plan, false);
  for (const auto& folder : {zsh_start_folder(host, plan.context), route_folder(plan.context, host.name)}) {
    if (exists(folder) && !remove_tree(folder)) return fail(Outcome::unavailable, "cannot remove " + folder);
  }
  return {};
}

Result<Installation> carry_out_plans(const Host& host, std::vector<TreePlan>& plans, const Options& options) {
  Installation done{.path = std::string(route_file(host.name))};
  for (auto& plan : plans) {
    const bool mends = !std::ranges::all_of(plan.files, is_in_place);
    if (!options.dry_run) {
      if (auto applied = plan.files.empty() ? take_away(host, plan) : put_in_place(host, plan); !applied)
        return fail(applied.error());
    }
    if (plan.config.is_needed()) {
      done.changes.push_back(plan.config);
      done.changes.back().path = relative_to(plan.config.target, plans.front().context.workspace);
    } else if (mends) {
      done.changes.push_back({.path = route_folder(plan.context, host.name), .before = "", .after = ""});
    }
  }
  return done;
}

Strings faults_of(const Host& host, const Context& context, const Receipt& receipt) {
  const auto route = make_route(host, context, receipt.program, receipt.worktrees);
  const auto config =
      begin_change(context, std::string(route_file(host.name))).and_then([&](const Change& file) {
        return parse_route_file(host, file.before);
      });
  if (!route || !config) return {route ? config.error().message : route.error().message};
  Strings faults;
  const auto files = settings_of(host, context);
  for (const auto& setting : route->settings) {
    const Json in_force = setting_at(files, setting.path);
    if (config->at(setting.path) != setting.value) {
      faults.push_back(fmt::format("{} lacks opkit's {}", route_file(host.name), join(setting.path, ".")));
    } else if (!in_force.is_null() && in_force != setting.value) {
      faults.push_back("another file of settings overrides " + join(setting.path, "."));
    }
  }
  for (const auto& file : route->files) {
    if (!is_in_place(file)) faults.push_back(file.path + " is missing or has changed");
  }
  if (access(receipt.program.c_str(), X_OK) != 0) faults.push_back(receipt.program + " is missing");
  return faults;
}

}  // namespace

Result<Installation> install_shell(const Host& host, const Toolbox& toolbox, const Options& options) {
  if (auto known = require_route(host); !known) return fail(known.error());
  const Context& context = context_of(toolbox);
  Strings trees = own_worktrees(context);
  trees.insert(trees.begin(), context.workspace);
  const auto program = lasting_program(context, trees);
  if (!program) return fail(program.error());
  std::vector<TreePlan> plans;
  for (const auto& tree : trees) {
    auto plan = pinned_context(context.start, tree).and_then([&](const Context& there) {
      return plan_route(host, there, *program, trees);
    });
    if (!plan) return fail(plan.error());
    plans.push_back(std::move(*plan));
  }
  auto done = carry_out_plans(host, plans, options);
  if (!done) return done;
  for (const auto& setting : plans.front().receipt.settings) set_at(done->entry, setting.path, setting.value);
  done->steps = route_steps(host, context);
  done->unconfined = left_unconfined(host, context);
  return done;
}

Result<Installation> uninstall_shell(const Host& host, const Toolbox& toolbox, const Options& options) {
  if (auto known = require_route(host); !known) return fail(known.error());
  const Context& context = context_of(toolbox);
  auto first = plan_removal(host, context);
  if (!first) return fail(first.error());
  std::vector<TreePlan> plans{*first};
  for (const auto& tree : first->receipt.worktrees) {
    auto plan = pinned_context(context.start, tree).and_then([&](const Context& there) {
      return plan_removal(host, there);
    });
    if (!plan) return fail(plan.error());
    plans.push_back(std::move(*plan));
  }
  auto done = carry_out_plans(host, plans, options);
  if (done && !done->changes.empty()) done->steps = {fmt::format("Restart {}", host.title)};
  return done;
}

Result<std::vector<RouteState>> route_states(const Context& context) {
  std::vector<RouteState> states;
  for (const auto& name : host_names()) {
    if (route_file(name).empty() || context.workspace_state.empty()) continue;
    const Host& host = **find_host(name);
    const auto receipt = read_route_receipt(host, context);
    if (!receipt) return fail(receipt.error());
    const std::string folder = route_folder(context, name);
    const auto file = read_file(join_path(context.workspace, route_file(name)), max_config_size);
    if (!*receipt && !contains(file.value_or(""), folder)) continue;
    RouteState state{
        .host = &host,
        .faults = *receipt ? faults_of(host, context, **receipt) : Strings{folder + " is missing"},
        .obstacles = route_obstacles(host, context),
        .unconfined = left_unconfined(host, context)};
    if (const auto arrival = status_of(arrival_file(host, context)))
      state.last_arrival = WallTime(std::chrono::seconds(arrival->st_mtime));
    states.push_back(std::move(state));
  }
  return states;
}

void note_arrival(const Host& host, const Context& context) {
  if (const Fd file = Fd::open(arrival_file(host, context), O_WRONLY | O_CREAT))
    futimens(file.get(), nullptr);
}

}  // namespace opkit::install
