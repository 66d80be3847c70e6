#include <algorithm>
#include <vector>

#include "core/base/json.hpp"
#include "features/install/config_text.hpp"

namespace opkit::install {
namespace {

constexpr std::string_view json_space = " \t\r\n";
constexpr auto nowhere = std::string_view::npos;

std::size_t after_json_string(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\') ++at;
  }
  return std::min(at + 1, text.size());
}

// Spaces take the place of comments and the byte order mark, so that positions stay the same.
std::string without_comments(std::string_view text) {
  std::string code(text);
  const auto blank = [&](std::size_t from, std::size_t to) {
    for (auto at = from; at < to; ++at) code[at] = code[at] == '\n' ? '\n' : ' ';
    return to;
  };
  for (auto at = blank(0, mark_size(text)); at < text.size();) {
    if (text[at] == '"') {
      at = after_json_string(text, at);
    } else if (text.substr(at).starts_with("//")) {
      at = blank(at, std::min(text.find('\n', at), text.size()));
    } else if (text.substr(at).starts_with("/*")) {
      const auto end = text.find("*/", at + 2);
      if (end == nowhere) break;  // Left for the parser to report.
      at = blank(at, end + 2);
    } else {
      ++at;
    }
  }
  return code;
}

std::string without_trailing_commas(std::string code) {
  char previous = ',';
  for (std::size_t at = 0; at < code.size(); at = code[at] == '"' ? after_json_string(code, at) : at + 1) {
    const char letter = code[at];
    if (json_space.find(letter) != nowhere) continue;
    if (letter == ',' && previous != '{' && previous != '[') {
      const auto next = code.find_first_not_of(json_space, at + 1);
      if (next != nowhere && (code[next] == '}' || code[next] == ']')) code[at] = ' ';
    }
    previous = letter;
  }
  return code;
}

Result<Json> parse_jsonc(std::string_view text) {
  const std::string code = without_trailing_commas(without_comments(text));
  if (code.find_first_not_of(json_space) == nowhere) return Json::object();
  auto value = parse_json(code);
  if (value && !value->is_object()) return fail(Outcome::invalid, "it does not hold a JSON object");
  return value;
}

struct MemberSpan {
  std::string key;
  std::size_t start = 0;
  std::size_t value = 0;
  std::size_t end = 0;
  std::size_t comma = nowhere;
};

struct ObjectSpan {
  std::size_t open = 0;
  std::size_t close = 0;
  std::vector<MemberSpan> members;
};

// The comma or closing bracket after the value that starts at `at`.
std::size_t delimiter_after(std::string_view code, std::size_t at) {
  for (int depth = 0; at < code.size(); at = code[at] == '"' ? after_json_string(code, at) : at + 1) {
    const bool closes = code[at] == '}' || code[at] == ']';
    if (depth == 0 && (closes || code[at] == ',')) break;
    if (code[at] == '{' || code[at] == '[') ++depth;
    if (closes) --depth;
  }
  return at;
}

ObjectSpan object_at(std::string_view code, std::size_t open) {
  ObjectSpan object{.open = open};
  auto at = code.find_first_not_of(json_space, open + 1);
  while (code[at] == '"') {
    const auto key_end = after_json_string(code, at);
    MemberSpan span{.key = parse_json(code.substr(at, key_end - at)).value_or("").get<std::string>(),
                    .start = at,
                    .value = code.find_first_not_of(json_space, code.find(':', key_end) + 1)};
    at = delimiter_after(code, span.value);
    span.end = code.find_last_not_of(json_space, at - 1) + 1;
    if (code[at] == ',') {
      span.comma = at;
      at = code.find_first_not_of(json_space, at + 1);
    }
    object.members.push_back(std::move(span));
  }
  object.close = at;
  return object;
}

/// The deepest object along a path.
struct Descent {
  ObjectSpan object;
  KeyPath rest;                 ///< From the key in `object` on.
  std::size_t index = nowhere;  ///< Of the member with that key.
};

Descent descend(std::string_view code, KeyPath path) {
  for (auto open = code.find('{');; path = path.subspan(1)) {
    Descent descent{.object = object_at(code, open), .rest = path};
    const auto& members = descent.object.members;
    for (std::size_t index = 0; index < members.size(); ++index) {
      if (members[index].key == path.front()) descent.index = index;
    }
    if (descent.index == nowhere || path.size() == 1) return descent;
    open = members[descent.index].value;
    if (code[open] != '{') return descent;
  }
}

std::string indent_at(std::string_view text, std::size_t at) {
  const auto start = line_start(text, at);
  return std::string(text.substr(start, text.find_first_not_of(" \t", start) - start));
}

/// The file's way of writing. One that has all its members on one line has no `step` and no `line_end`.
struct JsonLayout {
  std::string step;
  std::string line_end;
};

JsonLayout layout_of(std::string_view text, std::string_view code) {
  const auto open = code.find('{');
  const auto first = code.find_first_not_of(json_space, open + 1);
  if (code[first] == '"' && !contains(code.substr(open, code.rfind('}') - open), "\n")) return {};
  const bool indented = code[first] == '"' && line_start(text, first) > open;
  return {indented ? indent_at(text, first) : "  ", std::string(line_end_of(text))};
}

std::string json_text(const Json& value, const JsonLayout& layout, const std::string& indent) {
  if (!value.is_structured() || value.empty()) return dump_json(value);
  Strings parts;
  if (value.is_array()) {
    for (const auto& item : value) parts.push_back(dump_json(item));
    return "[" + join(parts, ", ") + "]";
  }
  const std::string inner = indent + layout.step;
  for (const auto& [key, item] : value.get_ref<const Json::object_t&>())
    parts.push_back(
        fmt::format("{}{}{}: {}", layout.line_end, inner, dump_json(key), json_text(item, layout, inner)));
  return fmt::format("{{{}{}{}}}", join(parts, ","), layout.line_end, indent);
}

void append_member(std::string& text, const ObjectSpan& object, const JsonLayout& layout,
                   const std::string& key, const Json& value) {
  const MemberSpan* last = object.members.empty() ? nullptr : &object.members.back();
  const std::string outer = indent_at(text, object.open);
  const bool on_own_line = last != nullptr && line_start(text, last->start) > object.open;
  const std::string indent = on_own_line ? indent_at(text, last->start) : outer + layout.step;
  std::string added =
      fmt::format("{}{}{}: {}", layout.line_end, indent, dump_json(key), json_text(value, layout, indent));
  if (last != nullptr && last->comma != nowhere) added += ",";
  // After any comment that follows the last member.
  const auto place = text.find_last_not_of(json_space, object.close - 1) + 1;
  if (line_start(text, object.close) <= place) added += layout.line_end + outer;
  text.insert(place, added);
  if (last != nullptr && last->comma == nowhere) text.insert(last->end, ",");
}

std::string set_in_jsonc(std::string text, KeyPath path, const Json& value) {
  if (!contains(without_comments(text), "{")) {
    const std::string line_end(line_end_of(text));
    if (text.size() > mark_size(text) && !text.ends_with('\n')) text += line_end;
    text += "{}" + line_end;
  }
  const std::string code = without_comments(text);
  const auto [object, rest, index] = descend(code, path);
  const auto layout = layout_of(text, code);
  Json wrapped;
  set_at(wrapped, rest.subspan(1), value);
  if (index == nowhere) {
    append_member(text, object, layout, rest.front(), wrapped);
    return text;
  }
  const auto& span = object.members[index];
  text.replace(span.value, span.end - span.value, json_text(wrapped, layout, indent_at(text, span.start)));
  return text;
}

std::string erase_in_jsonc(std::string text, KeyPath path) {
  const auto [object, rest, index] = descend(without_comments(text), path);
  if (index == nowhere) return text;
  const auto& span = object.members[index];
  if (span.comma != nowhere) text.erase(span.comma, 1);
  // The space before it goes too, unless what follows would then join the line above, perhaps a comment.
  const auto next = text.find_first_not_of(" \t", span.end);
  const bool ends_line = text[next] == '\r' || text[next] == '\n';
  const auto from = ends_line ? text.find_last_not_of(json_space, span.start - 1) + 1 : span.start;
  text.erase(from, span.end - from);
  if (span.comma == nowhere && index > 0) text.erase(object.members[index - 1].comma, 1);
  const auto after_open = text.find_first_not_of(json_space, object.open + 1);
  if (text[after_open] == '}') text.erase(object.open + 1, after_open - object.open - 1);
  return text;
}

}  // namespace

const Syntax& jsonc_syntax() {
  static constexpr Syntax syntax{parse_jsonc, set_in_jsonc, erase_in_jsonc};
  return syntax;
}

}  // namespace opkit::install
