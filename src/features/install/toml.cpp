#include <algorithm>
#include <vector>

#include "core/base/json.hpp"
#include "core/manifest/document.hpp"
#include "features/install/config_text.hpp"

namespace opkit::install {
namespace {

constexpr std::size_t toml_line_width = 100;

Result<Json> parse_toml(std::string_view text) {
  try {
    return toml_reader::parse_document(text).to_json();
  } catch (const toml_reader::Mistake& mistake) {
    return fail(Outcome::invalid, fmt::format("line {}: {}", mistake.line, mistake.message));
  }
}

/// A table's header, or a key with its value.
struct Statement {
  Strings path;  ///< From the root.
  bool is_header = false;
  std::size_t start = 0;
  std::size_t value = 0;
  std::size_t end = 0;  ///< Before any comment.
};

Statement statement_at(std::string_view text, std::size_t start) {
  Statement statement{.is_header = text[start] == '[', .start = start};
  int depth = 0;
  for (auto at = start; at < text.size() && (text[at] != '\n' || depth > 0); ++at) {
    switch (text[at]) {
      case '#': at = std::min(text.find('\n', at), text.size()) - 1; continue;
      case ' ':
      case '\t':
      case '\r':
      case '\n': continue;
      case '"':
      case '\'': at = toml_reader::end_of_string(text, at); break;
      case '[':
      case '{': ++depth; break;
      case ']':
      case '}': --depth; break;
      case '=':
        if (statement.value == 0) statement.value = text.find_first_not_of(" \t", at + 1);
        break;
      default: break;
    }
    statement.end = at + 1;
  }
  return statement;
}

// The parser reads the key, since it may be dotted, quoted and escaped.
void add_keys(std::string_view text, Statement& statement) {
  const auto end = statement.is_header ? statement.end : statement.value;
  const std::string alone(text.substr(statement.start, end - statement.start));
  const Json tree = parse_toml(statement.is_header ? alone : alone + "0").value_or(Json());
  for (const Json* node = &tree; node->is_object() && !node->empty(); node = &node->front())
    statement.path.push_back(node->begin().key());
}

std::vector<Statement> statements_of(std::string_view text) {
  std::vector<Statement> statements;
  Strings table;
  for (auto at = mark_size(text); (at = text.find_first_not_of(" \t\r\n", at)) != std::string_view::npos;) {
    if (text[at] == '#') {
      at = text.find('\n', at);
      continue;
    }
    auto& statement = statements.emplace_back(statement_at(text, at));
    if (!statement.is_header) statement.path = table;
    add_keys(text, statement);
    if (statement.is_header) table = statement.path;
    at = statement.end;
  }
  return statements;
}

bool begins_with(KeyPath path, KeyPath start) {
  return path.size() >= start.size() && std::ranges::equal(path.first(start.size()), start);
}

std::string toml_key(KeyPath path) {
  constexpr std::string_view bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  Strings parts;
  for (const auto& key : path)
    parts.push_back(!key.empty() && key.find_first_not_of(bare) == std::string::npos ? key : dump_json(key));
  return join(parts, ".");
}

std::string inline_toml(const Json& value) {
  if (!value.is_structured() || value.empty()) return dump_json(value);
  Strings parts;
  for (const auto& item : value.items())
    parts.push_back((value.is_object() ? toml_key({&item.key(), 1}) + " = " : "") +
                    inline_toml(item.value()));
  return value.is_object() ? "{ " + join(parts, ", ") + " }" : "[" + join(parts, ", ") + "]";
}

std::string wrapped_toml(const Json& value, const std::string& line_end) {
  std::string text = inline_toml(value);
  if (!value.is_array() || text.size() <= toml_line_width) return text;
  Strings lines;
  for (const auto& item : value) {
    const std::string word = " " + inline_toml(item) + ",";
    if (lines.empty() || lines.back().size() + word.size() > toml_line_width) lines.emplace_back(" ");
    lines.back() += word;
  }
  return "[" + line_end + join(lines, line_end) + line_end + "]";
}

std::size_t after_line(std::string_view text, std::size_t at) {
  return std::min(text.find('\n', at), text.size() - 1) + 1;
}

// Rewrites the value of the statement that holds `path`, if one does. Without `value`, `path` goes.
bool rewrite_holder(std::string& text, const std::vector<Statement>& statements, KeyPath path,
                    const Json* value) {
  const auto holder = std::ranges::find_if(statements, [&](const Statement& statement) {
    return !statement.is_header && begins_with(path, statement.path) &&
           (value != nullptr || statement.path.size() < path.size());
  });
  if (holder == statements.end()) return false;
  const auto size = holder->end - holder->value;
  Json held = member(parse_toml("held = " + text.substr(holder->value, size)).value_or(Json()), "held");
  const auto rest = path.subspan(holder->path.size());
  if (value != nullptr) {
    set_at(held, rest, *value);
  } else {
    erase_at(held, rest);
  }
  text.replace(holder->value, size, wrapped_toml(held, std::string(line_end_of(text))));
  return true;
}

std::string set_in_toml(std::string text, KeyPath path, const Json& value) {
  const auto statements = statements_of(text);
  if (rewrite_holder(text, statements, path, &value)) return text;
  const std::string line_end(line_end_of(text));
  const bool has_text = text.size() > mark_size(text);
  if (has_text && !text.ends_with('\n')) text += line_end;
  const auto assignment = [&](KeyPath key, const Json& assigned) {
    return toml_key(key) + " = " + wrapped_toml(assigned, line_end) + line_end;
  };
  const auto header = [&](KeyPath table) {
    return fmt::format("{}[{}]{}", has_text ? line_end : "", toml_key(table), line_end);
  };
  if (value.is_object()) {
    text += header(path);
    for (const auto& item : value.items()) text += assignment({&item.key(), 1}, item.value());
    return text;
  }
  // A new key goes below its last sibling, or else below its table's header, which may be new.
  std::size_t table_depth = 0;
  std::size_t place = path.size() == 1 ? mark_size(text) : std::string::npos;
  KeyPath key = path;
  for (const auto& statement : statements) {
    if (statement.is_header) table_depth = statement.path.size();
    if (table_depth >= path.size() || !begins_with(statement.path, path.first(path.size() - 1))) continue;
    place = after_line(text, statement.end);
    key = path.subspan(table_depth);
  }
  if (place == std::string::npos)
    return text + header(path.first(path.size() - 1)) + assignment(path.last(1), value);
  text.insert(place, assignment(key, value));
  return text;
}

// Comments stay, also those within the table: they may be about what follows it.
std::string erase_in_toml(std::string text, KeyPath path) {
  const auto statements = statements_of(text);
  if (rewrite_holder(text, statements, path, nullptr)) return text;
  for (auto index = statements.size(); index-- > 0;) {
    const auto& statement = statements[index];
    if (!begins_with(statement.path, path)) continue;
    auto from = line_start(text, statement.start);
    if (statement.is_header && from > mark_size(text)) {
      const auto above = line_start(text, from - 1);
      if (text.find_first_not_of("\r\n", above) >= from) from = above;
    }
    text.erase(from, after_line(text, statement.end) - from);
  }
  return text;
}

}  // namespace

const Syntax& toml_syntax() {
  static constexpr Syntax syntax{parse_toml, set_in_toml, erase_in_toml};
  return syntax;
}

}  // namespace opkit::install
