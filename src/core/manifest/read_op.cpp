#include "core/manifest/read_op.hpp"

#include <array>

#include "core/base/json.hpp"
#include "core/manifest/read_tests.hpp"
#include "core/manifest/shapes.hpp"
#include "core/op/definition.hpp"
#include "core/op/names.hpp"

namespace opkit::toml_reader {
namespace {

// The last value of each enum that a manifest can name.
template <class Enum>
constexpr Enum last_value{};
template <>
constexpr auto last_value<ArgumentType> = ArgumentType::object;
template <>
constexpr auto last_value<Effect> = Effect::destructive;
template <>
constexpr auto last_value<OutputFormat> = OutputFormat::image;
template <>
constexpr auto last_value<RemoteAccess> = RemoteAccess::reach;

template <class Enum>
Strings value_names() {
  Strings names;
  for (int i = 0; i <= static_cast<int>(last_value<Enum>); ++i)
    names.emplace_back(name_of(static_cast<Enum>(i)));
  return names;
}

template <class Enum>
Json enum_shape() {
  return shape::one_of(value_names<Enum>());
}

template <class Enum>
Enum read_named(const Node& node, std::string_view plural) {
  const Strings known = value_names<Enum>();
  const auto found = std::ranges::find(known, node.text());
  if (found != known.end()) return static_cast<Enum>(found - known.begin());
  node.refuse(fmt::format("unknown {} {}", node.key, in_quotes(node.text())),
              name_hint(node.text(), known, plural));
}

// A number, or a string with a unit.
template <class Value>
Value read_quantity(const Node& node, Result<Value> (*parse)(std::string_view), std::string_view sample) {
  if (!node.scalar.is_string() && !node.scalar.is_number()) node.refuse_type("a string or a number", sample);
  const auto value = parse(node.scalar.is_string() ? node.text() : dump_json(node.scalar));
  if (!value) node.refuse(fmt::format("{}: {}", node.key, value.error().message), value.error().hint);
  return *value;
}

std::uint64_t read_size(const Node& node) { return read_quantity(node, parse_size, R"("64KiB")"); }

// In an op, empty stands for "not set", which would allow more than the manifest says.
template <class Value>
Value not_empty(const Node& node, Value value) {
  if (value.empty()) node.refuse(in_quotes(node.key) + " is empty", "fill it in, or remove the key");
  return value;
}

void read_choices(const Node& node, Argument& argument) {
  for (const auto& item : node.items(R"(["a", "b"])")) argument.choices.push_back(item.to_json());
  argument.choices = not_empty(node, std::move(argument.choices));
}

constexpr auto word_rule_keys = std::to_array<Key<WordRule>>({
    {"commands", [](const Node& node, WordRule& to) { to.commands = not_empty(node, node.texts()); },
     shape::texts, "The subcommands that the rule is about. Without any, it adds to all."},
    {"flags", [](const Node& node, WordRule& to) { to.flags = node.texts(); }, shape::texts,
     "Each flag's names, then =PATTERN if it takes a value"},
    {"operands", [](const Node& node, WordRule& to) { to.operands = node.texts(); }, shape::texts,
     "A pattern for each position; ... repeats the last"},
    {"except", [](const Node& node, WordRule& to) { to.except = not_empty(node, node.text()); }, shape::text,
     "A pattern that no value or operand may contain"},
    {"abbreviated", [](const Node& node, WordRule& to) { to.abbreviated = node.boolean(); }, shape::boolean,
     "The start of a long flag stands for it"},
    {"approval", [](const Node& node, WordRule& to) { to.approval = node.boolean(); }, shape::boolean,
     "What only such rules allow needs approval"},
});

void read_word_rules(const Node& node, Argument& argument) {
  constexpr std::string_view sample = R"([{ commands = ["status"], flags = ["-s --short"] }])";
  for (const auto& item : node.items(sample))
    read_keys(item, sample, word_rule_keys, argument.allow.emplace_back());
  argument.allow = not_empty(node, std::move(argument.allow));
}

std::vector<Argument> read_arguments(const Node& node);

constexpr auto argument_keys = std::to_array<Key<Argument>>({
    {"type", [](const Node& node, Argument& to) { to.type = read_named<ArgumentType>(node, "types"); },
     enum_shape<ArgumentType>, "By default string"},
    {"description", [](const Node& node, Argument& to) { to.description = node.text(); }, shape::text,
     "Shown in help and schemas"},
    {"default", [](const Node& node, Argument& to) { to.default_value = node.to_json(); }, shape::any,
     "The value where none is given"},
    {"optional", [](const Node& node, Argument& to) { to.optional = node.boolean(); }, shape::boolean,
     "It may be left out"},
    {"list", [](const Node& node, Argument& to) { to.list = node.boolean(); }, shape::boolean,
     "It takes several values; limits apply to each"},
    {"choices", read_choices, [] { return shape::list_of(shape::quantity()); }, "The allowed values"},
    {"pattern", [](const Node& node, Argument& to) { to.pattern = not_empty(node, node.text()); },
     shape::text, "An RE2 pattern that must match the whole value"},
    {"min", [](const Node& node, Argument& to) { to.min = node.to_json(); }, shape::number,
     "The least value"},
    {"max", [](const Node& node, Argument& to) { to.max = node.to_json(); }, shape::number,
     "The greatest value"},
    {"max_length", [](const Node& node, Argument& to) { to.max_length = node.count(); }, shape::count,
     "The most characters"},
    {"flag", [](const Node& node, Argument& to) { to.flag = not_empty(node, node.text()); }, shape::text,
     "What a true boolean expands to"},
    {"allow_dash", [](const Node& node, Argument& to) { to.allow_dash = node.boolean(); }, shape::boolean,
     "Lets a string start an argv element with -"},
    {"allow", read_word_rules, [] { return shape::list_of(shape::table(word_rule_keys)); },
     "The subcommands, flags and operands that a list of strings takes"},
    {"fields", [](const Node& node, Argument& to) { to.fields = not_empty(node, read_arguments(node)); },
     [] { return shape::table_of(shape::defined("argument")); },
     "The fields of an object, with the keys of arguments"},
    {"map", [](const Node& node, Argument& to) { to.map = node.boolean(); }, shape::boolean,
     "It takes an object with any keys; the rest describes each value"},
});

std::vector<Argument> read_arguments(const Node& node) {
  std::vector<Argument> arguments;
  for (const auto& entry : node.entries(R"({ name = "What it is for" })")) {
    Argument& argument = arguments.emplace_back();
    argument.name = entry.key;
    if (entry.scalar.is_string()) {
      argument.description = entry.text();
    } else {
      read_keys(entry, R"("What it is for", or as { type = "integer", default = 10 })", argument_keys,
                argument);
    }
  }
  return arguments;
}

void read_run(const Node& node, Op& op) {
  constexpr std::string_view sample = R"(["program", "argument", "{name}"]: it is never a shell line)";
  for (const auto& item : node.items(sample)) {
    if (item.kind != Node::Kind::list && !item.scalar.is_string())
      item.refuse_type("made of strings", sample);
    op.run.push_back(item.kind == Node::Kind::list ? item.texts() : RunGroup{item.text()});
  }
}

void read_network(const Node& node, Op& op) {
  if (node.kind == Node::Kind::list) {
    op.grants.hosts = node.texts();
  } else if (node.scalar.is_boolean()) {
    op.grants.network = node.boolean();
  } else {
    node.refuse_type("true, false or a list of hosts", R"(["example.org"])");
  }
}

void read_publish(const Node& node, Op& op) {
  for (const auto& item : node.items("[3000]")) {
    if (!item.scalar.is_number_integer() || item.scalar < 1 || item.scalar > UINT16_MAX)
      item.refuse_type("made of ports from 1 to 65535", "[3000]");
    op.grants.publish.push_back(item.scalar.get<std::uint16_t>());
  }
}

void read_env(const Node& node, Op& op) {
  for (const auto& entry : node.entries(R"({ NAME = "value" })")) op.env[entry.key] = entry.text();
}

void read_exit(const Node& node, Op& op) {
  for (const auto& entry : node.entries(R"({ 1 = "empty" })")) {
    const auto code = parse_number<int>(entry.key);
    if (!code || std::to_string(*code) != entry.key) {
      entry.refuse(in_quotes(entry.key) + " is not an exit code", R"(write it as exit = { 1 = "empty" })");
    }
    op.exit[*code] = read_outcome(entry);
  }
}

constexpr auto limit_keys = std::to_array<Key<Limits>>({
    {"memory", [](const Node& node, Limits& to) { to.memory = read_size(node); }, shape::quantity,
     "Of all its processes, such as 2GiB"},
    {"processes", [](const Node& node, Limits& to) { to.processes = node.count(); }, shape::count,
     "How many it may have at once"},
    {"temp", [](const Node& node, Limits& to) { to.temp = read_size(node); }, shape::quantity,
     "Space in its temporary folder"},
});

void read_example_arguments(const Node& node, Example& example) {
  if (node.kind != Node::Kind::table) node.refuse_type("a table", R"({ name = "value" })");
  example.args = node.to_json();
}

constexpr auto example_keys = std::to_array<Key<Example>>({
    {"description", [](const Node& node, Example& to) { to.description = node.text(); }, shape::text,
     "What the example shows"},
    {"args", read_example_arguments, shape::any_table, "The call's arguments"},
    {"setup", [](const Node& node, Example& to) { to.expect[node.key] = read_setup_steps(node); },
     setup_shape, "Commands or ops that `opkit test` runs first"},
});

void read_examples(const Node& node, Op& op) {
  if (node.kind != Node::Kind::list) {
    node.refuse("'example' must be a list of tables",
                "start each one with [[op.NAME.example]], in double brackets");
  }
  for (const auto& item : node.children) {
    read_keys_and_expectations(item, R"([{ args = { name = "value" } }])", example_keys,
                               op.examples.emplace_back());
  }
}

constexpr auto op_keys = std::to_array<Key<Op>>({
    {"description", [](const Node& node, Op& to) { to.description = node.text(); }, shape::text,
     "What the op does"},
    {"run", read_run, [] { return shape::list_of(shape::text_or_texts()); },
     "The program and its arguments, never a shell line. An inner list appears, repeats or vanishes as one."},
    {"also_named", [](const Node& node, Op& to) { to.also_named = node.texts(); }, shape::texts,
     "Other names of the program, tried where it is not on PATH"},
    {"args", [](const Node& node, Op& to) { to.arguments = read_arguments(node); },
     [] { return shape::table_of(shape::defined("argument")); },
     "Its arguments; a bare string describes a required string"},
    {"effect", [](const Node& node, Op& to) { to.grants.effect = read_named<Effect>(node, "effects"); },
     enum_shape<Effect>, "What it may change; by default read"},
    {"write", [](const Node& node, Op& to) { to.grants.write = not_empty(node, node.texts()); }, shape::texts,
     "Paths that it may change; by default the workspace"},
    {"read", [](const Node& node, Op& to) { to.grants.read = node.texts(); }, shape::texts,
     "Further paths that it may read"},
    {"network", read_network, [] { return shape::either(shape::boolean(), shape::texts()); },
     "true, or the hosts that it may reach"},
    {"publish", read_publish, [] { return shape::list_of(shape::integer(1, UINT16_MAX)); },
     "Ports of its servers that are offered on your loopback"},
    {"sockets", [](const Node& node, Op& to) { to.grants.sockets = node.texts(); }, shape::texts,
     "Socket files that it may connect to"},
    {"env", read_env, shape::table_of_texts, "Fixed variables"},
    {"pass_env", [](const Node& node, Op& to) { to.grants.pass_env = node.texts(); }, shape::texts,
     "Variables passed through"},
    {"secrets", [](const Node& node, Op& to) { to.grants.secrets = node.texts(); }, shape::texts,
     "Variables passed through and masked in output"},
    {"stdin", [](const Node& node, Op& to) { to.stdin_template = node.text(); }, shape::text,
     "A template for standard input"},
    {"cwd", [](const Node& node, Op& to) { to.cwd = node.text(); }, shape::text,
     "The folder of the workspace that it runs in"},
    {"timeout", [](const Node& node, Op& to) { to.timeout = read_duration(node); }, shape::quantity,
     "Such as 30s or 5m; by default 2m"},
    {"max_output", [](const Node& node, Op& to) { to.max_output = read_size(node); }, shape::quantity,
     "Bytes of output in a bounded result; by default 8192"},
    {"limits",
     [](const Node& node, Op& to) { read_keys(node, R"({ memory = "2GiB" })", limit_keys, to.limits); },
     [] { return shape::table(limit_keys); }, "Its memory, processes and temporary space"},
    {"output", [](const Node& node, Op& to) { to.output = read_named<OutputFormat>(node, "formats"); },
     enum_shape<OutputFormat>, "What it prints; by default text"},
    {"output_schema", [](const Node& node, Op& to) { to.output_schema = node.to_json(); }, shape::any_table,
     "The JSON Schema of what a success prints, or of each line"},
    {"exit", read_exit, [] { return shape::table_of(shape::one_of(outcome_names())); },
     "The outcome for each exit code"},
    {"must_print", [](const Node& node, Op& to) { to.must_print = not_empty(node, node.text()); },
     shape::text, "A run has failed if no line matches this RE2 pattern"},
    {"must_not_print", [](const Node& node, Op& to) { to.must_not_print = not_empty(node, node.text()); },
     shape::text, "A run has failed if a line matches this RE2 pattern"},
    {"check", [](const Node& node, Op& to) { to.check = node.boolean(); }, shape::boolean,
     "Makes it a gate of `opkit check`"},
    {"needs", [](const Node& node, Op& to) { to.needs = node.texts(); }, shape::texts,
     "Ops that `opkit check` runs before it"},
    {"sandbox", [](const Node& node, Op& to) { to.grants.sandbox = node.boolean(); }, shape::boolean,
     "false runs it unconfined"},
    {"shared", [](const Node& node, Op& to) { to.grants.shared = node.boolean(); }, shape::boolean,
     "Runs it in the workspace's shared sandbox"},
    {"example", read_examples, [] { return shape::list_of(with_expectations(shape::table(example_keys))); },
     "Calls for its help and skill, which `opkit test` runs"},
    {"stands_for", [](const Node& node, Op& to) { to.stands_for = not_empty(node, node.text()); },
     shape::text, "A command, such as git push, that calls this op in the shell"},
    {"remotes", [](const Node& node, Op& to) { to.remotes = read_named<RemoteAccess>(node, "values"); },
     enum_shape<RemoteAccess>, "What its git may do with the repository's remotes"},
});

}  // namespace

Outcome read_outcome(const Node& node) {
  if (const auto outcome = outcome_named(node.text())) return *outcome;
  node.refuse("unknown outcome " + in_quotes(node.text()),
              name_hint(node.text(), outcome_names(), "outcomes"));
}

Json op_shape() { return shape::table(op_keys, {"description", "run"}); }

Json argument_shape() { return shape::either(shape::text(), shape::table(argument_keys)); }

Strings op_key_names() { return names_of(op_keys); }

Duration read_duration(const Node& node) { return read_quantity(node, parse_duration, R"("30s")"); }

Op read_op(const Node& table, std::string_view label) {
  if (table.kind != Node::Kind::table) {
    table.refuse(in_quotes("op." + table.key) + " must be a table",
                 "start each op with [op.NAME], in single brackets");
  }
  Op op;
  op.name = table.key;
  op.origin = fmt::format("{}:{}", label, table.line);
  read_keys(table, "", op_keys, op);
  if (auto flaw = find_flaw(op)) {
    const auto place = flaw->key.empty() ? "" : fmt::format("op.{}.{}: ", op.name, flaw->key);
    throw Mistake(table.line_of(flaw->key), place + flaw->message, std::move(flaw->hint));
  }
  return op;
}

}  // namespace opkit::toml_reader
