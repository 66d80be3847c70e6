#include "call/toolbox.hpp"
#include "core/base/columns.hpp"
#include "core/base/json.hpp"
#include "core/manifest/manifest.hpp"
#include "core/op/definition.hpp"
#include "core/op/names.hpp"
#include "core/op/schema.hpp"
#include "core/store/context.hpp"
#include "features/export/functions.hpp"
#include "features/skill/folder.hpp"
#include "sandbox/policy/trust.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/help.hpp"
#include "surfaces/mcp/tools.hpp"

namespace opkit::cli {
namespace {

// Adds `trust` to an op's data, and gives the words for one that would be denied. An op whose grants
// cannot be resolved now gets neither: calling it says why.
std::string note_trust(Invocation& invocation, const Op& op, Json& data) {
  const auto review = review_trust(context_of(*invocation.toolbox()), op);
  if (!review) return {};
  data["trust"] = trust_name(review->trust);
  return is_missing(review->trust)
             ? fmt::format("({}: see `opkit trust {}`)", trust_in_words(review->trust), op.name)
             : "";
}

Result<Report> list_ops(Invocation& invocation) {
  const auto loaded = invocation.catalog();
  if (!loaded) return fail(loaded.error());
  const Catalog& catalog = **loaded;
  Json ops = Json::array();
  Rows rows;
  for (const auto& op : catalog.ops) {
    const std::string effect(name_of(op.grants.effect));
    ops.push_back({{"name", op.name}, {"description", op.description}, {"effect", effect}});
    const std::string_view description = trim(op.description);
    rows.push_back({op.name, effect, std::string(description.substr(0, description.find('\n'))),
                    note_trust(invocation, op, ops.back())});
  }
  Report report =
      Report::of({{"name", catalog.name}, {"description", catalog.description}, {"ops", std::move(ops)}},
                 columns(std::move(rows)), catalog.ops.empty() ? Outcome::empty : Outcome::ok);
  if (catalog.ops.empty()) {
    report.result.message = "this workspace has no ops";
    report.result.hint = "declare one as [op.NAME] in opkit.toml";
  }
  return report;
}

Result<Report> describe_op(Invocation& invocation) {
  const auto found = invocation.op(invocation.line.operands.front());
  if (!found) return fail(found.error());
  const Op& op = **found;

  Json data = {{"name", op.name}, {"origin", op.origin}, {"effect", name_of(op.grants.effect)}};
  data.update(definition_json(op));
  Json rest = data;
  for (const char* shown_elsewhere : {"name", "description", "args", "example", "exit", "output_schema"}) {
    rest.erase(shown_elsewhere);
  }
  if (const auto note = note_trust(invocation, op, data); !note.empty()) rest["trust"] = note;
  data["input_schema"] = input_schema(op);
  return Report::of(std::move(data),
                    fmt::format("{}: {}\n{}{}", op.name, trim(op.description),
                                section("Definition", member_rows(rest)), op_sections("opkit run", op)));
}

Result<Json> definitions_in(const std::optional<std::string>& wanted, const Catalog& catalog) {
  Strings known;
  for (const auto& [format, name] : function_formats) {
    if (wanted == name) return function_definitions(catalog, format);
    known.emplace_back(name);
  }
  known.insert(known.end(), {"mcp", "manifest"});
  if (!wanted) return fail(Outcome::invalid, "--format is missing", "the formats are: " + join(known, ", "));
  if (wanted != "mcp") {
    return fail(Outcome::invalid, "unknown format " + in_quotes(*wanted),
                name_hint(*wanted, known, "formats"));
  }
  Json tools = Json::array();
  for (const auto& op : catalog.ops) tools.push_back(mcp::tool_definition(op));
  return {std::move(tools)};
}

Result<Report> export_schemas(Invocation& invocation) {
  const auto format = invocation.line.value("--format");
  // The manifest's schema needs no workspace, and helps most where the manifest is broken.
  auto tools =
      format == "manifest" ? manifest_schema() : invocation.catalog().and_then([&](const auto& catalog) {
        return definitions_in(format, *catalog);
      });
  if (!tools) return fail(tools.error());
  // In ASCII, since making the text printable would spell other control characters in a way that is not JSON.
  std::string text = tools->dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
  const Outcome outcome = tools->empty() ? Outcome::empty : Outcome::ok;
  return Report::of(std::move(*tools), std::move(text), outcome);
}

Result<Report> generate_skill(Invocation& invocation) {
  const bool check = invocation.line.has("--check");
  const bool writes = !check && !invocation.line.has("--dry-run");
  const auto catalog = invocation.catalog();
  if (!catalog) return fail(catalog.error());
  if ((*catalog)->ops.empty()) {
    return fail(Outcome::bad_config, "there are no ops to make a skill of", "draft some with `opkit init`");
  }
  const Context& context = context_of(*invocation.toolbox());
  const std::string& workspace = context.workspace;
  const auto made = skill::make_skill(**catalog, context.run_command);
  const auto changes = skill::plan_changes(workspace, made);
  if (!changes) return fail(changes.error());
  if (writes) {
    if (auto applied = skill::apply_changes(workspace, *changes); !applied) return fail(applied.error());
  }
  const std::string path = fmt::format("{}/{}/{}", skill::roots.front(), made.name, skill::main_file);
  Json data{{"name", made.name}, {"path", path}, {"changes", Json::array()}};
  std::string text = changes->empty() ? path + " is up to date\n" : "";
  for (const auto& file : *changes) {
    data["changes"].push_back({{"path", file.path}, {"change", file.change}});
    text += fmt::format("{}{} {}\n", writes ? "" : "would be ", file.change, file.path);
  }
  Report report = Report::of(std::move(data), std::move(text));
  if (check && !changes->empty()) {
    report.result.outcome = Outcome::failed;
    report.result.message = invocation.speaker.embeds ? "the skill differs from the program"
                                                      : "the skill differs from the manifest";
    report.result.hint = fmt::format("run `{} skill`", invocation.speaker.name);
  }
  return report;
}

}  // namespace

Command list_command() { return {.examples = {"opkit list", "opkit list --json"}, .handler = list_ops}; }

Command describe_command() {
  return {.details = "With --json, the data also holds the JSON Schema of the op's arguments.",
          .positionals = {{.name = "OP", .help = "An op of this workspace"}},
          .examples = {"opkit describe search", "opkit describe search --json"},
          .handler = describe_op};
}

Command schema_command() {
  return {
      .details =
          "Prints a JSON array with one definition for each op. To dispatch a model's call, pipe its\n"
          "arguments to `opkit run OP --args - --json`.\n"
          "The format `manifest` prints the JSON Schema of opkit.toml instead, for an editor.",
      .flags = {{"--format", "FORMAT", "openai, openai-responses, anthropic, mcp or manifest (required)"}},
      .examples = {"opkit schema --format openai", "opkit schema --format anthropic"},
      .handler = export_schemas};
}

Command skill_command() {
  return {
      .details = "Writes .agents/skills/NAME/SKILL.md. A file that opkit did not generate is never changed.",
      .flags = {{"--check", "", "Write nothing, and fail if the skill is out of date"},
                {"--dry-run", "", "Show what would change"}},
      .examples = {"opkit skill", "opkit skill --check"},
      .handler = generate_skill};
}

}  // namespace opkit::cli
