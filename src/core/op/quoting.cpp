#include "core/op/quoting.hpp"

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/op/arguments.hpp"

namespace opkit {
namespace {

constexpr std::string_view all_quotes = "'\"`";
constexpr char in_comment = '-';
constexpr char after_open_quote = '?';

struct Language {
  std::string_view quotes = all_quotes;
  bool backslashes = false;  // One escapes the next character between quotes.
  bool comments = false;     // Those of SQL.
  bool prose = false;        // Apostrophes and stray quotes open nothing.
};

// As in "don't" and "we'll".
bool is_apostrophe(std::string_view text, std::size_t at) {
  if (text[at] != '\'' || at == 0 || !is_letter(text[at - 1])) return false;
  std::size_t end = at + 1;
  while (end < text.size() && is_letter(text[end])) ++end;
  return is_one_of(text.substr(at + 1, end - at - 1), {"s", "t", "d", "m", "re", "ve", "ll"});
}

std::size_t closing_quote(std::string_view text, std::size_t open, bool backslashes) {
  for (std::size_t at = open + 1; at < text.size(); ++at) {
    if (text[at] == text[open]) return at;
    if (backslashes && text[at] == '\\') ++at;
  }
  return std::string_view::npos;
}

// For each byte of `text`: the quote that it lies between, `in_comment`, `after_open_quote` or NUL.
std::string surroundings(std::string_view text, const Language& language) {
  std::string marks(text.size(), '\0');
  std::string quotes(language.quotes);
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto mark_up_to = [&](std::size_t last, char mark) {
      const std::size_t count = std::min(last, text.size() - 1) - at + 1;
      marks.replace(at, count, count, mark);
      at += count - 1;
    };
    const auto rest = text.substr(at);
    const bool is_option = at == 0 && rest.size() > 2 && is_letter(rest[2]);
    if (language.comments && rest.starts_with("--") && !is_option) {
      mark_up_to(text.find('\n', at), in_comment);
    } else if (language.comments && rest.starts_with("/*")) {
      mark_up_to(text.find("*/", at + 2), in_comment);
    } else if (quotes.find(text[at]) != std::string::npos && !(language.prose && is_apostrophe(text, at))) {
      const std::size_t close = closing_quote(text, at, language.backslashes);
      if (close == std::string_view::npos && language.prose) {
        std::erase(quotes, text[at]);
      } else {
        mark_up_to(close, close == std::string_view::npos ? after_open_quote : text[at]);
      }
    }
  }
  return marks;
}

bool is_quote(char c) { return all_quotes.find(c) != std::string_view::npos; }

std::string replaced(std::string_view text, char wanted, std::string_view replacement) {
  std::string result;
  for (const char c : text) result += c == wanted ? replacement : std::string_view(&c, 1);
  return result;
}

// An odd number of them escapes what follows.
bool ends_in_escape(std::string_view text) {
  return (text.size() - (text.find_last_not_of('\\') + 1)) % 2 == 1;
}

std::string text_of(const Json& value) {
  if (value.is_number()) return number_text(value);
  return value.is_string() ? value.get<std::string>() : dump_json(value);
}

Result<std::string> inside_sql_quotes(std::string_view text, char quote, std::string_view program) {
  std::string escaped = replaced(text, quote, std::string(2, quote));
  if (name_of(program).starts_with("sqlite")) return escaped;
  // MySQL reads \' as a quote inside the string, where standard SQL ends the string there.
  const std::string closed = escaped + quote;
  for (auto at = closed.find(quote); at != std::string::npos; at = closed.find(quote, at + 1)) {
    if (!ends_in_escape(std::string_view(closed).substr(0, at))) continue;
    return fail(Outcome::invalid,
                "has a backslash before a quote or at its end, which SQL programs read in different ways",
                "leave that backslash out");
  }
  return escaped;
}

Result<std::string> sql_literal(const Json& value, std::string_view program) {
  if (value.is_null()) return "NULL";
  // The space keeps a minus in the template and that of a number from starting a comment.
  if (value.is_number() || value.is_boolean()) {
    const std::string text = text_of(value);
    return text.starts_with('-') ? ' ' + text : text;
  }
  if (!value.is_array()) {
    return inside_sql_quotes(text_of(value), '\'', program).map([](const std::string& text) {
      return '\'' + text + '\'';
    });
  }
  Strings items;
  for (const auto& item : value) {
    auto literal = sql_literal(item, program);
    if (!literal) return literal;
    items.push_back(std::move(*literal));
  }
  return join(items, ", ");
}

std::string as_json(const TemplatePiece& piece, const Json& value) {
  std::string text = dump_json(piece.own_quote == 0 ? value : Json(text_of(value)));
  if (piece.own_quote != 0) text = text.substr(1, text.size() - 2);
  // These occur only inside JSON's strings, where any character has another spelling.
  if (contains(piece.quotes, "'")) text = replaced(text, '\'', R"(\u0027)");
  if (contains(piece.quotes, "`")) text = replaced(text, '`', R"(\u0060)");
  return text;
}

Result<std::string> percent_encoded(std::string_view text) {
  if (text == "." || text == "..")
    return fail(Outcome::invalid, "would lead to another path of the URL, however it is encoded",
                "give another value");
  std::string encoded;
  for (const char c : text) {
    const bool unreserved = is_letter(c) || is_digit(c) || contains("-._~", {&c, 1});
    encoded += unreserved ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

Result<std::string> as_regex(std::string_view text) {
  if (contains(text, "\n"))
    return fail(Outcome::invalid, "holds a line break, where grep would start another pattern",
                "give one line");
  std::string pattern;
  for (const char c : text) {
    if (contains(R"(\.^$|?*+()[]{})", {&c, 1})) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

Result<std::string> apply_filter(const TemplatePiece& piece, const Json& value, std::string_view program) {
  switch (piece.filter) {
    case Filter::sql:
      return piece.own_quote == 0 ? sql_literal(value, program)
                                  : inside_sql_quotes(text_of(value), piece.own_quote, program);
    case Filter::json: return as_json(piece, value);
    case Filter::url: return percent_encoded(text_of(value));
    case Filter::regex: return as_regex(text_of(value));
    case Filter::none:
    case Filter::raw: break;
  }
  return text_of(value);
}

// The quote that the piece's filter has dealt with.
char escaped_quote(const TemplatePiece& piece) {
  if (piece.filter == Filter::json) return '"';
  return writes_literal(piece) ? '\'' : piece.own_quote;
}

}  // namespace

void mark_quotes(Template& pieces) {
  std::string text;  // One letter stands for each value.
  for (const auto& piece : pieces) text += piece.placeholder ? std::string_view("x") : piece.text;
  const std::string sql = surroundings(text, {.comments = true});
  const std::string json = surroundings(text, {.quotes = "\"", .backslashes = true});
  const std::string like_sql = surroundings(text, {.comments = true, .prose = true});
  const std::string like_c = surroundings(text, {.backslashes = true, .prose = true});
  std::size_t end = 0;
  for (auto& piece : pieces) {
    const std::size_t at = end;
    end += piece.placeholder ? 1 : piece.text.size();
    if (!piece.placeholder) continue;
    const char touching = at > 0 && end < text.size() && text[at - 1] == text[end] ? text[end] : '\0';
    piece.quotes = {touching, like_sql[at], like_c[at]};
    std::erase_if(piece.quotes, [](char mark) { return !is_quote(mark); });
    if (piece.filter != Filter::sql && piece.filter != Filter::json) continue;
    const std::string& marks = piece.filter == Filter::sql ? sql : json;
    piece.own_quote = marks[at];
    // In SQL the other quotes hold a name. With more between them, they are likely those of JSON or a shell.
    const bool in_other_quotes = piece.filter == Filter::sql && is_quote(marks[at]) && marks[at] != '\'';
    piece.unclear = marks.back() == after_open_quote || marks[at] == in_comment ||
                    (in_other_quotes && touching != marks[at]);
  }
}

Result<std::string> filtered(const TemplatePiece& piece, const Json& value, std::string_view program) {
  auto text = apply_filter(piece, value, program);
  if (!text || piece.filter == Filter::raw || !piece.path.back()->choices.empty()) return text;
  for (const char quote : piece.quotes) {
    if (quote == escaped_quote(piece)) continue;
    const bool closes = text->find(quote) != std::string::npos;
    if (!closes && !ends_in_escape(*text)) continue;
    const char* filter = quote == '"' ? "json" : "sql";
    return fail(
        Outcome::invalid,
        fmt::format("would break out of the {0}...{0} that the op puts around it: {1} {2}", quote,
                    in_quotes(*text), closes ? fmt::format("holds a {}", quote) : "ends in a backslash"),
        fmt::format(
            "give another value, or have the op escape it with {{{0}|{1}}} or pass it with {{{0}|raw}}",
            piece.text, filter));
  }
  return text;
}

}  // namespace opkit
