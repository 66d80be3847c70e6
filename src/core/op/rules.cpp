#include "core/op/rules.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/op/allowed_words.hpp"
#include "core/op/arguments.hpp"
#include "core/op/expand.hpp"
#include "core/op/hosts.hpp"
#include "core/op/names.hpp"
#include "core/op/output_schema.hpp"

namespace opkit {
namespace {

std::optional<Flaw> find_variable_name_flaw(const char* key, std::string_view name) {
  const bool well_formed =
      !name.empty() && (name.front() < '0' || name.front() > '9') &&
      lower_case(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
  if (well_formed) return std::nullopt;
  // What follows an equals sign may be a secret.
  const auto equals = name.find('=');
  const auto shown =
      equals == std::string_view::npos ? std::string(name) : fmt::format("{}=...", name.substr(0, equals));
  return Flaw{key, in_quotes(shown) + " is not a variable name",
              "give the name alone: letters, digits and '_', not starting with a digit"};
}

std::optional<Flaw> find_granted_paths_flaw(const char* key, const Strings& paths) {
  for (const auto& path : paths) {
    if (path.empty() || has_nul(path) || (path.starts_with('~') && path != "~" && !path.starts_with("~/"))) {
      return Flaw{key, in_quotes(path) + " is not a path",
                  "give one that is absolute, relative to the workspace, or starts with ~/"};
    }
  }
  return std::nullopt;
}

std::optional<Flaw> find_network_flaw(const Grants& grants) {
  if (grants.network && !grants.hosts.empty()) {
    return Flaw{"network", "both the whole network and a list of hosts are granted", "keep one of them"};
  }
  if (std::ranges::count(grants.publish, 0) != 0)
    return Flaw{"publish", "0 is not a port", "give a number from 1 to 65535"};
  for (const auto& host : grants.hosts) {
    if (parse_host_rule(host)) continue;
    return Flaw{
        "network", in_quotes(host) + " is not a host",
        "write it as example.org, *.example.org, 127.0.0.1:8080 or [::1]:8080, with no scheme or path"};
  }
  return std::nullopt;
}

std::optional<Flaw> find_passed_names_flaw(const Grants& grants) {
  for (const auto& name : grants.secrets) {
    if (auto flaw = find_variable_name_flaw("secrets", name)) return flaw;
  }
  const std::set<std::string_view> secrets(grants.secrets.begin(), grants.secrets.end());
  for (const auto& name : grants.pass_env) {
    if (auto flaw = find_variable_name_flaw("pass_env", name)) return flaw;
    if (secrets.contains(name)) {
      return Flaw{"pass_env", in_quotes(name) + " is also a secret", "keep it under secrets alone"};
    }
    if (looks_like_credential(name)) {
      return Flaw{"pass_env", in_quotes(name) + " looks like a credential, and would not be masked in output",
                  "name it under secrets (--secret on the command line)"};
    }
  }
  return std::nullopt;
}

std::optional<Flaw> find_heading_flaw(const Op& op) {
  std::string identifier = op.name;
  std::ranges::replace(identifier, '-', '_');
  if (!is_identifier(identifier) || op.name.size() > max_op_name) {
    return Flaw{"", in_quotes(op.name) + " is not an op name",
                fmt::format("use a lower-case letter, then letters, digits, '_' and '-', at most {} in all",
                            max_op_name)};
  }
  if (trim(op.description).empty()) {
    return Flaw{"description", "the op needs a description", R"(say what it does: description = "...")"};
  }
  if (op.handler && !op.run.empty())
    return Flaw{"run", "the op has both run and a handler", "keep one of them"};
  if (!op.handler && op.run.empty()) {
    return Flaw{"run", "the op needs a program to run",
                R"(give it as a list: run = ["program", "argument"])"};
  }
  return std::nullopt;
}

std::optional<Flaw> find_other_name_flaw(const Op& op) {
  for (const auto& name : op.also_named) {
    if (op.run.empty() || name.empty() || has_nul(name) || name.find_first_of("/{ ") != std::string::npos) {
      return Flaw{"also_named", in_quotes(name) + " is not another name of the program in run",
                  R"(give names to look for on PATH, as in also_named = ["gmake"])"};
    }
    Op renamed = op;
    renamed.run.front().front() = name;
    if (auto flaw = find_code_flaw(renamed)) return flaw;
  }
  return std::nullopt;
}

// Only run and stdin are templates; elsewhere the braces would silently stay as they are.
std::optional<Flaw> find_idle_placeholder(const Op& op) {
  std::vector<std::pair<const char*, std::string_view>> settings{{"cwd", op.cwd}};
  for (const auto& [name, value] : op.env) settings.emplace_back("env", value);
  for (const auto& path : op.grants.write) settings.emplace_back("write", path);
  for (const auto& path : op.grants.read) settings.emplace_back("read", path);
  for (const auto& [key, text] : settings) {
    for (const auto& piece : placeholders_in(text, op.arguments)) {
      if (piece.path.empty()) continue;
      return Flaw{key, fmt::format("{} is fixed, so {{{}}} would not be filled in", key, piece.text),
                  "pass the argument through run or stdin"};
    }
  }
  return std::nullopt;
}

std::optional<Flaw> find_cwd_flaw(const Op& op) {
  int depth = 0;
  for (const auto part : split(op.cwd, '/')) {
    if (part != ".") depth += part == ".." ? -1 : 1;
    if (depth < 0) break;
  }
  if (depth >= 0 && !has_nul(op.cwd)) return std::nullopt;
  return Flaw{"cwd", in_quotes(op.cwd) + " is not a folder in the workspace",
              "give one below the manifest's folder"};
}

std::optional<Flaw> find_budget_flaw(const Op& op) {
  if (op.timeout && *op.timeout <= Duration::zero()) {
    return Flaw{"timeout", "the timeout must be above zero", R"(write it as "30s")"};
  }
  if (op.max_output < min_max_output || op.max_output > max_max_output) {
    return Flaw{"max_output", fmt::format("{} is out of range", op.max_output),
                fmt::format("give {} bytes to {}", min_max_output, format_size(max_max_output))};
  }
  if (op.limits.memory == 0U || op.limits.processes == 0U || op.limits.temp == 0U) {
    return Flaw{"limits", "a limit must be above zero", "leave it out for the default"};
  }
  return std::nullopt;
}

std::optional<Flaw> find_exit_flaw(const Op& op) {
  constexpr int highest_code = 255;
  constexpr auto mappable =
      std::to_array<std::string_view>({"ok", "empty", "not_found", "invalid", "denied", "failed"});
  for (const auto& [code, outcome] : op.exit) {
    if (code < 0 || code > highest_code) {
      return Flaw{fmt::format("exit.{}", code), fmt::format("{} is not an exit code", code), "give 0 to 255"};
    }
    if (std::ranges::count(mappable, traits(outcome).name) == 0) {
      return Flaw{fmt::format("exit.{}", code),
                  fmt::format("an exit code cannot mean '{}'", traits(outcome).name),
                  "use one of: " + join(Strings(mappable.begin(), mappable.end()), " ")};
    }
  }
  return std::nullopt;
}

std::optional<Flaw> find_example_flaw(const Op& op, const Example& example, std::size_t number) {
  for (const char* stream : {"stdout", "stderr"}) {
    for (const auto& pattern : member(member(example.expect, stream), "matches")) {
      const auto problem = pattern.is_string() ? pattern_problem(pattern.get<std::string>()) : "not a string";
      if (problem.empty()) continue;
      return Flaw{"example", fmt::format("example {}: {}.matches is wrong: {}", number, stream, problem),
                  "patterns use RE2 syntax"};
    }
  }
  if (text_member(example.expect, "outcome") == traits(Outcome::invalid).name) return std::nullopt;
  const auto any_path = [](const std::string& path) -> Result<std::string> { return "./" + path; };
  const auto argv = validate(op, example.args, any_path).and_then([&](const Arguments& arguments) {
    return expand_stdin(op, arguments).and_then([&](const auto& /*input*/) {
      return expand_argv(op, arguments);
    });
  });
  if (argv) return std::nullopt;
  return Flaw{"example", fmt::format("example {}: {}", number, argv.error().message), argv.error().hint};
}

}  // namespace

std::optional<Flaw> find_flaw(const Grants& grants) {
  if (grants.effect == Effect::read && !grants.write.empty()) {
    return Flaw{"write", "paths to write are given, but the effect is read",
                R"(set effect = "write" or "destructive", or remove the paths)"};
  }
  if (auto flaw = find_granted_paths_flaw("write", grants.write)) return flaw;
  if (auto flaw = find_granted_paths_flaw("read", grants.read)) return flaw;
  if (auto flaw = find_granted_paths_flaw("sockets", grants.sockets)) return flaw;
  if (auto flaw = find_network_flaw(grants)) return flaw;
  return find_passed_names_flaw(grants);
}

std::optional<Flaw> find_sharing_flaw(const Op& op) {
  for (const auto& [excludes, why] : {std::pair(!op.grants.secrets.empty(), "an op with secrets"),
                                      {op.check, "a gate"},
                                      {op.limits.temp.has_value(), "an op with a `temp` limit"},
                                      {!op.grants.sandbox, "an unconfined op"}}) {
    if (op.grants.shared && excludes)
      return Flaw{"shared", fmt::format("{} never runs in the shared sandbox", why), "remove `shared`"};
  }
  return std::nullopt;
}

std::optional<Flaw> find_env_flaw(const Op& op) {
  for (const auto& [name, value] : op.env) {
    if (auto flaw = find_variable_name_flaw("env", name)) return flaw;
    if (has_nul(value)) return Flaw{"env." + name, "it holds a NUL byte", "remove it"};
  }
  for (const auto* names : {&op.grants.pass_env, &op.grants.secrets}) {
    for (const auto& name : *names) {
      if (!op.env.contains(name)) continue;
      return Flaw{"env." + name, in_quotes(name) + " is both fixed and passed in", "keep one of them"};
    }
  }
  return std::nullopt;
}

std::optional<Flaw> find_flaw(const Op& op) {
  for (const auto rule :
       {find_heading_flaw, find_arguments_flaw, find_templates_flaw, find_code_flaw, find_other_name_flaw,
        find_idle_placeholder, find_cwd_flaw, find_budget_flaw, find_exit_flaw, find_env_flaw,
        find_sharing_flaw, find_words_flaw, find_output_schema_flaw}) {
    if (auto flaw = rule(op)) return flaw;
  }
  return find_flaw(op.grants);
}

std::optional<Flaw> find_condition_flaw(const Op& op) {
  for (const auto& [key, pattern] :
       {std::pair{"must_print", &op.must_print}, std::pair{"must_not_print", &op.must_not_print}}) {
    if (const auto problem = pattern->empty() ? "" : pattern_problem(*pattern); !problem.empty())
      return Flaw{key, fmt::format("{} is wrong: {}", key, problem), "patterns use RE2 syntax"};
  }
  return std::nullopt;
}

std::optional<Flaw> find_deep_flaw(const Op& op) {
  if (auto flaw = find_condition_flaw(op)) return flaw;
  if (auto flaw = find_word_pattern_flaw(op)) return flaw;
  if (auto flaw = find_patterns_flaw(op.arguments)) return flaw;
  for (std::size_t i = 0; i < op.examples.size(); ++i) {
    if (auto flaw = find_example_flaw(op, op.examples[i], i + 1)) return flaw;
  }
  return std::nullopt;
}

}  // namespace opkit
