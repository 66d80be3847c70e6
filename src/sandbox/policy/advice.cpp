#include "sandbox/policy/advice.hpp"

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "sandbox/policy/guarded.hpp"
#include "sandbox/policy/resolved_grants.hpp"
#include "sandbox/policy/tool_places.hpp"

namespace opkit {

bool is_built_in(const Op& op) { return op.origin.starts_with('<') && contains(op.origin, " pack>:"); }

std::string typed_path(const Context& context, std::string_view path) {
  if (path == context.home) return "~/";
  if (!is_within(path, context.workspace)) return spell_path(context, path);
  std::string typed = relative_to(path, context.start);
  return typed.starts_with('~') ? "./" + typed : typed;
}

bool is_users_credential(const Context& context, std::string_view path) {
  const auto is_named = [&](std::string_view name) { return is_within(path, join_path(context.home, name)); };
  const auto is_tools = [&](const FoundPlace& found) {
    return found.holds_credential() && is_within(path, real_path(found.path).value_or(found.path));
  };
  HomeIndex home(context.home);
  return std::ranges::any_of(home_credentials, is_named) ||
         std::ranges::any_of(find_tool_places(context, home), is_tools);
}

void Adviser::remember(GrantKind kind, const Strings& values) const {
  if (given == nullptr) return;
  for (const auto& value : values) given->push_back({kind, value});
}

std::string Adviser::place() const {
  return is_built_in(op)
             ? fmt::format("an op of your own, since {0} is built in (see `opkit describe {0}`)", op.name)
             : fmt::format("[op.{}]", op.name);
}

std::string Adviser::with_flags(std::string_view verb, const std::string& flags) const {
  if (!is_for_shell()) return fmt::format("{} {}", verb, flags);
  if (flags.starts_with("--secret")) return "only a declared op can have it";
  if (flags == "--network") return "ask the user to allow each host by name: opkit allow --host HOST";
  return "ask the user to run: opkit allow " + flags;
}

// The suggested line includes the op's present grants, so that the user can paste it over the old one.
std::string Adviser::grant(std::string_view flag, std::string_view key, Strings held,
                           const Strings& added) const {
  if (ad_hoc) {
    Strings words;
    for (const auto& value : added) words.insert(words.end(), {std::string(flag), value});
    return with_flags("allow it with", shell_words(words));
  }
  for (const auto& value : added) {
    if (std::ranges::count(held, value) == 0) held.push_back(value);
  }
  for (auto& value : held) value = dump_json(value);
  const bool needs_effect = key == "write" && op.grants.effect == Effect::read;
  return fmt::format("allow it with {}`{} = [{}]` in {}", needs_effect ? "`effect = \"write\"` and " : "",
                     key, join(held, ", "), place());
}

std::string Adviser::spell(const Context& context, std::string_view path) const {
  // The user types the line, and not in the agent's folder.
  if (is_for_shell() && is_within(path, context.workspace)) return std::string(path);
  return ad_hoc ? typed_path(context, path) : spell_path(context, path);
}

std::string Adviser::read(const std::string& path) const { return read_all({path}); }

std::string Adviser::read_all(const Strings& paths) const {
  remember(GrantKind::read, paths);
  return grant("--read", "read", op.grants.read, paths);
}

std::string Adviser::write(const Strings& paths) const {
  const bool holds_workspace = op.grants.effect != Effect::read && op.grants.write.empty();
  return grant("--write", "write", holds_workspace ? Strings{"."} : op.grants.write, paths);
}

std::string Adviser::socket(const std::string& path) const {
  remember(GrantKind::socket, {path});
  return grant("--socket", "sockets", op.grants.sockets, {path});
}

std::string Adviser::network(const Strings& hosts) const {
  remember(GrantKind::host, hosts);
  if (!hosts.empty())
    return grant(is_for_shell() ? "--host" : "--allow-host", "network", op.grants.hosts, hosts);
  return ad_hoc ? with_flags("allow it with", "--network")
                : fmt::format("allow it with `network = true` in {}", place());
}

std::string Adviser::limit(std::string_view name) const {
  if (is_for_shell()) return "only a declared op can have more";
  return ad_hoc ? fmt::format("raise it with --max-{}", name)
                : fmt::format("raise it with `limits.{}` in {}", name, place());
}

std::string Adviser::timeout() const {
  return ad_hoc ? "allow more time with --timeout"
                : fmt::format("allow more time with `timeout` in {}", place());
}

}  // namespace opkit
