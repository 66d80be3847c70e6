#include <algorithm>

#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/op/definition.hpp"
#include "core/store/secrets.hpp"
#include "features/builtins/table.hpp"
#include "features/changes/diff.hpp"
#include "features/changes/undo.hpp"

namespace opkit {
namespace {

bool has_writing_op(const Catalog& catalog) {
  return std::ranges::any_of(catalog.ops, [](const Op& op) { return can_write(op.grants); });
}

// Journals hold real paths, so only the links that lead to the workspace, or lie outside it, are followed.
std::string journal_path(const BuiltinCall& call, const std::string& given) {
  const Context& context = call.context();
  std::string from = call.caller == Caller::agent ? context.workspace : context.start;
  if (call.caller == Caller::shell) from = call.shell_folder;
  const bool from_home = given.starts_with("~/") && !context.home.empty();
  std::string path = normal_path(from_home ? context.home + given.substr(1) : join_path(from, given));
  if (is_within(path, context.workspace)) return path;
  const std::string folder = resolve_path(parent_of(path)).value_or(std::string(parent_of(path)));
  // An error would tell an agent where a link leads that it cannot see.
  return call.caller == Caller::owner || is_within(folder, context.workspace)
             ? join_path(folder, name_of(path))
             : path;
}

// The id is optional, so a first word that has not the form of one is a path.
Result<ChangeQuery> change_query(const BuiltinCall& call) {
  ChangeQuery query{
      .id = call.text("id").value_or(""), .since = call.is_set("since"), .own_call = call.shell_call};
  Strings paths = call.list("paths");
  if (call.text("id") && (!is_id(query.id) || query.id.size() != random_id().size()))
    paths.insert(paths.begin(), std::exchange(query.id, {}));
  for (const auto& path : paths) {
    if (path.empty()) return fail(Outcome::invalid, "an id or a path is empty", "leave it out, or give one");
    query.paths.push_back(journal_path(call, path));
  }
  return query;
}

Result<CallResult> show_diff(const BuiltinCall& call) {
  Strings names;
  if (const auto catalog = call.toolbox.catalog()) {
    for (const auto& op : (*catalog)->ops) std::ranges::copy(op.grants.secrets, std::back_inserter(names));
  }
  Secrets secrets = available_secrets(call.context(), names);
  secrets.insert(call.settings.masked.begin(), call.settings.masked.end());
  std::optional<FilePage> page;
  if (const Json& first = member(call.arguments, "from_file"); first.is_number() || call.text("named"))
    page = {.first = first.is_number() ? first.get<std::size_t>() : 1,
            .named = call.text("named").value_or("")};
  if (page && call.settings.on_output)
    return fail(Outcome::invalid, "--from-file and --named give data", "add --json");
  return change_query(call).and_then([&](const ChangeQuery& query) {
    return diff_changes(call.context(), query, secrets, call.settings, page);
  });
}

Result<CallResult> take_back(const BuiltinCall& call) {
  CallSettings settings = call.settings;
  if (call.is_set("dry_run")) settings.mode = CallMode::dry_run;
  Result<UndoRights> rights;
  if (call.caller == Caller::agent) rights = rights_of_ops(call.toolbox);
  if (call.caller == Caller::shell) rights = rights_of_shell(call.context());
  if (!rights) return fail(rights.error());
  return change_query(call).map([&](const ChangeQuery& query) {
    CallResult result = undo_changes(call.context(), query, *rights, settings, call.text("expect"));
    if (call.caller == Caller::agent && result.details.is_object()) result.details.erase("fingerprint");
    return result;
  });
}

std::vector<Parameter> change_parameters() {
  const Argument id{.name = "id",
                    .description = "A call's or job's id; by default the latest that changed something",
                    .optional = true};
  const Argument paths{
      .name = "paths", .description = "Only these files or folders", .optional = true, .list = true};
  return {{.argument = id, .value = "ID", .positional = true},
          {.argument = paths, .value = "PATH", .positional = true},
          switch_option("since", "All later calls too")};
}

}  // namespace

Builtin diff_builtin() {
  const Argument first{.name = "from_file",
                       .description = "With --json: a page of files, each with its diff, from this one on",
                       .type = ArgumentType::integer,
                       .optional = true,
                       .min = 1};
  auto parameters = change_parameters();
  parameters.push_back(for_owner({first, "NUMBER"}));
  parameters.push_back(
      for_owner(text_option("named", "TEXT", "With --json: a page of the files whose path holds TEXT")));
  return {.details =
              "Shows no content of hidden files, of .git or from outside the workspace, and masks secrets.\n"
              "What git ignores is only counted, unless you name a path.",
          .parameters = std::move(parameters),
          .examples = {"opkit diff", "opkit diff 7k2mq9x4bd1c src", "opkit diff 7k2mq9x4bd1c --since"},
          .run = show_diff,
          .is_listed = has_writing_op};
}

Builtin undo_builtin() {
  auto parameters = change_parameters();
  parameters.push_back(switch_option("dry_run", "Only say what would be restored"));
  parameters.push_back(for_owner(
      text_option("expect", "FINGERPRINT", "Do what the dry run with this fingerprint said, or nothing")));
  return {.description = "Take back what a call did to files, git's included; refused if they changed since",
          .details =
              "Restores files, links, folders and modes, also of ignored files and of .git.\n"
              "If a path has changed since, it exits with stale (12) and touches nothing.\n"
              "An undo is a call too, so a second `opkit undo` takes back the first.",
          .parameters = std::move(parameters),
          .examples = {"opkit undo", "opkit undo 7k2mq9x4bd1c src/main.c",
                       "opkit undo 7k2mq9x4bd1c --since --dry-run"},
          .effect = Effect::write,
          .run = take_back,
          .is_listed = has_writing_op};
}

}  // namespace opkit
