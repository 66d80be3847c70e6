#include <algorithm>

#include "call/pipeline.hpp"
#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "surfaces/mcp/tools.hpp"

// How a model reaches the ops of a manifest that is too large to list.
namespace opkit::mcp {
namespace {

constexpr std::size_t ops_per_page = 20;
constexpr std::size_t longest_summary = 160;

bool has_unlisted_ops(const Catalog& catalog) { return catalog.ops.size() > most_listed_ops; }

std::string_view calling_tool(const Op& op) { return only_reads(op) ? "_call_read" : "_call_write"; }

// Best first: by the number of words found, then by those in the name, then in the manifest's order.
std::vector<const Op*> ops_matching(const Catalog& catalog, std::string_view query) {
  std::string text = lower_case(trim(query));
  std::ranges::replace(text, ',', ' ');
  const auto words = split(text, ' ');
  std::vector<std::tuple<bool, int, int, const Op*>> ranked;
  for (const auto& op : catalog.ops) {
    const std::string about = lower_case(op.name + ' ' + op.description);
    int found = 0;
    int in_name = 0;
    for (const auto word : words) {
      found += contains(about, word) ? 1 : 0;
      in_name += contains(op.name, word) ? 1 : 0;
    }
    if (found > 0 || words.empty()) ranked.emplace_back(op.name != text, -found, -in_name, &op);
  }
  std::ranges::sort(ranked);
  std::vector<const Op*> ops(ranked.size());
  std::ranges::transform(ranked, ops.begin(), [](const auto& rank) { return std::get<const Op*>(rank); });
  return ops;
}

Result<CallResult> search_ops(const BuiltinCall& call) {
  const auto catalog = call.toolbox.catalog();
  if (!catalog) return fail(catalog.error());
  const auto matches = ops_matching(**catalog, text_member(call.arguments, "query"));
  const auto first = std::min(call.arguments.value("skip", std::size_t{0}), matches.size());
  const auto end = std::min(first + ops_per_page, matches.size());
  Json ops = Json::array();
  for (std::size_t at = first; at < end; ++at) {
    const Op& op = *matches[at];
    ops.push_back({{"name", op.name},
                   {"description", utf8_head(op.description, longest_summary)},
                   {"call_with", calling_tool(op)}});
  }
  CallResult result{.data = Json{{"total", matches.size()}, {"ops", ops}}};
  if (ops.empty()) result.outcome = Outcome::empty;
  if (matches.empty()) result.hint = "try other words, or no query to page through all ops";
  if (end < matches.size()) result.hint = fmt::format("more: search again with skip {}", end);
  return result;
}

Result<CallResult> describe_op(const BuiltinCall& call) {
  const auto request = op_request(call.toolbox, text_member(call.arguments, "op"), {});
  if (!request) return fail(request.error());
  Json about = tool_definition(*request->op);
  about.erase("outputSchema");
  about["call_with"] = calling_tool(*request->op);
  return CallResult{.op = request->op->name, .data = std::move(about)};
}

bool any_op(const Op& /*op*/) { return true; }

template <bool (*Accepts)(const Op&)>
Result<CallResult> call_named_op(const BuiltinCall& call) {
  const std::string& name = text_member(call.arguments, "op");
  // Looked up once, so that the op that is checked is the one that runs.
  auto request = op_request(call.toolbox, name, call.op_arguments);
  if (request && !Accepts(*request->op))
    request =
        fail(Outcome::denied, name + " can change things, and _call_read only reads", "use _call_write");
  return request ? call_op(call.context(), *request, call.settings)
                 : refuse_call(call.toolbox, name, request.error(), call.settings);
}

}  // namespace

std::vector<Builtin> finder_tools() {
  const Parameter op{.argument = {.name = "op"}};
  const Parameter query{
      .argument = {.name = "query", .optional = true, .max_length = 500, .allow_dash = true}};
  const Parameter skip{
      .argument = {.name = "skip", .type = ArgumentType::integer, .optional = true, .min = 0}};
  std::vector<Builtin> tools{
      {.name = "search",
       .description = "Find this project's ops by keywords",
       .parameters = {query, skip},
       .run = search_ops},
      {.name = "describe", .description = "Show an op's arguments", .parameters = {op}, .run = describe_op},
      {.name = "call_read",
       .description = "Call an op that only reads",
       .parameters = {op},
       .run = call_named_op<only_reads>,
       .may_run = only_reads,
       .takes_op = true},
      {.name = "call_write",
       .description = "Call an op that changes things",
       .parameters = {op},
       .effect = Effect::write,
       .run = call_named_op<any_op>,
       .may_run = any_op,
       .takes_op = true}};
  for (auto& tool : tools) tool.is_listed = has_unlisted_ops;
  return tools;
}

}  // namespace opkit::mcp
