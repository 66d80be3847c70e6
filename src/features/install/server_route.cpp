#include <algorithm>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/units.hpp"
#include "features/install/config_text.hpp"
#include "features/install/entry.hpp"
#include "features/install/routes.hpp"

namespace opkit::install {
namespace {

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

std::string without_space(std::string text) {
  std::erase_if(text, [](char letter) { return contains(" \t\r\n", {&letter, 1}); });
  return text;
}

// The file less opkit's entries: its earlier bytes if nobody has edited it since.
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
  const std::string rest = without_space(config.text());
  const bool is_bare = rest.empty() || rest == "{}" || rest == without_space(std::string(host.new_file));
  const bool is_linked = file.change.target != join_path(context.workspace, file.change.path);
  return is_bare && !existed && !is_linked ? Content() : Content(config.text());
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

}  // namespace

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

}  // namespace opkit::install
