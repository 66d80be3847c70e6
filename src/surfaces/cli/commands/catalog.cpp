#include "call/toolbox.hpp"
#include "core/base/columns.hpp"
#include "core/op/definition.hpp"
#include "core/op/schema.hpp"
#include "sandbox/policy/trust.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/help.hpp"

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
  for (const char* shown_elsewhere : {"name", "description", "args", "example", "exit"}) {
    rest.erase(shown_elsewhere);
  }
  if (const auto note = note_trust(invocation, op, data); !note.empty()) rest["trust"] = note;
  data["input_schema"] = input_schema(op);
  return Report::of(std::move(data),
                    fmt::format("{}: {}\n{}{}", op.name, trim(op.description),
                                section("Definition", member_rows(rest)), op_sections("opkit run", op)));
}

}  // namespace

Command list_command() { return {.examples = {"opkit list", "opkit list --json"}, .handler = list_ops}; }

Command describe_command() {
  return {.details = "With --json, the data also holds the JSON Schema of the op's arguments.",
          .positionals = {{.name = "OP", .help = "An op of this workspace"}},
          .examples = {"opkit describe search", "opkit describe search --json"},
          .handler = describe_op};
}

}  // namespace opkit::cli
