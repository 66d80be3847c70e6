#include "features/skill/host_rules.hpp"

#include <algorithm>
#include <map>

namespace opkit::skill {
namespace {

// tests/hosts/test_skill_rules.py checks `tolerated` against the first four hosts. The others are held to
// the format.
const std::map<std::string_view, HostRules>& rules_by_root() {
  using enum Flaw;
  static const std::map<std::string_view, HostRules> table{
      {".claude/skills",
       {"Claude Code",
        {no_front_matter, no_name, no_description, odd_name, long_name, long_field, repeated_key, bare_colon,
         bare_brackets},
        {"when_to_use", "argument-hint", "arguments", "disable-model-invocation", "user-invocable",
         "disallowed-tools", "model", "effort", "context", "agent", "background", "hooks", "paths",
         "shell"}}},
      {".codex/skills", {"Codex", {no_name, odd_name, long_field, bare_colon, bare_brackets}, {}}},
      {".gemini/skills",
       {"Gemini CLI", {odd_name, long_name, long_field, repeated_key, bare_colon, bare_brackets}, {}}},
      {".opencode/skills", {"opencode", {odd_name, long_name, long_field, bare_colon}, {}}},
      {".cursor/skills", {"Cursor", {}, {"disable-model-invocation", "paths"}}},
      {".github/skills",
       {"Copilot", {}, {"argument-hint", "user-invocable", "disable-model-invocation", "context"}}}};
  return table;
}

}  // namespace

const HostRules& rules_for(std::string_view root) {
  static const HostRules format;
  const auto found = rules_by_root().find(root);
  return found == rules_by_root().end() ? format : found->second;
}

bool is_hosts_key(std::string_view key) {
  return std::ranges::any_of(rules_by_root(),
                             [&](const auto& row) { return std::ranges::count(row.second.keys, key) > 0; });
}

}  // namespace opkit::skill
