#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opkit/op.hpp"

// The syntax of `run` and `stdin`.
namespace opkit {

enum class Filter : std::uint8_t { none, sql, json, url, regex, raw };

/// Literal text, never empty, or a placeholder. It points into the arguments that it was parsed with.
struct TemplatePiece {
  std::string text;  ///< Of a placeholder: its names, such as `edit.old`.
  bool placeholder = false;
  std::vector<const Argument*> path;  ///< The argument, then its fields. Empty if one is not declared.
  Filter filter = Filter::none;
  std::string quotes;    ///< The quote characters that it stands between, in any likely language.
  char own_quote = 0;    ///< The one that it stands between in SQL or JSON, if its filter is one of those.
  bool unclear = false;  ///< That language leaves its place in doubt.
};

using Template = std::vector<TemplatePiece>;

/// Whether `name` can stand in a placeholder: `[a-z][a-z0-9_]*`.
bool is_identifier(std::string_view name);
/// Whether `name` can follow a dot there: `[A-Za-z0-9_-]+`.
bool is_field_name(std::string_view name);

/// `{name}` is a placeholder. So is `{name.field}` for an object argument, and either with `|filter` for a
/// declared argument and a known filter. Doubled braces make one literal, and all other braces are literal.
Template parse_template(std::string_view text, const std::vector<Argument>& arguments);

/// The same, less the literal text.
Template placeholders_in(std::string_view text, const std::vector<Argument>& arguments);

/// Cuts a template after each line end of its literal text.
std::vector<Template> lines_of(const Template& pieces);

/// Advice on literal text that is one slip away from a placeholder with a filter, such as `{name|sqll}`.
std::optional<std::string> find_misspelt_filter(std::string_view text,
                                                const std::vector<Argument>& arguments);

/// Whether it writes one literal of SQL or JSON, which also has a form for a list and for no value.
inline bool writes_literal(const TemplatePiece& piece) {
  return (piece.filter == Filter::sql || piece.filter == Filter::json) && piece.own_quote == 0;
}

}  // namespace opkit
