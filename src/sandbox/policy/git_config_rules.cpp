#include "sandbox/policy/git_config_rules.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "core/base/scanning.hpp"

namespace opkit {
namespace {

bool has_remote(const GitKeys& keys, std::string_view name) {
  return keys.contains(fmt::format("remote.{}.url", name));
}

// "name::address" runs the program git-remote-name.
bool is_plain_url(const std::string& url) {
  return !url.starts_with('-') && !contains(url.substr(0, url.find_first_of("/[")), "::");
}

// These choose among git's own behaviours. None names a program, a file or a remote.
bool is_preference(std::string_view key) {
  return key.starts_with("advice.") || key.starts_with("color.") ||
         is_one_of(key, {"user.name", "user.email", "core.autocrlf", "core.eol", "core.safecrlf",
                         "core.quotepath", "diff.algorithm", "diff.renames", "init.defaultbranch",
                         "merge.conflictstyle", "merge.ff", "pull.ff", "pull.rebase", "push.autosetupremote",
                         "rebase.autosquash", "rebase.autostash", "rerere.enabled"});
}

bool is_harmless_key(std::string_view key, const Strings& values, const GitKeys& before,
                     const GitKeys& after) {
  if (is_preference(key)) return true;
  if (is_one_of(key, {"core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates",
                      "core.symlinks", "core.ignorecase", "core.precomposeunicode", "extensions.objectformat",
                      "extensions.refstorage"}))
    return !before.contains(key) || key == "core.repositoryformatversion";
  const auto first_dot = key.find('.');
  const auto last_dot = key.rfind('.');
  if (first_dot == last_dot) return false;
  const auto section = key.substr(0, first_dot);
  const auto name = key.substr(first_dot + 1, last_dot - first_dot - 1);
  const auto field = key.substr(last_dot + 1);
  if (section == "branch") {
    const auto names_a_remote = [&](const std::string& value) {
      return value == "." || has_remote(after, value);
    };
    return field == "remote" ? std::ranges::all_of(values, names_a_remote)
                             : is_one_of(field, {"merge", "rebase", "description"});
  }
  // git takes a remote's name before a URL of the same spelling.
  if (section != "remote" || name.find_first_of(":/") != std::string_view::npos || name.starts_with('.'))
    return false;
  if (field == "url") return !before.contains(key) && std::ranges::all_of(values, is_plain_url);
  return field == "fetch" && !before.contains(key) &&
         std::ranges::all_of(values, [&](const std::string& refspec) {
           return contains(refspec, fmt::format(":refs/remotes/{}/", name)) ||
                  contains(refspec, ":refs/tags/");
         });
}

std::string redact_line(std::string_view line, std::size_t number) {
  static const RE2 secret_key(
      R"((?im)(?:^|\])\s*(?:extraheader|[\w-]*(?:password|token|secret|pass))\s*=|password=|[?&][\w-]*token=)",
      RE2::Latin1);
  // A user's name alone is no secret over ssh, but over HTTP it may be the token. A proxy needs no scheme.
  static const RE2 user_info(R"((?i)(https?://)[^/\s"]*@|(://|proxy\s*=\s*"?)[^/\s":@]*:[^/\s"]*@)",
                             RE2::Latin1);
  std::string shown(line);
  const bool is_secret = RE2::PartialMatch(shown, secret_key);
  if (is_secret) shown = trim(line).starts_with('[') ? line.substr(0, line.find(']') + 1) : "";
  if (RE2::GlobalReplace(&shown, user_info, R"(\1\2)") == 0 && !is_secret) return shown;
  return fmt::format("{} # opkit hides a credential here ({})",
                     shown.substr(0, shown.find_last_not_of('\r') + 1), number);
}

// A backslash at the end of a line continues its value on the next, unless it is escaped or in a comment.
std::size_t end_of_line(std::string_view text) {
  bool is_quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\n' || (!is_quoted && (c == '#' || c == ';'))) return text.find('\n', at);
    if (c == '\\') at += text.substr(at + 1).starts_with("\r\n") ? 2 : 1;
    if (c == '"') is_quoted = !is_quoted;
  }
  return std::string_view::npos;
}

template <class Change>
std::string change_lines(std::string_view text, Change change) {
  std::string changed;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, end_of_line(text));
    changed.append(change(line)).append(text.substr(line.size(), 1));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return changed;
}

// Numbered among the redacted lines alone, so that other edits of the file do not change them.
template <class Note>
std::string redact_lines(std::string_view config, Note note) {
  std::size_t count = 0;
  return change_lines(config, [&](std::string_view line) {
    const std::string lower = lower_case(line);
    const auto signs = {"header", "pass", "token", "secret", "proxy"};
    if (!(contains(line, "://") && contains(line, "@")) &&
        std::ranges::none_of(signs, [&](const char* sign) { return contains(lower, sign); }))
      return std::string(line);
    std::string shown = redact_line(line, count + 1);
    if (shown == line) return shown;
    ++count;
    note(shown, line);
    return shown;
  });
}

}  // namespace

GitKeys parse_git_keys(std::string_view listing) {
  GitKeys keys;
  for (auto entry : split(listing, '\0')) {
    const bool has_value = contains(entry, "\n");
    const std::string key(take_until(entry, '\n'));
    keys[key].emplace_back(has_value ? entry : "true");
  }
  return keys;
}

bool is_harmless_change(const GitKeys& before, const GitKeys& after) {
  const auto is_kept_or_harmless = [&](const auto& entry) {
    const auto earlier = before.find(entry.first);
    return (earlier != before.end() && earlier->second == entry.second) ||
           is_harmless_key(entry.first, entry.second, before, after);
  };
  return std::ranges::all_of(after, is_kept_or_harmless) &&
         std::ranges::all_of(before, [&](const auto& entry) {
           return after.contains(entry.first) || is_harmless_key(entry.first, {}, before, after);
         });
}

std::string redact_git_config(std::string_view config) {
  return redact_lines(config, [](const std::string&, std::string_view) {});
}

std::optional<std::string> restore_git_config(std::string_view edited, std::string_view original) {
  std::map<std::string, std::string_view, std::less<>> originals;
  redact_lines(original, [&](const std::string& shown, std::string_view line) { originals[shown] = line; });
  std::string restored = change_lines(edited, [&](std::string_view line) {
    const auto found = originals.find(line);
    return found != originals.end() ? originals.extract(found).mapped() : line;
  });
  return originals.empty() ? std::optional(std::move(restored)) : std::nullopt;
}

}  // namespace opkit
