#include "features/audit/help_text.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "core/op/names.hpp"
#include "core/output/clean.hpp"

namespace opkit::audit {
namespace {

constexpr std::size_t most_names = 16;
constexpr std::size_t most_subcommands = 500;

// One name before its description, or a row of nothing but names.
Strings names_in_row(const std::string& line) {
  static const RE2 described(
      R"(^\s+([a-z][\w:.-]*\w(?: [a-z][\w-]+)?)(?:, [\w-]+)*\*?:?(?: (?:[\[<]|[A-Z]{2}).*?)?(?: - |\s\s|\t|$))");
  static const RE2 only_names(
      R"(\s*[a-z][\w-]*(?:(?:, [a-z][\w-]*){2,},?|(?:, [a-z][\w-]*)+,|(?:\s\s+[a-z][\w-]*){2,})\s*)");
  static const RE2 word(R"(([\w-]+))");
  Strings names;
  std::string name;
  if (RE2::FullMatch(line, only_names)) {
    for (re2::StringPiece rest(line); RE2::FindAndConsume(&rest, word, &name);) names.push_back(name);
  } else if (RE2::PartialMatch(line, described, &name)) {
    names.push_back(name);
  }
  return names;
}

}  // namespace

Strings SecretFlag::given(const std::string& secret) const {
  const std::string value = (after_user ? "user:" : "") + secret;
  return joined ? Strings{name + '=' + value} : Strings{name, value};
}

std::vector<SecretFlag> secret_flags_in(std::string_view help) {
  // A value is <x>, [x], a word in capitals, a type's name, or any word that ends its column.
  static const RE2 with_value(
      R"((?m)(?:^|[\s,\[|])(--?[a-z][\w-]+)(?:\[?(=)| )(<[^>\n]+>|\[[A-Z_]+\]|[A-Z][A-Z_:-]+\b|string\b|[a-z_]+(?:  |\]|$)))");
  static const RE2 secret_name(
      R"(-(?:token|secret|password|passwd|passphrase|pass|bearer|apikey|(?:api|access|secret|auth)[-_]key)$)");
  static const RE2 not_the_secret(
      R"((?i)file|path|dir|name|var|env|command|cmd|url|bool|int\b|num|count|\b(?:n|fd|id)\b)");
  static const RE2 secret_value("(?i)passw(?:or)?d|passphrase");
  static const RE2 indirect("(?i)file|path|dir|env|command|cmd|fd|stdin|prompt");
  std::vector<SecretFlag> flags;
  re2::StringPiece rest(help.data(), help.size());
  for (std::string flag, joint, value; RE2::FindAndConsume(&rest, with_value, &flag, &joint, &value);) {
    const bool by_name = RE2::PartialMatch(flag, secret_name) && !RE2::PartialMatch(value, not_the_secret);
    const bool by_value = value.starts_with('<') && RE2::PartialMatch(value, secret_value) &&
                          !RE2::PartialMatch(flag + value, indirect);
    // A paging token, or a count of a model's tokens, is no secret.
    static const RE2 harmless(
        "(?:page|next|starting|continuation|stop|eos|bos|pad|max|no|ask)-(?:token|pass)");
    if ((!by_name && !by_value) || RE2::PartialMatch(flag, harmless)) continue;
    if (flags.size() < most_names && std::ranges::count(flags, flag, &SecretFlag::name) == 0)
      flags.push_back({flag, !joint.empty(), contains(value, ":")});
  }
  return flags;
}

Strings secret_variables_in(std::string_view help) {
  // After a flag or its `=`, a word in capitals is a placeholder.
  static const RE2 word(R"((-[\w-]+[ =]<?)?\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b)");
  Strings names;
  re2::StringPiece rest(help.data(), help.size());
  for (std::string flag, name; RE2::FindAndConsume(&rest, word, &flag, &name);) {
    if (!flag.empty() || !looks_like_credential(name) || name.ends_with("TOKENS")) continue;
    if (names.size() < most_names && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

Strings subcommands_in(std::string_view help) {
  static const RE2 opening(R"((?i)^ ?(?:\w.*)?commands\b.*:\s*$|^ ?(?:\w+ ){0,2}(?:sub)?commands\s*$)");
  static const RE2 closing(
      R"((?i)^ ?\w.*:\s*$|^(?:\w+ )?(?:options|flags|examples|topics|environment)\b|commands \()");
  static const RE2 choices(R"(^\s+\{([\w-]+(?:,[\w-]+)+)\}(?:\s|$))");
  Strings names;
  const auto add = [&](std::string_view name) {
    if (names.size() < most_subcommands && std::ranges::count(names, name) == 0) names.emplace_back(name);
  };
  bool listing = false;
  std::size_t depth = std::string::npos;  // A line that is indented further goes on with a description.
  for (const auto raw : split(help, '\n')) {
    const std::string line = clean_line(raw).text;
    if (std::string all; RE2::PartialMatch(line, choices, &all)) {
      std::ranges::for_each(split(all, ','), add);
    } else if (const bool opens = RE2::PartialMatch(line, opening);
               opens || RE2::PartialMatch(line, closing)) {
      listing = opens;
      depth = std::string::npos;
    } else if (const auto indent = line.find_first_not_of(" \t"); listing && indent <= depth) {
      const Strings row = names_in_row(line);
      if (!row.empty()) depth = indent;
      std::ranges::for_each(row, add);
    }
  }
  return names;
}

bool has_example(std::string_view help, std::string_view program) {
  const std::string name = RE2::QuoteMeta(std::string(program));
  const RE2 example(fmt::format(
      R"((?im)^\s*(?:\w+ )?examples?(?: usage)?(?::\s*|\s*\n\s*)\S|^\s*\$ \S|(?:e\.g\.|example)[,:]?\s+\W?{} )",
      name));
  return RE2::PartialMatch(std::string(help), example);
}

}  // namespace opkit::audit
