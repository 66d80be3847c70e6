// The only file that includes toml++, which is slow to compile.
#include <utf8.h>

#include <cmath>

#include "core/base/scanning.hpp"
#include "core/manifest/document.hpp"

// NOLINTBEGIN(cppcoreguidelines-macro-usage)
#define TOML_ENABLE_FORMATTERS 0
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

std::size_t line_at(std::string_view text, std::size_t offset) {
  return static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), '\n')) + 1;
}

bool is_ascii_byte(char byte) { return static_cast<unsigned char>(byte) <= 0x7FU; }

// Takes a string of any kind with its quotes, and gives an equal basic string in ASCII.
std::string as_ascii_string(std::string_view quoted) {
  const bool literal = quoted.starts_with('\'');
  const std::size_t quotes = quoted.starts_with(std::string(3, quoted.front())) ? 3 : 1;
  const bool closed = quoted.size() >= 2 * quotes && quoted.ends_with(quoted.substr(0, quotes));
  const auto content = quoted.substr(quotes, quoted.size() - (closed ? 2 : 1) * quotes);
  std::string ascii(quotes, '"');
  bool escaped = false;
  for (const char32_t c : utf8::utf8to32(content)) {
    if (c > 0x7FU && escaped) {
      ascii += '?';  // Still an unknown escape sequence.
    } else if (c > 0x7FU || (literal && (c == '"' || c == '\\'))) {
      ascii += fmt::format("\\U{:08X}", static_cast<std::uint32_t>(c));
    } else {
      ascii += static_cast<char>(c);
    }
    escaped = !literal && !escaped && c == '\\';
  }
  return ascii.append(closed ? quotes : 0, '"');
}

// toml++ 3.3 has undefined behaviour where it asks whether a letter such as U+00E9 is white space, so it
// gets an equal document in ASCII.
std::string as_ascii_document(std::string_view text) {
  if (const auto* bad = utf8::find_invalid(text.begin(), text.end()); bad != text.end())
    throw Mistake(line_at(text, bad - text.begin()), "this is not valid utf-8", "save the file as UTF-8");
  std::string ascii;
  bool in_comment = false;
  for (std::size_t at = mark_size(text); at < text.size(); ++at) {
    const char c = text[at];
    in_comment = c == '#' || (in_comment && c != '\n');
    if (!in_comment && (c == '"' || c == '\'')) {
      const auto quoted = text.substr(at, end_of_string(text, at) + 1 - at);
      ascii += std::ranges::all_of(quoted, is_ascii_byte) ? std::string(quoted) : as_ascii_string(quoted);
      at += quoted.size() - 1;
    } else if (is_ascii_byte(c)) {
      ascii += c;
    } else if (!in_comment) {
      throw Mistake(line_at(text, at), "a character beyond ASCII stands outside quotes",
                    "put the key or the text in straight quotes, and use plain spaces");
    }
  }
  return ascii;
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
    const auto line = line_at(text, at);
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
  if (contains(problem, "nested value depth")) return "nest lists and tables less deeply";
  return "fix the TOML here: strings need quotes, lists need commas, and a { } table stays on one line";
}

}  // namespace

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

Node parse_document(std::string_view text) {
  if (text.size() > max_bytes) {
    throw Mistake(1, "the file is larger than " + format_size(max_bytes),
                  "move long scripts to their own files");
  }
  std::string clean = with_unix_lines(text);
  if (!std::ranges::all_of(clean, is_ascii_byte)) clean = as_ascii_document(clean);
  check_key_limits(clean);
  try {
    return converted(toml::parse(clean), "", 1);
  } catch (const toml::parse_error& error) {
    throw Mistake(std::max<std::size_t>(error.source().begin.line, 1), printable(error.description()),
                  syntax_hint(error.description()));
  }
}

}  // namespace opkit::toml_reader
