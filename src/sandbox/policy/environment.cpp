#include "sandbox/policy/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/base/files.hpp"
#include "sandbox/policy/tool_places.hpp"

namespace opkit {
namespace {

constexpr auto inherited_variables = std::to_array<std::string_view>(
    {"LANG", "LC_ALL", "LC_CTYPE", "LC_COLLATE", "TZ", "USER", "LOGNAME", "GIT_AUTHOR_NAME",
     "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"});

constexpr auto proxy_variables = std::to_array<std::string_view>(
    {"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"});

constexpr auto fixed_variables = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"LANG", "C.UTF-8"},
    {"TERM", "dumb"},
    {"NO_COLOR", "1"},
    {"PAGER", "cat"},
    {"GIT_PAGER", "cat"},
    {"EDITOR", "false"},
    {"GIT_EDITOR", "false"},
    {"GIT_SEQUENCE_EDITOR", "false"},
    {"GIT_TERMINAL_PROMPT", "0"},
    {"GIT_OPTIONAL_LOCKS", "0"},
    {"PYTHONUNBUFFERED", "1"},  // Else a timeout would lose what the script had printed.
    {"npm_config_update_notifier", "false"},
});

}  // namespace

Strings search_path(const Context& context) {
  const std::string variable = context.variable("PATH");
  Strings entries;
  for (const auto entry : split(variable, ':')) {
    if (!entry.starts_with('/')) continue;
    if (auto normal = normal_path(entry); std::ranges::count(entries, normal) == 0)
      entries.push_back(std::move(normal));
  }
  return entries.empty() ? Strings{"/usr/local/bin", "/usr/bin", "/bin"} : entries;
}

Variables build_environment(const Context& context, const Grants& grants) {
  Variables variables(fixed_variables.begin(), fixed_variables.end());
  const auto inherit = [&](std::string_view name) {
    if (const auto found = context.environment.find(name); found != context.environment.end())
      variables[found->first] = found->second;
  };
  variables["PATH"] = join(search_path(context), ":");
  std::ranges::for_each(inherited_variables, inherit);
  variables.merge(tool_variables(context));
  if (!grants.sandbox) {
    for (const char* name : {"HOME", "TMPDIR"}) inherit(name);
  }
  if (grants.network || !grants.sandbox) {
    for (const auto name : proxy_variables) {
      if (!contains(context.variable(name), "@")) inherit(name);  // A URL with "@" may hold a password.
    }
  } else if (grants.hosts.empty()) {
    variables["CARGO_NET_OFFLINE"] = "true";  // Uses what is downloaded, and does not retry for a minute.
  }
  std::ranges::for_each(grants.pass_env, inherit);
  return variables;
}

Strings inheritable_variables() {
  Strings names(inherited_variables.begin(), inherited_variables.end());
  names.insert(names.end(), proxy_variables.begin(), proxy_variables.end());
  for (auto& name : tool_variable_names()) names.push_back(std::move(name));
  return names;
}

std::optional<std::string> find_program(const std::string& name, const std::string& cwd,
                                        std::string_view path_variable) {
  if (contains(name, "/")) {
    std::string path = join_path(cwd, name.starts_with("./") ? name.substr(2) : name);
    return exists(path) ? std::optional(path) : std::nullopt;
  }
  std::optional<std::string> not_executable;
  for (const auto entry : split(path_variable, ':')) {
    std::string path = join_path(join_path(cwd, entry), name);
    const auto status = status_of(path);
    if (!status || !S_ISREG(status->st_mode)) continue;
    if (access(path.c_str(), X_OK) == 0) return path;
    if (!not_executable) not_executable = std::move(path);
  }
  return not_executable;
}

std::string installed_name(const Context& context, const Op& op, const std::string& name,
                           const std::string& cwd) {
  if (op.also_named.empty()) return name;
  const auto fixed = op.env.find("PATH");
  const std::string path = fixed != op.env.end() ? fixed->second : join(search_path(context), ":");
  const auto installed = [&](const std::string& one) { return find_program(one, cwd, path).has_value(); };
  if (installed(name)) return name;
  const auto other = std::ranges::find_if(op.also_named, installed);
  return other != op.also_named.end() ? *other : name;
}

Result<Isolation> isolation_for(const Context& context, const Grants& grants) {
  if (!grants.sandbox) return Isolation{SandboxLevel::none, SandboxLevel::none, Network::host};
  Isolation isolation;
  if (!grants.hosts.empty()) isolation.network = Network::proxy;
  if (grants.network) isolation.network = Network::host;
  const std::string level = context.variable("OPKIT_SANDBOX");
  if (level == "full") {
    isolation.least = SandboxLevel::full;
  } else if (level == "basic") {
    isolation.most = SandboxLevel::basic;
  } else if (!level.empty()) {
    return fail(Outcome::bad_config, "OPKIT_SANDBOX is " + in_quotes(level),
                "set it to full or basic, or unset it");
  }
  if (const std::string abi = context.variable("OPKIT_LANDLOCK_ABI"); !abi.empty()) {
    isolation.landlock_abi = parse_number<int>(abi);
    if (!isolation.landlock_abi)
      return fail(Outcome::bad_config, "OPKIT_LANDLOCK_ABI is " + in_quotes(abi),
                  "set it to a number, or unset it");
  }
  return isolation;
}

Ceilings ceilings_for(const Limits& limits) {
  constexpr std::uint64_t default_processes = 4096;
  const std::uint64_t memory = physical_memory();
  return {limits.memory.value_or(memory / 10 * 9), limits.processes.value_or(default_processes),
          limits.temp.value_or(memory / 2)};
}

}  // namespace opkit
