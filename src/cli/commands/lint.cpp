#include <array>

#include "base/files.hpp"
#include "base/paths.hpp"
#include "cli/commands/commands.hpp"
#include "manifest/manifest.hpp"
#include "op/definition.hpp"
#include "store/site.hpp"

namespace opkit::cli {
namespace {

/// How an agent host names a server's tool: prefix, server, separator, tool.
struct HostNaming {
  std::string_view host;
  std::string_view prefix;
  std::string_view separator;
  std::size_t longest;
};

constexpr std::array<HostNaming, 4> host_namings{{{"Claude Code", "mcp__", "__", 64},
                                                  {"Codex", "mcp__", "__", 128},
                                                  {"Cursor", "", "", 60},
                                                  {"Gemini CLI", "mcp_", "_", 63}}};

void warn_of_long_name(std::string_view server, const Op& op, Json& warnings) {
  for (const auto& naming : host_namings) {
    const std::size_t length =
        naming.prefix.size() + server.size() + naming.separator.size() + op.name.size();
    if (length <= naming.longest) continue;
    const std::string message = fmt::format(
        "{}: {} would cut or refuse the name {}: behind the host's prefix it has {} characters, and {} fit; "
        "shorten it or the manifest's name",
        op.origin, naming.host, op.name, length, naming.longest);
    warnings.push_back({{"op", op.name}, {"host", naming.host}, {"message", message}});
  }
}

Result<Report> lint_manifest(Invocation& invocation) {
  const auto loaded = invocation.catalog();
  if (!loaded) return fail(loaded.error());
  const Catalog& catalog = **loaded;
  const std::string workspace = invocation.toolbox()->site().workspace;
  if (!exists(join_path(workspace, manifest_name))) {
    return fail(Outcome::bad_config, fmt::format("there is no {} in {}", manifest_name, workspace),
                "write one, or name its folder with -C DIR");
  }
  Json warnings = Json::array();
  for (const auto& op : catalog.ops) {
    if (const auto flaw = find_deep_flaw(op)) {
      return fail(Outcome::bad_config,
                  fmt::format("{}: op.{}.{}: {}", op.origin, op.name, flaw->key, flaw->message), flaw->hint);
    }
    warn_of_long_name(catalog.name.empty() ? "opkit" : catalog.name, op, warnings);
  }
  std::string text;
  for (const auto& warning : warnings) text += "warning: " + warning["message"].get<std::string>() + '\n';
  text += fmt::format("{}: {}, {}\n", manifest_name, counted(catalog.ops.size(), "op"),
                      counted(warnings.size(), "warning"));
  return Report::of({{"ops", catalog.ops.size()}, {"warnings", std::move(warnings)}}, std::move(text));
}

}  // namespace

Command lint_command() {
  return {.details = "An error is bad_config (exit 14), with its place and its fix. Warnings exit 0.",
          .examples = {"opkit lint", "opkit -C examples/venues lint --json"},
          .handler = lint_manifest};
}

}  // namespace opkit::cli
