#include "features/install/install.hpp"

#include <unistd.h>

#include <algorithm>

#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "features/install/config_text.hpp"
#include "features/skill/folder.hpp"
#include "sandbox/policy/trust.hpp"

namespace opkit::install {
namespace {

// What an install or uninstall would change. Planning writes nothing.

struct Plan {
  Installation installation;
  std::vector<Change> receipts;  ///< Files of the state folder.
};

constexpr int receipt_version = 1;

/// A host's file, with the entries in it that are opkit's.
struct HostFile {
  Change change;
  ConfigText config;
  Strings own;
};

Result<HostFile> open_host_file(const Host& host, const Context& context, std::string_view path,
                                const std::string& name) {
  auto change = begin_change(context, std::string(path));
  if (!change) return fail(change.error());
  auto config =
      ConfigText::parse(host.syntax(), change->path, change->before.value_or(std::string(host.new_file)));
  if (!config) return fail(config.error());
  const Json& servers = config->at({std::string(host.servers_key)});
  if (!servers.is_null() && !servers.is_object()) {
    return fail(Outcome::bad_config,
                fmt::format("'{}' in {} is not a table of servers", host.servers_key, path),
                "fix the file and try again; it was left as it is");
  }
  Strings own;
  for (const auto& item : servers.items()) {
    if (is_own_entry(host, context, item.value(), item.key() == name)) own.push_back(item.key());
  }
  return HostFile{std::move(*change), std::move(*config), std::move(own)};
}

Result<HostFile> choose_host_file(const Host& host, const Context& context, const std::string& name) {
  auto usual = open_host_file(host, context, host.file, name);
  const bool has_other = !host.other_file.empty() && exists(join_path(context.workspace, host.other_file));
  if (!has_other || !usual || !usual->own.empty()) return usual;
  return open_host_file(host, context, host.other_file, name);
}

// A receipt holds the digest of what was installed and the file as it was without the entry.
std::string receipt_path(const Host& host, const Context& context) {
  return fmt::format("{}/installs/{}.json", context.workspace_state, host.name);
}

Json read_receipt(const Host& host, const Context& context, const std::string& path) {
  const Json receipt = read_file(receipt_path(host, context), 32 * mib).and_then(parse_json).value_or(Json());
  return member(receipt, "version") == receipt_version && text_member(receipt, "path") == path ? receipt
                                                                                               : Json();
}

// The file without opkit's entries. If nobody has edited it since the install, its exact earlier bytes.
Result<Content> without_own_entries(const Host& host, const Context& context, const HostFile& file) {
  if (file.own.empty()) return file.change.before;
  const Json receipt = read_receipt(host, context, file.change.path);
  const bool existed = member(receipt, "earlier").is_string();
  const std::string& earlier = text_member(receipt, "earlier");
  if (text_member(receipt, "installed") == digest(file.config.text()))
    return existed ? Content(earlier) : Content();

  ConfigText config = file.config;
  const std::string key(host.servers_key);
  for (const auto& name : file.own) {
    if (auto erased = config.erase({key, name}); !erased) return fail(erased.error());
  }
  const auto old = ConfigText::parse(host.syntax(), file.change.path, earlier);
  const bool had_servers = old && !old->at({key}).is_null();
  const bool holds_comment = contains(without_space(config.text()), key + "\":{/");
  if (config.at({key}).empty() && !had_servers && !holds_comment) {
    if (auto erased = config.erase({key}); !erased) return fail(erased.error());
  }
  const bool is_linked = file.change.target != join_path(context.workspace, file.change.path);
  return is_bare(config.text(), host.new_file) && !existed && !is_linked ? Content() : Content(config.text());
}

// An earlier, absolute entry named this machine's state folder.
Result<void> drop_state_path(const Host& host, const Context& context, ConfigText& config, Strings place) {
  place.emplace_back(host.env_key);
  const Json& variables = config.at(place);
  if (text_member(variables, "OPKIT_STATE_DIR") != context.state) return {};
  if (variables.size() > 1) place.emplace_back("OPKIT_STATE_DIR");
  return config.erase(place);
}

void advise(const Host& host, const Context& context, bool absolute, Installation& installation) {
  for (const auto step : host.steps) {
    if (!step.empty()) installation.steps.emplace_back(step);
  }
  if (!absolute) return;
  installation.notes.push_back(
      fmt::format("the entry holds paths of this machine, so do not commit it{}",
                  is_opkit_on_path(context) ? "" : "; with opkit on PATH it needs none"));
}

Result<Plan> plan_server(const Host& host, const Context& context, const Catalog& catalog, bool absolute) {
  std::string name = server_name(catalog);
  auto file = choose_host_file(host, context, name);
  if (!file) return fail(file.error());
  // An entry keeps its name, because the user's approvals in the host refer to it.
  if (!file->own.empty() && std::ranges::count(file->own, name) == 0) name = file->own.front();
  const Strings place{std::string(host.servers_key), name};
  if (file->own.empty() && !file->config.at(place).is_null()) {
    return fail(Outcome::bad_config,
                fmt::format("{} has a server {} that is not opkit's", file->change.path, in_quotes(name)),
                "rename that server, or give opkit.toml another `name`");
  }
  absolute = absolute || !is_opkit_on_path(context);
  const auto earlier = without_own_entries(host, context, *file);
  if (!earlier) return fail(earlier.error());
  if (!absolute) {
    if (auto dropped = drop_state_path(host, context, file->config, place); !dropped)
      return fail(dropped.error());
  }
  auto entry = make_entry(host, context, catalog, absolute, file->config.at(place));
  if (!entry) return fail(entry.error());
  if (auto merged = file->config.merge(place, *entry); !merged) return fail(merged.error());

  file->change.after = file->config.text();
  Plan plan{
      .installation = {
          .name = name, .path = file->change.path, .entry = std::move(*entry), .changes = {file->change}}};
  advise(host, context, absolute, plan.installation);
  if (!file->change.is_needed()) return plan;
  const Json receipt{{"version", receipt_version},
                     {"path", file->change.path},
                     {"installed", digest(file->config.text())},
                     {"earlier", earlier->has_value() ? Json(earlier->value_or("")) : Json()}};
  plan.receipts.push_back({.target = receipt_path(host, context), .after = dump_json(receipt)});
  return plan;
}

Result<Plan> plan_server_removal(const Host& host, const Context& context, const Catalog& catalog) {
  const std::string name = server_name(catalog);
  auto file = choose_host_file(host, context, name);
  if (!file) return fail(file.error());
  auto earlier = without_own_entries(host, context, *file);
  if (!earlier) return fail(earlier.error());
  file->change.after = std::move(*earlier);
  Plan plan{.installation = {.name = file->own.empty() ? name : file->own.front(),
                             .path = file->change.path,
                             .changes = {file->change}}};
  if (!file->own.empty()) {
    plan.receipts.push_back({.target = receipt_path(host, context)});
  } else if (!file->config.at({std::string(host.servers_key), name}).is_null()) {
    plan.installation.notes.push_back(
        fmt::format("the server {} is not opkit's, so it stays", in_quotes(name)));
  }
  return plan;
}

Result<Plan> plan_skill_files(const Host& host, const Context& context, const skill::Skill& wanted) {
  const auto files = skill::plan_root(context.workspace, host.skill_root, wanted);
  if (!files) return fail(files.error());
  Plan plan{.installation = {.name = wanted.name, .path = std::string(host.skill_root)}};
  for (const auto& file : *files) {
    auto change = begin_change(context, file.path);
    if (!change) return fail(change.error());
    change->after = file.change == "deleted" ? Content() : Content(file.content);
    plan.installation.changes.push_back(std::move(*change));
  }
  return plan;
}

Result<Plan> plan_skill(const Host& host, const Context& context, const Catalog& catalog) {
  auto plan = plan_skill_files(host, context, skill::make_skill(catalog));
  if (!plan) return plan;
  Strings& steps = plan->installation.steps;
  if (!is_opkit_on_path(context)) steps.emplace_back("Put opkit on PATH: the skill calls it by that name");
  steps.push_back(fmt::format("Restart {} in this project, and allow it to run `opkit run`", host.title));
  if (!host.skill_step.empty()) steps.emplace_back(host.skill_step);
  return plan;
}

Result<Plan> plan_skill_removal(const Host& host, const Context& context) {
  // With no file wanted, every generated one goes, whatever the manifest was called then.
  auto plan = plan_skill_files(host, context, {.mark = skill::make_skill({}).mark});
  if (plan && !plan->installation.changes.empty() && host.skill_root == skill::roots.front())
    plan->installation.notes.push_back(
        fmt::format("other hosts read {} too, and lose the skill", host.skill_root));
  return plan;
}

Result<void> carry_out(const Context& context, Plan& plan) {
  for (auto& change : plan.installation.changes) {
    if (auto applied = apply_change(context, change); !applied) return applied;
  }
  for (const auto& receipt : plan.receipts) {
    if (!receipt.after) {
      unlink(receipt.target.c_str());
    } else if (auto written = replace_file(receipt.target, *receipt.after); !written) {
      return written;
    }
  }
  return {};
}

template <class MakePlan>
Result<Installation> plan_and_carry_out(const Context& context, bool dry_run, MakePlan make_plan) {
  if (auto usable = require_state(context); !usable) return fail(usable.error());
  auto plan = make_plan();
  if (!plan) return fail(plan.error());
  std::erase_if(plan->installation.changes, [](const Change& change) { return !change.is_needed(); });
  if (dry_run) return std::move(plan->installation);
  if (auto done = carry_out(context, *plan); !done) return fail(done.error());
  return std::move(plan->installation);
}

bool awaits_trust(const Context& context, const Catalog& catalog) {
  return std::ranges::any_of(catalog.ops, [&](const Op& op) {
    const auto review = review_trust(context, op);
    return review && is_missing(review->trust);
  });
}

}  // namespace

Result<Installation> install_in(const Host& host, const Toolbox& toolbox, const Options& options) {
  const auto catalog = toolbox.catalog();
  if (!catalog) return fail(catalog.error());
  const Context& context = context_of(toolbox);
  if ((*catalog)->ops.empty()) {
    return fail(Outcome::bad_config, context.workspace + " has no ops to offer",
                "draft a manifest with `opkit init`, or add an op to opkit.toml");
  }
  auto done = plan_and_carry_out(context, options.dry_run, [&] {
    return options.skill ? plan_skill(host, context, **catalog)
                         : plan_server(host, context, **catalog, options.absolute);
  });
  if (done && awaits_trust(context, **catalog))
    done->steps.emplace_back("Review the ops that reach beyond the workspace with `opkit trust`");
  return done;
}

Result<Installation> uninstall_from(const Host& host, const Toolbox& toolbox, const Options& options) {
  const Context& context = context_of(toolbox);
  const auto catalog = toolbox.catalog().value_or(std::make_shared<const Catalog>());
  return plan_and_carry_out(context, options.dry_run, [&] {
    return options.skill ? plan_skill_removal(host, context) : plan_server_removal(host, context, *catalog);
  });
}

}  // namespace opkit::install
