#include "core/op/output_schema.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/base/json.hpp"

namespace opkit {
namespace {

// A value, and a schema that it only just meets.
struct Fitted {
  Json value;
  Json schema;
  std::vector<std::pair<Json::json_pointer, std::string>> leaves;  // Each also as jq names it.
};

Fitted fitted_leaf() {
  const int size = *rc::gen::inRange(1, 9);
  std::string accents;
  for (int count = 0; count < size; ++count) accents += "é";
  const std::vector<Fitted> choices{
      {size, {{"type", "integer"}, {"minimum", size}, {"maximum", size}}},
      {size + 0.5, {{"type", "number"}, {"exclusiveMinimum", size}, {"exclusiveMaximum", size + 1}}},
      {accents, {{"type", "string"}, {"minLength", size}, {"maxLength", size}, {"pattern", "é$"}}},
      {size, {{"enum", {"a", size * 1.0}}}},
      {true, {{"anyOf", {{{"type", "null"}}, {{"const", true}}}}}}};
  return choices.at(*rc::gen::inRange<std::size_t>(0, choices.size()));
}

Fitted fitted_value(int depth) {
  if (depth == 0) {
    Fitted leaf = fitted_leaf();
    leaf.leaves.emplace_back();
    return leaf;
  }
  Fitted whole;
  const auto add = [&](const std::string& key, const std::string& step, const Fitted& part) {
    for (const auto& [pointer, name] : part.leaves)
      whole.leaves.emplace_back(Json::json_pointer('/' + key) / pointer, step + name);
  };
  const Fitted first = fitted_value(depth - 1);
  if (*rc::gen::arbitrary<bool>()) {
    whole.value = Json::array({first.value, first.value});
    whole.schema = {{"type", "array"}, {"items", first.schema}, {"minItems", 2}, {"maxItems", 2}};
    add("0", "[0]", first);
    add("1", "[1]", first);
    return whole;
  }
  const Fitted other = fitted_value(*rc::gen::inRange(0, depth));
  whole.value = {{"a", first.value}, {"b c", other.value}};
  whole.schema = {
      {"required", {"a"}}, {"properties", {{"a", first.schema}}}, {"additionalProperties", other.schema}};
  add("a", ".a", first);
  add("b c", R"(["b c"])", other);
  return whole;
}

Json just_outside(const Json& leaf) {
  if (leaf.is_boolean()) return false;
  if (leaf.is_string()) return leaf.get<std::string>() + "é";
  const double step = leaf.is_number_integer() ? 1 : 0.5;
  return leaf.get<double>() + (*rc::gen::arbitrary<bool>() ? step : -step);
}

TEST(OutputSchema, TakesWhatFitsAndNamesTheOnePlaceThatDoesNot) {
  EXPECT_TRUE(rc::check([] {
    auto [value, schema, leaves] = fitted_value(*rc::gen::inRange(1, 5));
    Op op{.output = OutputFormat::json};
    op.output_schema = schema;
    RC_ASSERT(!find_output_schema_flaw(op));
    RC_ASSERT(find_violation(schema, value).value_or("").empty());
    RC_ASSERT(!find_violation(portable_data_schema(op), value));

    const auto& [pointer, name] = leaves.at(*rc::gen::inRange<std::size_t>(0, leaves.size()));
    value[pointer] = just_outside(value[pointer]);
    const std::string violation = find_violation(schema, value).value_or("");
    RC_ASSERT(violation.substr(0, violation.find(" must ")) == (name.starts_with('.') ? name : '.' + name));
  }));
}

}  // namespace
}  // namespace opkit
