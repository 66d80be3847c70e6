#include "sandbox/policy/callers_environment.hpp"

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/scanning.hpp"
#include "core/op/definition.hpp"
#include "sandbox/policy/credential_shapes.hpp"
#include "sandbox/policy/secret_names.hpp"

namespace opkit {
namespace {

using Reason = Withheld::Reason;

// They describe the caller's own process and terminal. git's numbered settings are passed as a group.
bool is_passed_over(std::string_view name) {
  return is_one_of(name, {"HOME", "PWD", "_", "TERM", "COLORTERM", "NO_COLOR", "GIT_CONFIG_COUNT"}) ||
         name.starts_with("GIT_CONFIG_KEY_") || name.starts_with("GIT_CONFIG_VALUE_");
}

bool is_only_a_default(std::string_view name) {
  return is_one_of(name, {"GIT_OPTIONAL_LOCKS", "PYTHONUNBUFFERED", "npm_config_update_notifier",
                          "CARGO_NET_OFFLINE", "CARGO_NET_RETRY", "XDG_CACHE_HOME"}) ||
         name.ends_with("_RETRIES") || name.ends_with("_retries");
}

bool is_interactive(std::string_view name) {
  return is_one_of(name, {"PAGER", "MANPAGER", "EDITOR", "VISUAL", "HGEDITOR", "GIT_TERMINAL_PROMPT"}) ||
         name.ends_with("_PAGER") || name.ends_with("_EDITOR") || name.ends_with("_ASKPASS");
}

bool is_shell_state(std::string_view name) {
  return name.starts_with("DIRENV_") ||
         is_one_of(name, {"__MISE_DIFF", "__MISE_SESSION", "__shadowenv_data"});
}

bool is_proxy_setting(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower.ends_with("http_proxy") || lower.ends_with("https_proxy") ||
         is_one_of(lower, {"all_proxy", "ftp_proxy", "no_proxy", "npm_config_proxy", "npm_config_noproxy",
                           "pip_proxy"});
}

// Without one of these, programs use a place in the sandbox's own home or temporary folder, which serves as
// well. Any other path is passed as it is: a program that fails to find it is safer than one that goes on
// with its default.
std::optional<Access> access_needed_for(std::string_view name) {
  if (is_one_of(name, {"TMPDIR", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "GOCACHE", "GOTMPDIR", "CCACHE_DIR",
                       "npm_config_cache", "NPM_CONFIG_CACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR",
                       "PYTHONPYCACHEPREFIX", "GNUPGHOME"}))
    return Access::write;
  if (is_one_of(name, {"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "GIT_CONFIG_GLOBAL",
                       "OPKIT_STATE_DIR", "BASH_ENV"}))
    return Access::read;
  return std::nullopt;
}

// At the basic level the sandbox's home has another path, and these must follow it.
bool is_usual_place(const Context& context, std::string_view name, const std::string& value) {
  for (const auto& [variable, folder] : {std::pair{"XDG_CONFIG_HOME", ".config"},
                                         {"XDG_CACHE_HOME", ".cache"},
                                         {"XDG_DATA_HOME", ".local/share"},
                                         {"XDG_STATE_HOME", ".local/state"}}) {
    if (name == variable)
      return normal_path(value) == normal_path(join_path(context.variable("HOME"), folder));
  }
  return false;
}

// The file that the value would name, if it were the address of a socket.
std::string socket_path_in(const Context& context, std::string_view name, std::string_view value) {
  if (name == "DISPLAY" && value.starts_with(':'))
    return fmt::format("/tmp/.X11-unix/X{}", value.substr(1, value.find('.') - 1));
  if (name == "WAYLAND_DISPLAY") return join_path(context.variable("XDG_RUNTIME_DIR"), value);
  for (const std::string_view scheme : {"unix:path=", "unix://", "unix:"}) {
    if (value.starts_with(scheme)) value.remove_prefix(scheme.size());
  }
  return value.starts_with('/') && !contains(value, ":/") ? std::string(take_until(value, ',')) : "";
}

class Heir {
 public:
  Heir(const Inheritance& inheritance, Strings secret_names, Assignments assignments, Variables& variables)
      : from_(inheritance),
        context_(inheritance.context),
        secret_names_(std::move(secret_names)),
        assignments_(std::move(assignments)),
        variables_(variables) {}

  std::vector<Withheld> inherit() && {
    find_known_secrets();
    for (const auto& [name, value] : context_.environment) {
      if (!is_passed_over(name) && !asks_for_variable(from_.op.grants, name)) offer(name, value);
    }
    // Node warns where both are set.
    if (variables_.contains("FORCE_COLOR") || variables_.contains("CLICOLOR_FORCE")) {
      if (!context_.environment.contains("NO_COLOR")) variables_.erase("NO_COLOR");
    }
    inherit_git_settings();
    std::ranges::sort(withheld_, {}, [](const Withheld& one) { return std::tie(one.reason, one.name); });
    return std::move(withheld_);
  }

 private:
  void offer(const std::string& name, const std::string& value) {
    const auto built = variables_.find(name);
    if (built != variables_.end() && built->second == value) {
      // A toolchain's setting, such as its proxy, may hold a password too.
      if (name == "PATH" || !holds_secret(name, value)) return;
      variables_.erase(built);
    } else if (built != variables_.end() && !is_only_a_default(name) && !is_interactive(name)) {
      return;
    }
    if (auto withheld = judge(name, value); !withheld) {
      variables_[name] = value;
    } else if (!is_one_of(name, {"TMPDIR", "XDG_CACHE_HOME"})) {  // Those get the sandbox's own values.
      withheld_.push_back(std::move(*withheld));
    }
  }

  [[nodiscard]] bool has_secret_name(const std::string& name, const std::string& value) const {
    return std::ranges::count(secret_names_, name) > 0 ||
           (has_credential_name(name, value) && !is_plain_value(value, from_.cwd));
  }

  // So that a copy under another name is found. A short one, such as "postgres", is also a word.
  void find_known_secrets() {
    constexpr std::size_t shortest_known = 12;
    for (const auto& [name, value] : context_.environment) {
      if (value.size() >= shortest_known && has_secret_name(name, value)) known_secrets_.emplace_back(value);
    }
  }

  [[nodiscard]] bool holds_secret(const std::string& name, const std::string& value) const {
    return std::ranges::any_of(known_secrets_, [&](auto secret) { return contains(value, secret); }) ||
           (has_credential_value(name, value, from_.cwd) && !is_plain_value(value, from_.cwd));
  }

  [[nodiscard]] std::optional<Withheld> judge(const std::string& name, const std::string& value) const {
    const Grants& grants = from_.op.grants;
    if (is_shell_state(name)) return Withheld{name, Reason::shell_state};
    if (is_interactive(name)) return Withheld{name, Reason::interactive};
    if (is_proxy_setting(name) && grants.sandbox && !grants.network) return Withheld{name, Reason::proxy};
    if (has_secret_name(name, value) || holds_secret(name, value) ||
        (is_proxy_setting(name) && contains(value, "@")))
      return Withheld{name, Reason::credential};
    if (const auto assigned = assignments_.find(name);
        assigned != assignments_.end() && !is_plain_value(value, from_.cwd)) {
      const auto& [file, may_be_source] = assigned->second;
      return Withheld{name, may_be_source ? Reason::hidden_file : Reason::overridden, file};
    }
    return grants.sandbox ? judge_place(name, value) : std::nullopt;
  }

  [[nodiscard]] std::optional<Withheld> judge_place(const std::string& name, const std::string& value) const {
    if (const auto needed = access_needed_for(name)) {
      if (is_usual_place(context_, name, value) || (value.empty() && name == "TMPDIR"))
        return Withheld{name, Reason::unseen};
      const bool is_read = *needed == Access::read;
      auto place = is_read ? unseen_place(from_.policy, value) : unwritable_place(value);
      if (!place) return std::nullopt;
      return Withheld{name, is_read ? Reason::unseen : Reason::unwritable, std::move(*place)};
    }
    if (value.starts_with("unix:abstract=") && !from_.op.grants.network)
      return Withheld{name, Reason::socket};
    const std::string path = socket_path_in(context_, name, value);
    const auto status = path.starts_with('/') ? status_of(path) : std::nullopt;
    if (!status || !S_ISSOCK(status->st_mode) ||
        from_.policy.access_to(real_path(path).value_or(path)) == Access::connect)
      return std::nullopt;
    return Withheld{name, Reason::socket, path};
  }

  // One that does not exist outside may be in the sandbox's own temporary folder.
  [[nodiscard]] std::optional<std::string> unwritable_place(const std::string& path) const {
    auto real = path.starts_with('/') ? real_path(path) : std::nullopt;
    return real && from_.policy.access_to(*real) != Access::write ? real : std::nullopt;
  }

  // git refuses a list with a gap, so the settings that may pass are numbered anew, after opkit's own.
  void inherit_git_settings() {
    if (asks_for_variable(from_.op.grants, "GIT_CONFIG_COUNT")) return;
    const auto own = variables_.find("GIT_CONFIG_COUNT");
    int count = own != variables_.end() ? parse_number<int>(own->second).value_or(0) : 0;
    const int given = parse_number<int>(context_.variable("GIT_CONFIG_COUNT")).value_or(0);
    for (int number = 0; number < given; ++number) {
      const std::string key = context_.variable(fmt::format("GIT_CONFIG_KEY_{}", number));
      if (key.empty()) break;
      const std::string name = fmt::format("GIT_CONFIG_VALUE_{}", number);
      const std::string value = context_.variable(name);
      if (!asks_for_variable(from_.op.grants, name) &&
          (holds_secret(name, fmt::format("{}={}", key, value)) || has_secret_name(name, value) ||
           (assignments_.contains(name) && !is_plain_value(value, from_.cwd)))) {
        withheld_.push_back({name, Reason::credential});
        continue;
      }
      variables_[fmt::format("GIT_CONFIG_KEY_{}", count)] = key;
      variables_[fmt::format("GIT_CONFIG_VALUE_{}", count)] = value;
      variables_["GIT_CONFIG_COUNT"] = std::to_string(++count);
    }
  }

  const Inheritance& from_;
  const Context& context_;
  Strings secret_names_;
  Assignments assignments_;
  Variables& variables_;
  std::vector<std::string_view> known_secrets_;
  std::vector<Withheld> withheld_;
};

}  // namespace

std::string callers_search_path(const Context& context) {
  const std::string variable = context.variable("PATH") + ':';
  if (variable.size() == 1) return join(search_path(context), ":");
  Strings entries;
  for (std::string_view rest = variable; !rest.empty();) {
    const auto entry = take_until(rest, ':');
    // The folder before a ".." may not be in the view.
    const bool goes_up = entry.starts_with('/') && contains(entry, "/..");
    entries.push_back(goes_up ? normal_path(entry) : std::string(entry.empty() ? "." : entry));
  }
  return join(entries, ":");
}

Result<std::vector<Withheld>> inherit_environment(const Inheritance& inheritance, Variables& variables) {
  auto names = declared_secret_names(inheritance.context);
  if (!names) return fail(names.error());
  names->insert(names->end(), inheritance.secret_names.begin(), inheritance.secret_names.end());
  auto assignments = assignments_in_hidden_files(inheritance.context, inheritance.policy);
  if (!assignments) return fail(assignments.error());
  return Heir(inheritance, std::move(*names), std::move(*assignments), variables).inherit();
}

std::optional<std::string> unseen_place(const Policy& policy, std::string_view path) {
  auto real = path.starts_with('/') ? real_path(std::string(path)) : std::nullopt;
  if (!real || policy.access_to(*real) != Access::hidden) return std::nullopt;
  const bool shows_a_part = std::ranges::any_of(policy.paths, [&](const auto& rule) {
    return rule.second != Access::hidden && is_within(rule.first, *real);
  });
  return shows_a_part ? std::nullopt : real;
}

}  // namespace opkit
