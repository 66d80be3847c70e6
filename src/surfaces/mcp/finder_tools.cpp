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

CallResult search_ops(const Toolbox& toolbox, const Arguments& arguments, const CallSettings& /*options*/) {
  const auto catalog = toolbox.catalog();
  if (!catalog) return CallResult::from(catalog.error());
  const auto matches = ops_matching(**catalog, text_member(arguments.values(), "query"));
  const auto first = std::min(arguments.values().value("skip", std::size_t{0}), matches.size());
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

CallResult describe_op(const Toolbox& toolbox, const Arguments& arguments, const CallSettings& /*options*/) {
  const auto request = op_request(toolbox, text_member(arguments.values(), "op"), {});
  if (!request) return CallResult::from(request.error());
  Json about = tool_definition(*request->op);
  about.erase("outputSchema");
  about["call_with"] = calling_tool(*request->op);
  return {.op = request->op->name, .data = std::move(about)};
}

BuiltinTool calling(Op definition, const std::function<bool(const Op&)>& accepts) {
  definition.arguments = {{.name = "op"}};
  const auto run = [accepts](const Toolbox& toolbox, const Arguments& own, const Json& arguments,
                             const CallSettings& options) {
    const std::string& name = text_member(own.values(), "op");
    // Looked up once, so that the op that is checked is the one that runs.
    auto request = op_request(toolbox, name, arguments);
    if (request && accepts && !accepts(*request->op))
      request =
          fail(Outcome::denied, name + " can change things, and _call_read only reads", "use _call_write");
    return request ? call_op(site_of(toolbox), *request, options)
                   : refuse_call(toolbox, name, request.error(), options);
  };
  return {
      .definition = std::move(definition), .is_listed = has_unlisted_ops, .run_op = run, .accepts = accepts};
}

}  // namespace

std::vector<BuiltinTool> finder_tools() {
  return {{.definition =
               {.name = "search",
                .description = "Find this project's ops by keywords",
                .arguments = {{.name = "query", .optional = true, .max_length = 500, .allow_dash = true},
                              {.name = "skip", .type = ArgumentType::integer, .optional = true, .min = 0}}},
           .run = search_ops,
           .is_listed = has_unlisted_ops},
          {.definition = {.name = "describe",
                          .description = "Show an op's arguments",
                          .arguments = {{.name = "op"}}},
           .run = describe_op,
           .is_listed = has_unlisted_ops},
          calling({.name = "call_read", .description = "Call an op that only reads"}, only_reads),
          calling({.name = "call_write",
                   .description = "Call an op that changes things",
                   .grants = {.effect = Effect::write}},
                  nullptr)};
}

}  // namespace opkit::mcp
