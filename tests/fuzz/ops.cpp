// The definition of an op, and the values that are held to it.
#include "core/base/json.hpp"
#include "core/base/request_json.hpp"
#include "core/base/scanning.hpp"
#include "core/manifest/manifest.hpp"
#include "core/op/allowed_words.hpp"
#include "core/op/definition.hpp"
#include "core/op/expand.hpp"
#include "core/op/output_schema.hpp"
#include "targets.hpp"

namespace opkit::fuzz {
namespace {

// The first line is a template, and the rest is a value for it.
void fuzz_template(std::string_view text) {
  const std::string written(text.substr(0, text.find('\n')));
  const std::string value = to_utf8(text.substr(std::min(written.size() + 1, text.size())));
  const Argument object{.name = "o",
                        .type = ArgumentType::object,
                        .list = true,
                        .fields = {{.name = "a"}, {.name = "b", .list = true}}};
  const Op op{.name = "x",
              .description = "X",
              .arguments = {{.name = "v"}, object},
              .run = {{"p"}, {written}},
              .stdin_template = written};
  for (const auto& piece : parse_template(written, op.arguments)) require(!piece.text.empty());
  if (find_flaw(op)) return;
  std::ignore = template_warnings(op);
  const Json item{{"a", value}, {"b", Json::array({value, value})}};
  const auto arguments = validate(op, {{"v", value}, {"o", Json::array({item, item})}}, {});
  if (!arguments) return;
  const auto argv = expand_argv(op, *arguments);
  const auto input = expand_stdin(op, *arguments);
  require((argv || argv.error().outcome == Outcome::invalid) &&
          (input || input.error().outcome == Outcome::invalid));
}

void fuzz_manifest(std::string_view text) {
  const auto manifest = parse_manifest(text, "opkit.toml");
  if (!manifest) return require(manifest.error().outcome == Outcome::bad_config);
  for (const auto& op : manifest->catalog.ops) {
    std::ignore = find_deep_flaw(op);
    require(definition_json(op).is_object());
  }
}

// Each line is a word. What the program gets must be judged as what was typed.
void fuzz_allowed_words(std::string_view text) {
  static const Catalog packs = parse_manifest("use = ['git-remote', 'gh-cli']", "opkit.toml").value().catalog;
  const auto lines = split(text, '\n');
  for (const auto& op : packs.ops) {
    for (const auto& argument : op.arguments) {
      const auto checked = check_words(argument, {lines.begin(), lines.end()});
      if (!checked) continue;
      const auto again = check_words(argument, checked->words);
      require(again && again->words == checked->words && again->operands == checked->operands &&
              again->needs_approval == checked->needs_approval);
    }
  }
}

// The first line is the arguments of a call, and the rest is the op's `args` table.
void fuzz_arguments(std::string_view text) {
  const auto input = parse_request_json(take_until(text, '\n'));
  const auto manifest = parse_manifest(
      fmt::format("[op.x]\ndescription = 'X'\nrun = ['p']\nstdin = '{{v|json}}'\n[op.x.args]\n{}", text),
      "opkit.toml");
  if (!input || !manifest) return;
  const Op& op = manifest->catalog.ops.at(0);
  const PathResolver as_given = [](const std::string& path) { return path; };
  const auto arguments = validate(op, *input, as_given);
  if (!arguments) return require(arguments.error().outcome != Outcome::internal);
  std::ignore = words_in(op, arguments->values());
  const auto sent = expand_stdin(op, *arguments);
  require(sent || sent.error().outcome == Outcome::invalid);
  const auto again = validate(op, arguments->values(), as_given);
  require(again ? again->values() == arguments->values() : find_deep_flaw(op).has_value());
}

// The first line is a value, and the rest is its schema.
void fuzz_output_schema(std::string_view text) {
  const auto value = parse_json(take_until(text, '\n'));
  const auto schema = parse_json(text);
  if (!value || !schema) return;
  Op op{.output = OutputFormat::json};
  op.output_schema = *schema;
  if (find_output_schema_flaw(op)) return;
  require(is_utf8(result_in_words(op)));
  const auto violation = find_violation(*schema, *value);
  require(violation ? is_utf8(*violation) : !find_violation(portable_data_schema(op), *value));
}

}  // namespace

Targets op_targets() {
  return {{"template", fuzz_template},
          {"manifest", fuzz_manifest},
          {"words", fuzz_allowed_words},
          {"arguments", fuzz_arguments},
          {"schema", fuzz_output_schema}};
}

}  // namespace opkit::fuzz
