#include "surfaces/mcp/tools.hpp"

#include <unistd.h>

#include <algorithm>

#include "call/pipeline.hpp"
#include "call/result.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/op/allowed_words.hpp"
#include "core/op/definition.hpp"
#include "core/op/output_schema.hpp"
#include "core/op/schema.hpp"
#include "core/output/image.hpp"
#include "features/builtins/table.hpp"
#include "surfaces/mcp/resources.hpp"

namespace opkit::mcp {
namespace {

// Past this many, ops are not listed, but found and called through `finder_tools`.
constexpr std::size_t most_listed_ops = 40;

constexpr std::size_t ops_per_page = 20;
constexpr std::size_t longest_summary = 160;

bool has_unlisted_ops(const Catalog& catalog) { return catalog.ops.size() > most_listed_ops; }

// Whether the sandbox keeps the op from changing anything.
bool only_reads(const Op& op) { return !can_write(op.grants); }

// Hosts skip their approval on these hints, so they promise only what the sandbox enforces.
struct Hints {
  bool writes = false;
  bool destroys = false;
  bool open_world = false;

  Hints& cover(const Op& op) {
    const Grants& grants = op.grants;
    const bool unenforced = is_unenforced(grants);
    writes |= can_write(grants);
    destroys |= may_need_approval(op) || unenforced;
    open_world |= op.remotes == RemoteAccess::reach;
    open_world |= grants.network || !grants.hosts.empty() || !grants.publish.empty() || unenforced;
    return *this;
  }

  [[nodiscard]] Json annotations() const {
    return {{"readOnlyHint", !writes}, {"destructiveHint", destroys}, {"openWorldHint", open_world}};
  }
};

// A host asks about a tool that can run any such op, or refuses it. So they get tools of their own.
bool is_risky(const Op& op) {
  const Hints hints = Hints().cover(op);
  return hints.destroys || hints.open_world;
}

bool is_contained(const Op& op) { return !is_risky(op); }
bool has_risky_ops(const Catalog& catalog) { return std::ranges::any_of(catalog.ops, is_risky); }
bool any_op(const Op& /*op*/) { return true; }

std::string_view calling_tool(const Op& op) {
  if (only_reads(op)) return "_call_read";
  return is_risky(op) ? "_call_risky" : "_call_write";
}

Error risky_refusal(const Op& op, std::string_view tool) {
  return {Outcome::denied, op.name + " is destructive or reaches outside, so another tool runs it",
          fmt::format("use {}", tool)};
}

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
  const auto op = call.toolbox.find(text_member(call.arguments, "op"));
  if (!op) return fail(op.error());
  Json about = tool_definition(**op);
  if ((*op)->output_schema.is_null()) about.erase("outputSchema");
  about.erase("_meta");
  about["call_with"] = calling_tool(**op);
  return CallResult{.op = (*op)->name, .data = std::move(about)};
}

template <bool (*Accepts)(const Op&)>
Result<CallResult> call_named_op(const BuiltinCall& call) {
  const std::string& name = text_member(call.arguments, "op");
  // Looked up once, so that the op that is checked is the one that runs.
  auto request = op_request(call.toolbox, name, call.op_arguments);
  if (request && !Accepts(*request->op)) {
    const std::string_view tool = calling_tool(*request->op);
    request = Accepts == only_reads
                  ? fail(Outcome::denied, name + " can change things, and _call_read only reads",
                         fmt::format("use {}", tool))
                  : fail(risky_refusal(*request->op, tool));
  }
  return request ? call_op(call.context(), *request, call.settings)
                 : refuse_call(call.toolbox, name, request.error(), call.settings);
}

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
       .run = call_named_op<is_contained>,
       .may_run = is_contained,
       .takes_op = true}};
  for (auto& tool : tools) tool.is_listed = has_unlisted_ops;
  tools.push_back(
      {.name = "call_risky",
       .description = "Call an op that is destructive or reaches outside",
       .parameters = {op},
       .run = call_named_op<any_op>,
       .is_listed =
           [](const Catalog& catalog) { return has_unlisted_ops(catalog) && has_risky_ops(catalog); },
       .may_run = any_op,
       .takes_op = true});
  return tools;
}

Result<CallResult> start_contained_job(const BuiltinCall& call) {
  return start_op_as_job(call, [](const Op& op) -> Result<void> {
    if (is_risky(op)) return fail(risky_refusal(op, "_job_start_risky"));
    return {};
  });
}

void split_job_start(std::vector<Builtin>& tools) {
  const auto start = std::ranges::find(tools, "job start", &Builtin::name);
  if (start == tools.end()) return;
  Builtin risky = *start;
  risky.name = "job start_risky";
  risky.description = "As _job_start, for an op that is destructive or reaches outside";
  risky.is_listed = has_risky_ops;
  start->run = start_contained_job;
  start->may_run = is_contained;
  tools.insert(start + 1, std::move(risky));
}

void declare_size(Json& tool, std::size_t max_output) {
  if (Json meta = size_declaration(max_output); !meta.is_null()) tool["_meta"] = std::move(meta);
}

Json builtin_definition(const Builtin& builtin, const Catalog& catalog) {
  const Op definition = builtin.tool();
  Json tool = tool_definition(definition);
  if (builtin.may_run != nullptr || builtin.name == "job result" || builtin.name == "job logs") {
    for (const auto& op : catalog.ops) declare_size(tool, op.max_output);
  }
  if (builtin.may_run == nullptr) return tool;
  if (builtin.takes_op)
    tool["inputSchema"]["properties"]["arguments"] = {{"type", "object"}, {"additionalProperties", true}};
  Hints hints = Hints().cover(definition);
  for (const auto& op : catalog.ops) {
    if (builtin.may_run(op)) hints.cover(op);
  }
  tool["annotations"] = hints.annotations();
  return tool;
}

tl::unexpected<RpcError> protocol_error(ErrorCode code, const CallResult& result) {
  return rpc_error(code, result.brief(), result.to_json());
}

}  // namespace

Json tool_definition(const Op& op) {
  Json tool = Json::object();
  tool["name"] = op.name;
  tool["description"] = op.description;
  tool["inputSchema"] = input_schema(op);
  // Only what holds for every outcome: it is repeated for each tool, and a result explains itself.
  tool["outputSchema"] = {{"type", "object"}, {"required", Json::array({"ok", "outcome"})}};
  if (!op.output_schema.is_null()) tool["outputSchema"]["properties"]["data"] = portable_data_schema(op);
  tool["annotations"] = Hints().cover(op).annotations();
  declare_size(tool, op.max_output);
  return tool;
}

std::vector<Builtin> offered_tools(const ServerOptions& options) {
  std::vector<Builtin> tools = finder_tools();
  if (options.records)
    std::ranges::move(builtins_for(options.jobs ? Audience::agents : Audience::all_models),
                      std::back_inserter(tools));
  split_job_start(tools);
  return tools;
}

Json listed_tools(const Catalog& catalog, const std::vector<Builtin>& builtins) {
  Json list = Json::array();
  if (catalog.ops.size() <= most_listed_ops) {
    for (const auto& op : catalog.ops) list.push_back(tool_definition(op));
  }
  for (const auto& tool : builtins) {
    if (tool.is_listed == nullptr || tool.is_listed(catalog))
      list.push_back(builtin_definition(tool, catalog));
  }
  return list;
}

Json tool_result(const CallResult& result, const Client& client) {
  Json answer = object_for(5);  // The stateless revision adds two members.
  Json& content = answer["content"].emplace_back(object_for(2));
  content["type"] = "text";
  content["text"] = result.brief();
  if (result.image) {
    Json& image = answer["content"].emplace_back(object_for(3));
    image["type"] = "image";
    image["mimeType"] = image_type(result.image->bytes);
    image["data"] = to_base64(result.image->bytes);
  }
  if (Json link = resource_link(result); !link.is_null() && client.knows_resource_links)
    answer["content"].push_back(std::move(link));
  answer["isError"] = !result.ok();
  if (result.image && client.structure_hides_images) return answer;
  if (result.ok() || !client.shows_both_forms_of_errors) answer["structuredContent"] = result.to_json();
  return answer;
}

Answer Tools::list() {
  const std::scoped_lock lock(list_mutex_);
  if (const auto fresh = refresh(); !fresh)
    return protocol_error(ErrorCode::internal, CallResult::from(fresh.error()));
  return Answer(tl::in_place, list_);
}

std::uint64_t Tools::edition() {
  const std::scoped_lock lock(list_mutex_);
  std::ignore = refresh();
  return edition_;
}

Result<void> Tools::refresh() {
  const auto catalog = toolbox_.catalog();
  report_manifest_fault();
  if (!catalog) return fail(catalog.error());
  if (std::exchange(listed_catalog_, *catalog) == *catalog) return {};
  Json list = listed_tools(**catalog, builtins_);
  if (list != list_) ++edition_;
  list_ = std::move(list);
  return {};
}

void Tools::report_manifest_fault() {
  const std::scoped_lock lock(fault_mutex_);
  const auto fault = toolbox_.manifest_fault();
  const std::string report = fault ? CallResult::from(*fault).brief() : "";
  if (std::exchange(reported_fault_, report) != report && fault)
    write_all(STDERR_FILENO, "opkit: keeping the last good ops; " + report);
}

tl::expected<CallResult, RpcError> Tools::call(std::string_view name, const Json& arguments,
                                               const CallSettings& options, Promotion* promotion) {
  for (const auto& builtin : builtins_) {
    if (!name.starts_with(builtin_prefix) || builtin.tool().name != name) continue;
    // Unless the built-in stands for an op, the programs that it runs are not the call: none may become its
    // job.
    const CallSettings own{.surface = options.surface,
                           .stop = options.stop,
                           .approve = options.approve,
                           .wording = options.wording,
                           .fullness = options.fullness};
    return call_builtin(builtin, {.toolbox = toolbox_,
                                  .arguments = arguments,
                                  .settings = builtin.takes_op ? options : own,
                                  .promotion = promotion});
  }
  // The pipeline sees an unknown name too, so that the refusal is recorded.
  CallResult result = call_op(toolbox_, name, arguments, options);
  report_manifest_fault();
  if (result.outcome == Outcome::invalid) {
    const auto catalog = toolbox_.catalog();
    if (catalog && !(*catalog)->find(name)) return protocol_error(ErrorCode::invalid_params, result);
  }
  return result;
}

}  // namespace opkit::mcp
