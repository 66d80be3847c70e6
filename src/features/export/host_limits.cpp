#include "features/export/host_limits.hpp"

#include <array>
#include <map>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "features/export/functions.hpp"

namespace opkit {
namespace {

/// How a host names a server's tool: prefix, server, separator, tool.
struct HostNaming {
  std::string_view host;
  std::string_view prefix;
  std::string_view separator;
  std::size_t longest;
};

struct HostLimit {
  std::string_view host;
  std::size_t most;
};

constexpr auto host_namings = std::to_array<HostNaming>({{"Claude Code", "mcp__", "__", 64},
                                                         {"Codex", "mcp__", "__", 128},
                                                         {"Cursor", "", "", 60},
                                                         {"Gemini CLI", "mcp_", "_", 63}});
constexpr auto output_limits = std::to_array<HostLimit>(
    {{"Codex", 12'000}, {"Gemini CLI", 40'000}, {"opencode", 51'200}, {"Claude Code", 500'000}});
constexpr auto tool_count_limits = std::to_array<HostLimit>({{"Cursor", 40}, {"VS Code", 128}});
constexpr HostLimit description_limit{"Claude Code", 2048};
constexpr HostLimit schema_limit{"Codex", 4096};
constexpr HostLimit function_count_limit{"OpenAI", 128};

class HostReview {
 public:
  std::vector<HostWarning> warnings;

  void check_tool(const Op& op, const Json& tool, std::string_view server) {
    for (const auto& naming : host_namings) {
      const auto length = naming.prefix.size() + server.size() + naming.separator.size() + op.name.size();
      check(&op, {naming.host, naming.longest}, length, "would cut or refuse the name " + op.name,
            "characters with the host's prefix", "shorten it or the manifest's name");
    }
    check(&op, description_limit, text_member(tool, "description").size(),
          "would cut the description of " + op.name, "bytes", "shorten it");
    check(&op, schema_limit, dump_json(member(tool, "inputSchema")).size(),
          "may drop the argument descriptions of " + op.name, "bytes of schema",
          "shorten them, or split the op");
  }

  void check_output(const Op& op) {
    for (const auto& limit : output_limits) {
      check(&op, limit, op.max_output, "would cut a long result of " + op.name, "bytes",
            "lower max_output, so that opkit chooses what to keep");
    }
  }

  void check_counts(const Catalog& catalog, const Json& mcp_tools) {
    for (const auto& limit : tool_count_limits) {
      check(nullptr, limit, mcp_tools.size(), "may leave out tools", "tools with opkit's own",
            "remove ops, or use the skill");
    }
    check(nullptr, function_count_limit, catalog.ops.size(), "may refuse the exported schemas", "functions",
          "send a part of them in each request");
  }

  void check_strictness(const Catalog& catalog) {
    const Json tools = function_definitions(catalog, FunctionFormat::anthropic);
    Strings loose;
    for (std::size_t i = 0; i < catalog.ops.size(); ++i) {
      const Op& op = catalog.ops[i];
      if (const auto obstacle = obstacle_to_strictness(op); !obstacle.empty()) {
        warnings.push_back(
            {op.name, "OpenAI and Anthropic",
             fmt::format("{}: no vendor's schema of {} is strict, since {}; opkit still validates every call",
                         op.origin, op.name, obstacle)});
      } else if (member(tools[i], "strict") != true) {
        loose.push_back(op.name);
      }
    }
    if (loose.empty()) return;
    warnings.push_back(
        {.host = "Anthropic",
         .message = fmt::format("Anthropic takes 20 strict tools with 24 optional arguments in a "
                                "request, so the export leaves {} not strict, first {}; opkit "
                                "still validates every call",
                                counted(loose.size(), "op"), loose.front())});
  }

 private:
  void check(const Op* op, HostLimit limit, std::size_t amount, std::string_view harm, std::string_view unit,
             std::string_view fix) {
    if (amount <= limit.most) return;
    const std::string place = op != nullptr ? op->origin + ": " : "";
    warnings.push_back({op != nullptr ? op->name : "", std::string(limit.host),
                        fmt::format("{}{} {}: {} {}, and {} fit; {}", place, limit.host, harm, amount, unit,
                                    limit.most, fix)});
  }
};

}  // namespace

std::vector<HostWarning> host_warnings(const Catalog& catalog, const Json& mcp_tools) {
  std::map<std::string_view, const Json*> listed;
  for (const auto& tool : mcp_tools) listed[text_member(tool, "name")] = &tool;
  const std::string server = catalog.name.empty() ? "opkit" : catalog.name;
  HostReview review;
  for (const auto& op : catalog.ops) {
    if (const auto tool = listed.find(op.name); tool != listed.end())
      review.check_tool(op, *tool->second, server);
    review.check_output(op);
  }
  review.check_counts(catalog, mcp_tools);
  review.check_strictness(catalog);
  return std::move(review.warnings);
}

}  // namespace opkit
