#include "core/op/template.hpp"

#include <algorithm>
#include <array>

#include "core/base/text.hpp"
#include "core/op/fields.hpp"
#include "core/op/names.hpp"
#include "core/op/quoting.hpp"

namespace opkit {
namespace {

constexpr std::string_view identifier_characters = "abcdefghijklmnopqrstuvwxyz0123456789_";
constexpr std::string_view field_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
constexpr auto filter_names = std::to_array<std::string_view>({"", "sql", "json", "url", "regex", "raw"});

// What has the form of a placeholder, whatever it names.
struct Spelling {
  std::string_view names;  // Such as `edit.old`.
  std::string_view filter;
  std::size_t size = 0;  // With its braces.

  [[nodiscard]] std::string_view argument() const { return names.substr(0, names.find('.')); }
};

std::optional<Spelling> spelling_at(std::string_view text) {
  if (!text.starts_with('{')) return std::nullopt;
  std::size_t end = 0;
  const auto take_word = [&](std::string_view characters) {
    const std::size_t start = end + 1;
    end = std::min(text.find_first_not_of(characters, start), text.size());
    return text.substr(start, end - start);
  };
  const auto next_is = [&](char c) { return text.substr(end).starts_with(c); };
  if (!is_identifier(take_word(identifier_characters))) return std::nullopt;
  while (next_is('.')) {
    if (take_word(field_characters).empty()) return std::nullopt;
  }
  Spelling spelling{.names = text.substr(1, end - 1)};
  if (next_is('|')) {
    spelling.filter = take_word(field_characters);
    if (spelling.filter.empty()) return std::nullopt;
  }
  spelling.size = end + 1;
  return next_is('}') ? std::optional(spelling) : std::nullopt;
}

std::optional<Filter> filter_named(std::string_view name) {
  const auto* found = std::ranges::find(filter_names, name);
  if (found == filter_names.end()) return std::nullopt;
  return static_cast<Filter>(found - filter_names.begin());
}

// jq, awk and Python write `{a|b}` and `{a.b}` too, so these forms count only where they can mean an
// argument.
bool is_placeholder(const Spelling& spelling, const std::vector<Argument>& arguments) {
  const bool has_fields = spelling.names != spelling.argument();
  if (!has_fields && spelling.filter.empty()) return true;
  const auto* argument = argument_named(arguments, spelling.argument());
  return argument != nullptr && filter_named(spelling.filter) && (!has_fields || is_structured(*argument));
}

std::vector<const Argument*> path_of(std::string_view names, const std::vector<Argument>& arguments) {
  std::vector<const Argument*> path;
  for (const auto name : split(names, '.')) {
    const auto* next = argument_named(path.empty() ? arguments : path.back()->fields, name);
    if (next == nullptr || (!path.empty() && path.back()->map)) return {};
    path.push_back(next);
  }
  return path;
}

}  // namespace

bool is_identifier(std::string_view name) {
  return !name.empty() && name.front() >= 'a' && name.front() <= 'z' &&
         name.find_first_not_of(identifier_characters) == std::string_view::npos;
}

bool is_field_name(std::string_view name) {
  return !name.empty() && name.find_first_not_of(field_characters) == std::string_view::npos;
}

Template parse_template(std::string_view text, const std::vector<Argument>& arguments) {
  Template pieces;
  const auto add_literal = [&](std::string_view literal) {
    if (pieces.empty() || pieces.back().placeholder) pieces.emplace_back();
    pieces.back().text += literal;
  };
  const auto placeholder_at = [&](std::string_view rest) {
    const auto spelling = spelling_at(rest);
    return spelling && is_placeholder(*spelling, arguments) ? spelling : std::nullopt;
  };
  while (!text.empty()) {
    std::size_t used = 0;
    const auto inner = text.starts_with('{') ? placeholder_at(text.substr(1)) : std::nullopt;
    if (inner && text.substr(inner->size + 1).starts_with('}')) {
      add_literal(text.substr(1, inner->size));
      used = inner->size + 2;
    } else if (const auto found = placeholder_at(text)) {
      pieces.push_back({.text = std::string(found->names),
                        .placeholder = true,
                        .path = path_of(found->names, arguments),
                        .filter = filter_named(found->filter).value_or(Filter::none)});
      used = found->size;
    } else {
      used = std::min(text.find('{', 1), text.size());
      add_literal(text.substr(0, used));
    }
    text.remove_prefix(used);
  }
  if (pieces.size() > 1) mark_quotes(pieces);
  return pieces;
}

Template placeholders_in(std::string_view text, const std::vector<Argument>& arguments) {
  if (!contains(text, "{")) return {};
  Template pieces = parse_template(text, arguments);
  std::erase_if(pieces, [](const TemplatePiece& piece) { return !piece.placeholder; });
  return pieces;
}

std::vector<Template> lines_of(const Template& pieces) {
  std::vector<Template> lines(1);
  for (const auto& piece : pieces) {
    if (piece.placeholder) lines.back().push_back(piece);
    for (std::string_view rest = piece.text; !piece.placeholder && !rest.empty();) {
      const auto part = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
      lines.back().push_back({.text = std::string(part)});
      if (part.ends_with('\n')) lines.emplace_back();
      rest.remove_prefix(part.size());
    }
  }
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

std::optional<std::string> find_misspelt_filter(std::string_view text,
                                                const std::vector<Argument>& arguments) {
  const Strings filters(filter_names.begin() + 1, filter_names.end());
  for (auto at = text.find('{'); at != std::string_view::npos; at = text.find('{', at + 1)) {
    const auto spelling = spelling_at(text.substr(at));
    if (!spelling || spelling->filter.empty() || is_placeholder(*spelling, arguments)) continue;
    const bool names_argument = argument_named(arguments, spelling->argument()) != nullptr;
    if (names_argument == filter_named(spelling->filter).has_value()) continue;
    return fmt::format("{} is passed as it is written, since it names no {}; {}",
                       text.substr(at, spelling->size), names_argument ? "filter" : "argument",
                       names_argument ? name_hint(spelling->filter, filters, "filters")
                                      : name_hint(spelling->argument(), names_of(arguments), "arguments"));
  }
  return std::nullopt;
}

}  // namespace opkit
