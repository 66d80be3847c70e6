// The only file that includes toml++, which is slow to compile.
#include <cmath>

#include "manifest/document.hpp"

// NOLINTBEGIN(cppcoreguidelines-macro-usage)
#define TOML_ENABLE_FORMATTERS 0
#define TOML_FLOAT_CHARCONV 1
#define TOML_MAX_NESTED_VALUES 32
// Some malformed input breaks the parser's assertions just before it is reported properly. They must
// neither abort nor, as they do under NDEBUG, become assumptions for the optimiser.
#define TOML_ASSERT(condition) static_assert(true)
// NOLINTEND(cppcoreguidelines-macro-usage)
#pragma push_macro("NDEBUG")
#undef NDEBUG
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

namespace opkit::toml_reader {
namespace {

constexpr std::size_t max_key_parts = 16;
constexpr std::size_t max_keys = 200'000;

std::string with_unix_lines(std::string_view text) {
  std::string clean;
  clean.reserve(text.size());
  for (auto end = text.find("\r\n"); end != std::string_view::npos; end = text.find("\r\n")) {
    clean += text.substr(0, end);
    text.remove_prefix(end + 1);
  }
  return clean += text;
}

// The position of the last character of the string that opens at `start`.
std::size_t end_of_string(std::string_view text, std::size_t start) {
  const char quote = text[start];
  const std::string triple(3, quote);
  const bool multi_line = text.substr(start).starts_with(triple);
  for (auto at = start + (multi_line ? 3 : 1); at < text.size(); ++at) {
    if (quote == '"' && text[at] == '\\') {
      ++at;
    } else if (!multi_line && text[at] == quote) {
      return at;
    } else if (text[at] == quote && text.substr(at).starts_with(triple)) {
      return std::min(text.find_first_not_of(quote, at), text.size()) - 1;
    }
  }
  return text.size();
}

// The parser recurses once for each part of a dotted key and searches a list of all tables, so both are
// bounded before it starts.
void check_key_limits(std::string_view text) {
  std::size_t parts = 1;
  std::size_t keys = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    switch (text[at]) {
      case '"':
      case '\'': at = end_of_string(text, at); continue;
      case '#': at = std::min(text.find('\n', at), text.size()) - 1; continue;
      case '\n':
      case ',': parts = 1; continue;
      case '.': ++parts; break;
      case '=':
      case '[': parts = 1; break;
      default: continue;
    }
    if (++keys <= max_keys && parts <= max_key_parts) continue;
    const auto line = static_cast<std::size_t>(std::ranges::count(text.substr(0, at), '\n')) + 1;
    if (keys > max_keys) {
      throw Mistake(line, fmt::format("there are more than {} keys and lists", max_keys),
                    "split the workspace");
    }
    throw Mistake(line, fmt::format("a key has more than {} dotted parts", max_key_parts),
                  "shorten the key, or put quotes around text");
  }
}

Node converted(const toml::node& source, std::string_view key, std::size_t line);

std::vector<Node> converted_entries(const toml::table& table) {
  std::vector<std::pair<const toml::key*, const toml::node*>> written;
  written.reserve(table.size());
  for (const auto& [key, value] : table) written.emplace_back(&key, &value);
  std::ranges::sort(written, [](const auto& left, const auto& right) {
    return left.first->source().begin < right.first->source().begin;
  });
  std::vector<Node> entries;
  entries.reserve(written.size());
  for (const auto& [key, value] : written)
    entries.push_back(converted(*value, key->str(), key->source().begin.line));
  return entries;
}

Node converted(const toml::node& source, std::string_view key, std::size_t line) {
  Node node{.key = std::string(key), .line = line};
  if (const auto* table = source.as_table()) {
    node.kind = Node::Kind::table;
    node.children = converted_entries(*table);
  } else if (const auto* list = source.as_array()) {
    node.kind = Node::Kind::list;
    node.children.reserve(list->size());
    // Only messages use an item's key, and a long one would be copied for every item.
    const auto label = utf8_head(key, 100);
    for (const auto& item : *list) node.children.push_back(converted(item, label, item.source().begin.line));
  } else if (const auto* text = source.as_string()) {
    node.scalar = text->get();
  } else if (const auto* integer = source.as_integer()) {
    node.scalar = integer->get();
  } else if (const auto* boolean = source.as_boolean()) {
    node.scalar = boolean->get();
  } else if (const auto* number = source.as_floating_point()) {
    if (!std::isfinite(number->get())) node.refuse(in_quotes(key) + " is not finite", "give a finite number");
    node.scalar = number->get();
  } else {
    node.refuse(in_quotes(key) + " is a date or time", "put it in quotes to make it a string");
  }
  return node;
}

std::string syntax_hint(std::string_view problem) {
  if (contains(problem, "escape sequence")) return "put text with backslashes in single quotes: '\\d+'";
  if (contains(problem, "redefine")) return "give each op and each key once";
  if (contains(problem, "utf-8")) return "save the file as UTF-8";
  if (contains(problem, "nested value depth")) return "nest lists and tables less deeply";
  return "fix the TOML here: strings need quotes, lists need commas, and a { } table stays on one line";
}

}  // namespace

Node parse_document(std::string_view text) {
  if (text.size() > max_bytes) {
    throw Mistake(1, "the file is larger than " + format_size(max_bytes),
                  "move long scripts to their own files");
  }
  const std::string clean = with_unix_lines(text);
  check_key_limits(clean);
  try {
    return converted(toml::parse(clean), "", 1);
  } catch (const toml::parse_error& error) {
    throw Mistake(std::max<std::size_t>(error.source().begin.line, 1), printable(error.description()),
                  syntax_hint(error.description()));
  }
}

}  // namespace opkit::toml_reader
