#include <algorithm>

#include "call/toolbox.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/manifest/manifest.hpp"
#include "core/op/definition.hpp"
#include "core/store/context.hpp"
#include "features/contract/runner.hpp"
#include "features/evidence/hidden_failure.hpp"
#include "features/export/functions.hpp"
#include "features/export/host_limits.hpp"
#include "features/skill/folder.hpp"
#include "features/skill/review.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/mcp/tools.hpp"

namespace opkit::cli {
namespace {

void warn_of_hidden_failure(const Context& context, const Op& op, Json& warnings) {
  const auto how = op.check ? find_hidden_failure(context, op) : std::nullopt;
  if (!how) return;
  const std::string message =
      fmt::format("{}: the gate {} can hide a failure: {}; let that command's exit code be the script's",
                  op.origin, op.name, *how);
  warnings.push_back({{"op", op.name}, {"message", message}});
}

// A skill that was never generated has not drifted.
void warn_of_drift(const std::string& workspace, const skill::Skill& made, Json& warnings) {
  const auto changes = skill::plan_changes(workspace, made);
  if (!changes) return;
  const auto outdated =
      std::ranges::find_if(*changes, [](const auto& file) { return file.change != "added"; });
  if (outdated == changes->end()) return;
  warnings.push_back({{"message", outdated->path + " differs from the manifest; run `opkit skill`"}});
}

// What each surface puts into a model's context.
Json surface_bytes(const Catalog& catalog, const Json& mcp_tools, const skill::Skill& made) {
  Json bytes{{"mcp", dump_json(mcp_tools).size()}};
  for (const auto& [format, name] : function_formats) {
    bytes[std::string(name)] = dump_json(function_definitions(catalog, format)).size();
  }
  bytes["skill"] = made.files.at(std::string(skill::main_file)).size();
  return bytes;
}

std::string lint_text(const Json& data) {
  std::string text;
  for (const auto& warning : data["warnings"]) text += "warning: " + text_member(warning, "message") + '\n';
  Strings sizes;
  for (const auto& entry : data["bytes"].items())
    sizes.push_back(entry.key() + ' ' + dump_json(entry.value()));
  return fmt::format("{}bytes: {}\n{}: {}, {}\n", text, join(sizes, ", "), manifest_name,
                     counted(data["ops"].get<std::size_t>(), "op"),
                     counted(data["warnings"].size(), "warning"));
}

Result<Report> lint_manifest(Invocation& invocation) {
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  const std::string& workspace = context_of(*toolbox).workspace;
  const auto manifest = load_manifest(workspace);
  if (!manifest) return fail(manifest.error());
  const Catalog& catalog = manifest->catalog;
  const auto skills = skill::review_skills(workspace);
  if (!skills.errors.empty()) {
    return fail(Outcome::bad_config, join(skills.errors, "\n"),
                "correct it, or hosts will not load the skill");
  }
  if (skills.skills == 0 && !exists(join_path(workspace, manifest_name))) {
    return fail(Outcome::bad_config, fmt::format("there is no {} in {}", manifest_name, workspace),
                "write one, or name its folder with -C DIR");
  }
  Json warnings = Json::array();
  for (const auto& op : catalog.ops) {
    if (const auto flaw = find_deep_flaw(op)) {
      return fail(Outcome::bad_config,
                  fmt::format("{}: op.{}.{}: {}", op.origin, op.name, flaw->key, flaw->message), flaw->hint);
    }
    for (const auto& warning : template_warnings(op))
      warnings.push_back({{"op", op.name}, {"message", op.origin + ": " + warning}});
    warn_of_hidden_failure(context_of(*toolbox), op, warnings);
  }
  if (const auto cases = contract::collect_cases(*manifest); !cases) return fail(cases.error());
  const Json mcp_tools = mcp::listed_tools(catalog);
  for (const auto& warning : host_warnings(catalog, mcp_tools)) {
    warnings.push_back({{"host", warning.host}, {"message", warning.message}});
    if (!warning.op.empty()) warnings.back()["op"] = warning.op;
  }
  for (const auto& message : skills.warnings) warnings.push_back({{"message", message}});
  const auto made = skill::make_skill(catalog);
  warn_of_drift(workspace, made, warnings);
  Json data{{"ops", catalog.ops.size()},
            {"skills", skills.skills},
            {"bytes", surface_bytes(catalog, mcp_tools, made)},
            {"warnings", std::move(warnings)}};
  std::string text = lint_text(data);
  Report report = Report::of(std::move(data), std::move(text));
  if (catalog.find("lint"))
    report.result.notes.emplace_back("this checked the manifest; to run the op lint, use `opkit run lint`");
  return report;
}

}  // namespace

Command lint_command() {
  return {.details =
              "Also checks the workspace's skills, gives each surface's size in bytes, and says what a host\n"
              "would cut or reject. An error is bad_config (exit 14), with its place. Warnings exit 0.",
          .examples = {"opkit lint", "opkit -C examples/venues lint --json"},
          .handler = lint_manifest};
}

}  // namespace opkit::cli
