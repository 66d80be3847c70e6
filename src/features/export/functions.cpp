#include "features/export/functions.hpp"

#include <algorithm>
#include <optional>
#include <string>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/op/fields.hpp"
#include "core/op/names.hpp"
#include "core/op/schema.hpp"

namespace opkit {
namespace {

// A grammar spells each repeat out, and nested ones multiply.
constexpr std::size_t most_repeats = 256;

class PatternRewriter {
 public:
  explicit PatternRewriter(std::string_view pattern) : rest_(pattern) {}

  std::optional<std::string> rewrite() {
    skip("^");
    while (!rest_.empty() && rest_ != "$") {
      if (!copy_piece()) return std::nullopt;
    }
    return "^(" + plain_ + ")$";
  }

 private:
  bool skip(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  bool put(std::string_view text) {
    plain_ += text;
    return true;
  }

  // Copies one character, if it is printable ASCII and not among `refused`.
  bool copy_unless(std::string_view refused) {
    const auto next = rest_.substr(0, 1);
    return !next.empty() && next[0] >= ' ' && next[0] <= '~' &&
           refused.find(next) == std::string_view::npos && skip(next) && put(next);
  }

  bool copy_piece() {
    if (skip("\\d")) return put("[0-9]");
    if (skip("\\w")) return put("[A-Za-z0-9_]");
    if (skip("\\/")) return put("/");
    if (skip("\\-")) return put("-");
    if (skip("\\")) return contains(".*+?()[]{}|", rest_.substr(0, 1)) && put("\\") && copy_unless("");
    if (skip("[")) return copy_class();
    if (skip("{")) return copy_repeat();
    if (skip("(?:") || skip("(")) return put("(") && !rest_.starts_with('?');
    const bool repeats = contains("*+?", rest_.substr(0, 1));
    return copy_unless("^$]}\"") && !(repeats && rest_.starts_with('?'));
  }

  bool copy_class() {
    put(skip("^") ? "[^" : "[");
    if (rest_.starts_with(']')) return false;
    while (!skip("]")) {
      if (skip("\\.")) {
        put(".");
      } else if (const bool digits = skip("\\d"); digits || skip("\\w")) {
        // Beside a dash, the written-out class could join a range.
        if (plain_.ends_with('-') || (rest_.starts_with('-') && !rest_.starts_with("-]"))) return false;
        put(digits ? "0-9" : "A-Za-z0-9_");
      } else if (!copy_unless("\\[\"")) {
        return false;
      }
    }
    return put("]");
  }

  bool copy_repeat() {
    const auto bounds = rest_.substr(0, rest_.find('}'));
    if (bounds.empty() || bounds.starts_with(',') || std::ranges::count(bounds, ',') > 1) return false;
    std::size_t largest = 1;
    for (const auto bound : split(bounds, ',')) {
      const auto count = parse_number<std::size_t>(bound);
      if (!count || *count > most_repeats || (bound.size() > 1 && bound[0] == '0')) return false;
      largest = std::max(largest, *count);
    }
    repeats_ = plain_.ends_with(')') ? repeats_ * largest : std::max(repeats_, largest);
    return repeats_ <= most_repeats && skip(bounds) && skip("}") && put(fmt::format("{{{}}}", bounds)) &&
           !rest_.starts_with('?');
  }

  std::string_view rest_;
  std::string plain_;
  std::size_t repeats_ = 1;
};

// An anchored pattern for the same values as the RE2 `pattern`, in the syntax that every vendor's grammar
// compiler reads: literals, classes, plain groups, alternatives and small repeats. Nothing if it needs more.
std::optional<std::string> plain_pattern(std::string_view pattern) {
  return PatternRewriter(pattern).rewrite();
}

Json& item_of(const Argument& argument, Json& property) {
  Json& value = argument.map ? property["additionalProperties"] : property;
  return argument.list ? value["items"] : value;
}

// Calls `change(argument, property, item)` at every depth. `item` describes one value, and may be `property`.
template <class Change>
void change_properties(const std::vector<Argument>& arguments, Json& schema, const Change& change) {
  for (const auto& argument : arguments) {
    Json& property = schema["properties"][argument.name];
    change_properties(argument.fields, item_of(argument, property), change);
    change(argument, property, item_of(argument, property));
  }
}

// On a server that compiles schemas to a grammar, such as llama.cpp, one large maxLength or one pattern that
// it cannot read fails the whole request.
Json grammar_safe_schema(const Op& op) {
  Json schema = input_schema(op);
  change_properties(op.arguments, schema, [](const Argument& argument, Json& /*property*/, Json& item) {
    item.erase("maxLength");
    item.erase("pattern");
    if (argument.pattern.empty() || item.contains("enum")) return;
    if (auto pattern = plain_pattern(argument.pattern)) item["pattern"] = std::move(*pattern);
  });
  return schema;
}

// Of objects and arrays, the object of these arguments included.
std::size_t levels_of(const std::vector<Argument>& arguments) {
  std::size_t deepest = 0;
  for (const auto& argument : arguments) {
    deepest = std::max(
        deepest, (argument.list ? 1U : 0U) + (argument.fields.empty() ? 0 : levels_of(argument.fields)));
  }
  return deepest + 1;
}

// What one OpenAI schema may still hold. Names take at most 256 times 64 of its 120,000 characters.
class EnumBudget {
 public:
  bool take(const Json& values) {
    constexpr std::size_t many_values = 250;
    constexpr std::size_t characters_of_many = 15'000;
    std::size_t characters = 0;
    for (const auto& value : values) {
      const std::string text = dump_json(value);
      if (contains(text, "\\")) return false;  // Strict mode refuses quotes and line breaks in a literal.
      characters += text.size();
    }
    if (values.size() > values_ || characters > characters_) return false;
    if (values.size() > many_values && characters > characters_of_many) return false;
    values_ -= values.size();
    characters_ -= characters;
    return true;
  }

 private:
  std::size_t values_ = 1000;
  std::size_t characters_ = 100'000;
};

// Every property is required, so an optional one takes null, which the pipeline reads as absent.
Json openai_schema(const Op& op) {
  Json schema = grammar_safe_schema(op);
  EnumBudget enums;
  change_properties(op.arguments, schema, [&](const Argument& argument, Json& property, Json& item) {
    if (!argument.required() && !argument.list && item.contains("enum")) item["enum"].push_back(nullptr);
    if (item.contains("enum") && !enums.take(item["enum"])) item.erase("enum");
    if (!argument.fields.empty()) item["required"] = names_of(argument.fields);
    if (!argument.required()) property["type"] = Json::array({property["type"], "null"});
    property.erase("default");
  });
  schema["required"] = names_of(op.arguments);
  return schema;
}

Json openai_definition(const Op& op, FunctionFormat format) {
  const bool strict = obstacle_to_strictness(op).empty();
  Json function{{"name", op.name},
                {"description", op.description},
                {"parameters", strict ? openai_schema(op) : grammar_safe_schema(op)},
                {"strict", strict}};
  Json tool{{"type", "function"}};
  if (format == FunctionFormat::openai) {
    tool["function"] = std::move(function);
  } else {
    tool.update(function);
  }
  return tool;
}

// What one Anthropic request may still hold. Its budget of union types is never touched.
class StrictBudget {
 public:
  bool take(const Op& op) {
    const auto optional =
        count_with_fields(op.arguments, [](const Argument& argument) { return !argument.required(); });
    if (tools_ == 0 || optional > optional_ || !obstacle_to_strictness(op).empty()) return false;
    --tools_;
    optional_ -= optional;
    return true;
  }

 private:
  std::size_t tools_ = 20;
  std::size_t optional_ = 24;
};

Json anthropic_definition(const Op& op, bool strict) {
  Json schema = strict ? grammar_safe_schema(op) : input_schema(op);
  if (strict) {
    change_properties(op.arguments, schema, [](const Argument& /*argument*/, Json& /*property*/, Json& item) {
      item.erase("minimum");
      item.erase("maximum");
    });
  }
  return {{"name", op.name},
          {"description", op.description},
          {"input_schema", std::move(schema)},
          {"strict", strict}};
}

}  // namespace

std::string_view obstacle_to_strictness(const Op& op) {
  constexpr std::size_t most_levels = 10;
  if (count_with_fields(op.arguments, has_open_keys) > 0) return "it takes an object with any keys";
  return levels_of(op.arguments) > most_levels ? "its objects and lists nest more than 10 deep" : "";
}

Json function_definitions(const Catalog& catalog, FunctionFormat format) {
  Json tools = Json::array();
  StrictBudget budget;
  for (const auto& op : catalog.ops) {
    tools.push_back(format == FunctionFormat::anthropic ? anthropic_definition(op, budget.take(op))
                                                        : openai_definition(op, format));
  }
  return tools;
}

}  // namespace opkit
