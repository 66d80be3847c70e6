#include "core/op/template.hpp"

#include <algorithm>

namespace opkit {
namespace {

std::string_view leading_identifier(std::string_view text) {
  if (text.empty() || text.front() < 'a' || text.front() > 'z') return {};
  return text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_"));
}

// The identifier between `open` and `close` at the start of `text`, else nothing.
std::string_view enclosed_name(std::string_view text, std::string_view open, std::string_view close) {
  if (!text.starts_with(open)) return {};
  const auto name = leading_identifier(text.substr(open.size()));
  return text.substr(open.size() + name.size()).starts_with(close) ? name : std::string_view();
}

}  // namespace

bool is_identifier(std::string_view name) { return !name.empty() && leading_identifier(name) == name; }

std::vector<TemplatePiece> parse_template(std::string_view text) {
  std::vector<TemplatePiece> pieces;
  const auto add_literal = [&](std::string_view literal) {
    if (pieces.empty() || pieces.back().placeholder) pieces.emplace_back();
    pieces.back().text += literal;
  };
  while (!text.empty()) {
    std::size_t used = 0;
    if (const auto escaped = enclosed_name(text, "{{", "}}"); !escaped.empty()) {
      add_literal(text.substr(1, escaped.size() + 2));
      used = escaped.size() + 4;
    } else if (const auto name = enclosed_name(text, "{", "}"); !name.empty()) {
      pieces.push_back({std::string(name), true});
      used = name.size() + 2;
    } else {
      used = std::min(text.find('{', 1), text.size());
      add_literal(text.substr(0, used));
    }
    text.remove_prefix(used);
  }
  return pieces;
}

Strings placeholders_in(std::string_view text) {
  Strings names;
  if (!contains(text, "{")) return names;
  for (auto& piece : parse_template(text)) {
    if (piece.placeholder) names.push_back(std::move(piece.text));
  }
  return names;
}

const Argument* argument_named(const Op& op, std::string_view name) {
  const auto found = std::ranges::find(op.arguments, name, &Argument::name);
  return found == op.arguments.end() ? nullptr : &*found;
}

Strings argument_names(const Op& op) {
  Strings names;
  names.reserve(op.arguments.size());
  for (const auto& argument : op.arguments) names.push_back(argument.name);
  return names;
}

}  // namespace opkit
