#include <algorithm>
#include <array>

#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/manifest/manifest.hpp"
#include "features/install/host_settings.hpp"
#include "features/install/route.hpp"
#include "sandbox/policy/guarded.hpp"
#include "sandbox/policy/route_files.hpp"

namespace opkit::install {
namespace {

// No `.env.*`, which would take `.env.example` too: a rule that made an exception would allow something.
constexpr auto usual_secret_files = std::to_array<std::string_view>(
    {"*.env", ".env.local", ".env.*.local", ".env.dev*", ".env.prod*", ".env.staging", ".envrc", ".dev.vars",
     ".netrc", ".pgpass", ".git-credentials"});

// A name stands for a file and for what lies in a folder.
std::vector<Setting> rules_for_claude(const Context& context, const Strings& hidden,
                                      const std::string& program) {
  Strings deny;
  for (const auto& pattern : hidden) deny.push_back(fmt::format("Read(/**/{})", pattern));
  // Claude Code keeps its notes and its long results in its own folder.
  for (const auto name : home_credentials)
    deny.push_back(fmt::format("Read(~/{})", name == ".claude" ? ".claude/.credentials.json" : name));
  deny.insert(deny.end(),
              {fmt::format("Read(/{})", context.state), fmt::format("Edit(/{})", context.state),
               fmt::format("Edit(/{})", program), fmt::format("Edit(/{})", route_file("claude"))});
  // It guards `.claude` by itself, and has its worktrees there.
  Strings ask;
  for (const auto name : protected_names) {
    if (name != ".claude") ask.push_back(fmt::format("Edit(/{})", name));
  }
  return {{{"permissions", "deny"}, deny}, {{"permissions", "ask"}, ask}};
}

// Its patterns see a path from the workspace, and `*` crosses folders. An agent's rules come after the user's
// general ones. At the top they would replace a plain `"edit": "deny"`, and so allow more.
std::vector<Setting> rules_for_opencode(const Host& host, const Context& context, const Strings& hidden) {
  Json read = Json::object();
  for (const auto& pattern : hidden) {
    read[pattern] = "deny";
    if (!pattern.starts_with('*')) read["*/" + pattern] = "deny";
    if (std::ranges::count(usual_secret_files, pattern) == 0) read["*" + pattern + "/*"] = "deny";
  }
  Json edit = read;
  for (const auto name : protected_names) edit[std::string(name)] = edit[join_path(name, "*")] = "deny";
  const auto files = settings_of(host, context);
  std::vector<Setting> settings;
  for (const char* agent : {"build", "plan", "general", "explore"}) {
    const auto add = [&](const char* tool, const Json& rules) {
      const Strings path{"agent", agent, "permission", tool};
      if (!setting_at(files, path).is_string() &&
          !setting_at(files, {"agent", agent, "permission"}).is_string())
        settings.push_back({path, rules});
    };
    add("read", read);
    if (is_one_of(agent, {"build", "general"})) add("edit", edit);
  }
  return settings;
}

}  // namespace

Result<std::vector<Setting>> file_tool_rules(const Host& host, const Context& context,
                                             const std::string& program) {
  auto hidden = load_hide_patterns(context.workspace);
  if (!hidden) return fail(hidden.error());
  hidden->insert(hidden->begin(), usual_secret_files.begin(), usual_secret_files.end());
  if (host.name == "claude") return rules_for_claude(context, *hidden, program);
  return host.name == "opencode" ? rules_for_opencode(host, context, *hidden) : std::vector<Setting>();
}

}  // namespace opkit::install
