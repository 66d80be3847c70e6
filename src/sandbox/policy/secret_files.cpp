#include "sandbox/policy/secret_files.hpp"

#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "core/base/paths.hpp"

namespace opkit {
namespace {

constexpr auto template_words = std::to_array<std::string_view>(
    {"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "schema"});
constexpr auto copy_endings =
    std::to_array<std::string_view>({"~", "#", ".swp", ".swo", ".bak", ".backup", ".orig", ".old", ".save",
                                     ".tmp", ".rej", ".local", " copy"});

// The name that an editor's or a person's copy was made from, less any leading dots.
std::string_view original_name(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of(".#"), name.size()));
  name = name.substr(0, name.find(".~"));  // `cp --backup=numbered`
  for (;;) {
    const auto* ending = std::ranges::find_if(copy_endings, [&](auto text) { return name.ends_with(text); });
    if (ending == copy_endings.end()) return name;
    name.remove_suffix(ending->size());
  }
}

// Whether `name` is `stem`, or goes on from it as `env.production` does.
bool continues(std::string_view name, std::string_view stem) {
  return name.starts_with(stem) &&
         (name.size() == stem.size() || contains(".-_ ", name.substr(stem.size(), 1)));
}

}  // namespace

bool is_template_name(std::string_view name) {
  const auto is_word = [](std::string_view word) { return std::ranges::count(template_words, word) > 0; };
  return is_word(name.substr(name.find_last_of(".-_") + 1)) || is_word(name.substr(0, name.find('.')));
}

bool is_secret_name(std::string_view name) {
  const bool dotted = name.starts_with('.') || name.starts_with("#.");
  if (!dotted && !contains(name, ".env") && !contains(name, ".ENV")) return false;
  const std::string lower = lower_case(name);
  const std::string_view original = original_name(lower);
  const auto stems = {"env", "envrc", "dev.vars", "netrc", "pgpass", "git-credentials"};
  const bool known =
      dotted && std::ranges::any_of(stems, [&](auto stem) { return continues(original, stem); });
  return (known || original.ends_with(".env")) && !is_template_name(original);
}

bool is_settings_name(std::string_view name) {
  if (!name.starts_with('.') && !name.starts_with("#.")) return false;
  const std::string_view original = original_name(name);
  return original == "npmrc" || original == "yarnrc" || original == "yarnrc.yml" || original == "pypirc";
}

// A value such as ${NPM_TOKEN} only names a variable.
bool holds_credential(std::string_view settings) {
  static const RE2 credential(
      R"((?i)(?:token|_auth|authident|password)["']?[ \t]*[=: ][ \t]*["']?[^\s"'$=:]|://[^/\s:@]*:[^/\s@$]+@)",
      RE2::Latin1);
  return RE2::PartialMatch({settings.data(), settings.size()}, credential);
}

// A pattern matches the end of a path, so that it also holds in a worktree inside the workspace.
bool SecretFiles::lists(std::string_view path) const {
  if (patterns.empty() || path == root || !is_within(path, root)) return false;
  const std::string inside = '/' + relative_to(path, root);
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    for (auto at = inside.find('/'); at != std::string::npos; at = inside.find('/', at + 1)) {
      const bool anchored = pattern.starts_with('/');
      if (fnmatch(pattern.c_str(), &inside[anchored ? 0 : at + 1], FNM_PATHNAME) == 0) return true;
      if (anchored) break;
    }
    return false;
  });
}

bool SecretFiles::may_be_secret(std::string_view path) const {
  return is_secret_name(name_of(path)) || is_settings_name(name_of(path)) || lists(path);
}

bool SecretFiles::covers(std::string_view path) const {
  if (may_be_secret(path)) return true;
  for (; !patterns.empty() && is_within(path, root) && path != root; path = parent_of(path)) {
    if (lists(path)) return true;
  }
  return false;
}

}  // namespace opkit
