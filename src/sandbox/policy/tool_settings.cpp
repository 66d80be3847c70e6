#include "sandbox/policy/tool_settings.hpp"

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/manifest/document.hpp"

namespace opkit {
namespace {

constexpr auto no_position = std::string_view::npos;

// No tool can parse this, so none goes on as if it had no settings.
constexpr std::string_view unchecked_settings = "<opkit could not check this file for credentials\n";

std::string_view stripped(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

bool is_credential_key(std::string_view key) {
  const std::string name = lower_case(key);
  const auto holds = [&](std::string_view word) { return contains(name, word); };
  const auto ends_in = [&](std::string_view word) { return name.ends_with(word); };
  const auto anywhere = {"token", "passw", "passphrase", "secret", "credential", "authident", "headers"};
  const auto last = {"auth", "authorization", "key", "key-id", "key_id", "pass", "pwd"};
  return !contains(name, "/") && (std::ranges::any_of(anywhere, holds) || std::ranges::any_of(last, ends_in));
}

// A value such as ${NPM_TOKEN} only names a variable.
bool gives_nothing_away(std::string_view value) {
  value = stripped(value, " \t\r\n\"',");
  const bool is_reference = value.starts_with("${") && value.find_first_of("}-") == value.size() - 1;
  return is_reference || is_one_of(value, {"true", "false"});
}

// Registries also take a token as a part of the path, or in the query.
std::string url_part_without_token(std::string_view part, std::string_view before) {
  constexpr std::size_t shortest_token = 20;
  const bool is_random = part.size() >= shortest_token && !contains(part, ".") &&
                         std::ranges::count_if(part, is_digit) >= 2 && std::ranges::any_of(part, is_letter) &&
                         std::ranges::any_of(split(part, '-'), [](auto run) { return run.size() >= 12; });
  const bool is_announced = before.ends_with("/t/") || before.ends_with('=');
  return (is_random || is_announced) && !part.empty() && !gives_nothing_away(part) ? "hidden"
                                                                                   : std::string(part);
}

// Takes what follows the scheme.
std::string url_without_credentials(std::string_view url) {
  // People leave a slash in a password unescaped, but an npm scope also starts with "@".
  auto at = url.substr(0, url.find("/@")).rfind('@');
  if (at != no_position && gives_nothing_away(url.substr(0, at).substr(url.substr(0, at).find(':') + 1)))
    return std::string(url);
  if (at != no_position) url.remove_prefix(at + 1);
  std::string kept(url.substr(0, url.find('/')));
  for (url.remove_prefix(kept.size()); !url.empty();) {
    kept += url.front();
    const auto part = url.substr(1, url.find_first_of("/?&=", 1) - 1);
    kept += url_part_without_token(part, kept);
    url.remove_prefix(part.size() + 1);
  }
  return kept;
}

std::string with_plain_urls(std::string_view text) {
  std::string kept;
  for (auto scheme = text.find("://"); scheme != no_position; scheme = text.find("://")) {
    kept += text.substr(0, scheme + 3);
    text.remove_prefix(scheme + 3);
    const auto url = text.substr(0, std::min(text.find_first_of(" \t\r\n\"'<>|"), text.find("://")));
    kept += kept.ends_with("file://") ? std::string(url) : url_without_credentials(url);
    text.remove_prefix(url.size());
  }
  return kept += text;
}

struct KeyAndValue {
  std::string_view key;
  std::string_view value;
};

// `a = b`, `a: b` and `a b`. npm writes `//host/:a=b`.
KeyAndValue split_setting(std::string_view line) {
  line = stripped(line, " \t\r#;-{,");
  const auto end = std::min(line.find_first_of("= \t"), line.size());
  const auto key = stripped(line.substr(0, end), "\"':");
  return {key.substr(key.rfind(':') + 1), stripped(stripped(line.substr(end), " \t=:"), "\"'")};
}

// Any word may be a key, as in `jvmargs=-Xmx1g -Dpassword=x` or `{token: x}`.
bool sets_credential(std::string_view line) {
  for (bool is_first = true; !line.empty(); is_first = false) {
    const auto [key, value] = split_setting(line);
    line = stripped(line, " \t\r#;-{,");
    const auto word = line.substr(0, line.find_first_of("= \t"));
    line.remove_prefix(word.size());
    const bool is_key = is_first || word.ends_with(':') || trim(line).starts_with('=');
    if (is_key && is_credential_key(key) && !gives_nothing_away(value)) return true;
    line = stripped(line, "= \t");
  }
  return false;
}

bool may_be_password(std::string_view line, SettingsFormat format) {
  if (format != SettingsFormat::gradle && format != SettingsFormat::bundler) return false;
  const auto key = split_setting(line).key;
  const auto starts = [&](std::string_view start) { return key.starts_with(start); };
  const auto gradles = {"org.gradle.", "kotlin.", "android.", "systemProp.http", "systemProp.javax.net."};
  const auto bundlers = {"BUNDLE_BUILD__", "BUNDLE_MIRROR__", "BUNDLE_LOCAL__", "BUNDLE_GEM__"};
  if (format == SettingsFormat::bundler) return contains(key, "__") && std::ranges::none_of(bundlers, starts);
  return !trim(line).empty() && (starts("org.gradle.project.") || std::ranges::none_of(gradles, starts));
}

// A value goes on in the lines that are indented further, or after a backslash.
std::string lines_without_credentials(std::string_view text, SettingsFormat format) {
  std::string kept(text.substr(0, mark_size(text)));
  text.remove_prefix(kept.size());
  auto dropped_indent = no_position;
  bool is_continued = false;
  while (!text.empty()) {
    const auto whole = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    const auto line = take_until(text, '\n');
    const auto indent = line.find_first_not_of(" \t\r");
    const bool goes_on = is_continued || (dropped_indent != no_position && indent > dropped_indent);
    const bool drops = goes_on || sets_credential(line) || may_be_password(line, format);
    const bool is_comment = trim(line).starts_with('#') || trim(line).starts_with(';');
    if (!goes_on) dropped_indent = drops && !is_comment ? indent : no_position;
    is_continued = drops && trim(line).ends_with('\\');
    if (!drops) kept += with_plain_urls(whole);
  }
  return kept;
}

// A span ends at the first `last` after its `closing`.
std::string without_spans(std::string_view text, std::string_view opening, std::string_view closing,
                          std::string_view last, bool (*drops)(std::string_view)) {
  std::string kept;
  for (auto start = text.find(opening); start != no_position; start = text.find(opening)) {
    const auto end = std::min(text.find(last, text.find(closing, start + opening.size())), text.size()) + 1;
    const auto span = text.substr(start, end - start);
    kept.append(text.substr(0, start)).append(drops(span) ? "" : span);
    text.remove_prefix(start + span.size());
  }
  return kept += text;
}

std::string without_xml_comments(std::string_view text) {
  return without_spans(text, "<!--", "-->", ">", [](std::string_view) { return true; });
}

std::string xml_without_credentials(std::string_view whole) {
  const std::string uncommented = without_xml_comments(whole);
  std::string kept;
  std::string_view text = uncommented;
  for (auto end = text.find('>'); end != no_position; end = text.find('>')) {
    const auto tag = text.substr(0, end).substr(text.substr(0, end).rfind('<') + 1);
    kept += text.substr(0, end + 1);
    text.remove_prefix(end + 1);
    const auto name = tag.substr(0, tag.find_first_of(" \t\r\n"));
    if (tag.ends_with('/') || !is_credential_key(name)) continue;
    const auto content = text.substr(0, text.find(fmt::format("</{}", name)));
    if (!gives_nothing_away(content)) text.remove_prefix(content.size());
  }
  return with_plain_urls(kept += text);
}

// Writes a document again, with every table inline.
class TomlCleaner {
 public:
  explicit TomlCleaner(SettingsFormat format) : is_mise_(format == SettingsFormat::mise) {}

  std::string entries(const toml_reader::Node& table, std::string_view separator) {
    Strings kept;
    for (const auto& entry : table.children) {
      const bool drops = is_credential(entry, table.key);
      has_changed = has_changed || drops;
      if (!drops) kept.push_back(fmt::format("{} = {}", dump_json(entry.key), value(entry)));
    }
    return join(kept, separator);
  }

  bool has_changed = false;

 private:
  using Kind = toml_reader::Node::Kind;

  // In some tables the keys are names that the user chose.
  [[nodiscard]] bool is_credential(const toml_reader::Node& entry, std::string_view table) const {
    if (is_one_of(table, {"tools", "registries", "source", "alias", "scopes"})) return false;
    if (is_mise_ && is_one_of(entry.key, {"env", "vars", "install_env"})) return true;
    const bool is_harmless =
        entry.scalar.is_boolean() ||
        (entry.scalar.is_string() && gives_nothing_away(entry.scalar.get<std::string>()));
    return is_credential_key(entry.key) && !is_harmless;
  }

  std::string value(const toml_reader::Node& node) {
    if (node.kind == Kind::table) return '{' + entries(node, ", ") + '}';
    if (node.kind == Kind::list) {
      Strings items;
      for (const auto& item : node.children) items.push_back(value(item));
      return '[' + join(items, ", ") + ']';
    }
    if (!node.scalar.is_string()) return dump_json(node.scalar);
    const auto text = node.scalar.get<std::string>();
    const std::string plain = with_plain_urls(text);
    has_changed = has_changed || plain != text;
    return dump_json(plain);
  }

  bool is_mise_;
};

std::string toml_without_credentials(std::string_view text, SettingsFormat format) {
  const bool looks_clean = lines_without_credentials(text, format) == text;
  try {
    TomlCleaner cleaner(format);
    const std::string written = cleaner.entries(toml_reader::parse_document(text), "\n") + '\n';
    return cleaner.has_changed || !looks_clean ? written : std::string(text);
  } catch (const toml_reader::Mistake&) {
    const bool has_variables =
        format == SettingsFormat::mise && (contains(text, "env") || contains(text, "vars"));
    return std::string(looks_clean && !has_variables ? text : unchecked_settings);
  }
}

}  // namespace

std::string without_credentials(std::string_view text, SettingsFormat format) {
  if (format == SettingsFormat::pem) {
    return without_spans(text, "-----BEGIN ", "-----END ", "\n",
                         [](std::string_view block) { return contains(block, "PRIVATE KEY"); });
  }
  if (text.find('\0') != no_position) return std::string(unchecked_settings);
  if (format == SettingsFormat::xml) return xml_without_credentials(text);
  if (format == SettingsFormat::toml || format == SettingsFormat::mise)
    return toml_without_credentials(text, format);
  return lines_without_credentials(text, format);
}

std::map<std::string, std::string, std::less<>> paths_in_settings(std::string_view text,
                                                                  SettingsFormat format) {
  std::map<std::string, std::string, std::less<>> paths;
  const auto note = [&](std::string_view key, std::string_view value) {
    for (const std::string_view home : {"~/", "${HOME}/", "${user.home}/"}) {
      if (value.starts_with(home)) paths[std::string(key)] = fmt::format("~/{}", value.substr(home.size()));
    }
    if (value.starts_with('/')) paths[std::string(key)] = value;
  };
  if (format == SettingsFormat::xml) {
    const std::string uncommented = without_xml_comments(text);
    for (auto element : split(uncommented, '<')) {
      const auto name = take_until(element, '>');
      note(name, trim(element));
    }
    return paths;
  }
  for (const auto line : split(text.substr(mark_size(text)), '\n')) {
    const auto [key, value] = split_setting(line);
    if (!trim(line).starts_with('#') && !trim(line).starts_with(';')) note(key, value);
  }
  return paths;
}

}  // namespace opkit
