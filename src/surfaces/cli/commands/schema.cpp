#include "core/base/json.hpp"
#include "core/op/names.hpp"
#include "features/export/functions.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/mcp/tools.hpp"

namespace opkit::cli {
namespace {

Result<Json> definitions_in(const std::optional<std::string>& wanted, const Catalog& catalog) {
  Strings known;
  for (const auto& [format, name] : function_formats) {
    if (wanted == name) return function_definitions(catalog, format);
    known.emplace_back(name);
  }
  known.emplace_back("mcp");
  if (!wanted) return fail(Outcome::invalid, "--format is missing", "the formats are: " + join(known, ", "));
  if (wanted != known.back()) {
    return fail(Outcome::invalid, "unknown format " + in_quotes(*wanted),
                name_hint(*wanted, known, "formats"));
  }
  Json tools = Json::array();
  for (const auto& op : catalog.ops) tools.push_back(mcp::tool_definition(op));
  return {std::move(tools)};
}

Result<Report> export_schemas(Invocation& invocation) {
  const auto catalog = invocation.catalog();
  if (!catalog) return fail(catalog.error());
  auto tools = definitions_in(invocation.line.value("--format"), **catalog);
  if (!tools) return fail(tools.error());
  // In ASCII, since making the text printable would spell other control characters in a way that is not JSON.
  std::string text = tools->dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
  const Outcome outcome = tools->empty() ? Outcome::empty : Outcome::ok;
  return Report::of(std::move(*tools), std::move(text), outcome);
}

}  // namespace

Command schema_command() {
  return {.details =
              "Prints a JSON array with one definition for each op. To dispatch a model's call, pipe its\n"
              "arguments to `opkit run OP --args - --json`.",
          .flags = {{"--format", "FORMAT", "openai, openai-responses, anthropic or mcp (required)"}},
          .examples = {"opkit schema --format openai", "opkit schema --format anthropic"},
          .handler = export_schemas};
}

}  // namespace opkit::cli
