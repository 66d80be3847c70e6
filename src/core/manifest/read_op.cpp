#include "core/manifest/read_op.hpp"

#include <array>

#include "core/base/json.hpp"
#include "core/manifest/read_tests.hpp"
#include "core/op/definition.hpp"
#include "core/op/names.hpp"

namespace opkit::toml_reader {
namespace {

template <class Enum>
Enum read_named(const Node& node, Enum last, std::string_view plural) {
  Strings known;
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    if (name_of(static_cast<Enum>(i)) == node.text()) return static_cast<Enum>(i);
    known.emplace_back(name_of(static_cast<Enum>(i)));
  }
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
    {"commands", [](const Node& node, WordRule& to) { to.commands = not_empty(node, node.texts()); }},
    {"flags", [](const Node& node, WordRule& to) { to.flags = node.texts(); }},
    {"operands", [](const Node& node, WordRule& to) { to.operands = node.texts(); }},
    {"except", [](const Node& node, WordRule& to) { to.except = not_empty(node, node.text()); }},
    {"abbreviated", [](const Node& node, WordRule& to) { to.abbreviated = node.boolean(); }},
    {"approval", [](const Node& node, WordRule& to) { to.approval = node.boolean(); }},
});

void read_word_rules(const Node& node, Argument& argument) {
  constexpr std::string_view sample = R"([{ commands = ["status"], flags = ["-s --short"] }])";
  for (const auto& item : node.items(sample))
    read_keys(item, sample, word_rule_keys, argument.allow.emplace_back());
  argument.allow = not_empty(node, std::move(argument.allow));
}

std::vector<Argument> read_arguments(const Node& node);

constexpr auto argument_keys = std::to_array<Key<Argument>>({
    {"type",
     [](const Node& node, Argument& to) { to.type = read_named(node, ArgumentType::object, "types"); }},
    {"description", [](const Node& node, Argument& to) { to.description = node.text(); }},
    {"default", [](const Node& node, Argument& to) { to.default_value = node.to_json(); }},
    {"optional", [](const Node& node, Argument& to) { to.optional = node.boolean(); }},
    {"list", [](const Node& node, Argument& to) { to.list = node.boolean(); }},
    {"choices", read_choices},
    {"pattern", [](const Node& node, Argument& to) { to.pattern = not_empty(node, node.text()); }},
    {"min", [](const Node& node, Argument& to) { to.min = node.to_json(); }},
    {"max", [](const Node& node, Argument& to) { to.max = node.to_json(); }},
    {"max_length", [](const Node& node, Argument& to) { to.max_length = node.count(); }},
    {"flag", [](const Node& node, Argument& to) { to.flag = not_empty(node, node.text()); }},
    {"allow_dash", [](const Node& node, Argument& to) { to.allow_dash = node.boolean(); }},
    {"allow", read_word_rules},
    {"fields", [](const Node& node, Argument& to) { to.fields = not_empty(node, read_arguments(node)); }},
    {"map", [](const Node& node, Argument& to) { to.map = node.boolean(); }},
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
    {"memory", [](const Node& node, Limits& to) { to.memory = read_size(node); }},
    {"processes", [](const Node& node, Limits& to) { to.processes = node.count(); }},
    {"temp", [](const Node& node, Limits& to) { to.temp = read_size(node); }},
});

void read_example_arguments(const Node& node, Example& example) {
  if (node.kind != Node::Kind::table) node.refuse_type("a table", R"({ name = "value" })");
  example.args = node.to_json();
}

constexpr auto example_keys = std::to_array<Key<Example>>({
    {"description", [](const Node& node, Example& to) { to.description = node.text(); }},
    {"args", read_example_arguments},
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
    {"description", [](const Node& node, Op& to) { to.description = node.text(); }},
    {"run", read_run},
    {"also_named", [](const Node& node, Op& to) { to.also_named = node.texts(); }},
    {"args", [](const Node& node, Op& to) { to.arguments = read_arguments(node); }},
    {"effect",
     [](const Node& node, Op& to) { to.grants.effect = read_named(node, Effect::destructive, "effects"); }},
    {"write", [](const Node& node, Op& to) { to.grants.write = not_empty(node, node.texts()); }},
    {"read", [](const Node& node, Op& to) { to.grants.read = node.texts(); }},
    {"network", read_network},
    {"publish", read_publish},
    {"sockets", [](const Node& node, Op& to) { to.grants.sockets = node.texts(); }},
    {"env", read_env},
    {"pass_env", [](const Node& node, Op& to) { to.grants.pass_env = node.texts(); }},
    {"secrets", [](const Node& node, Op& to) { to.grants.secrets = node.texts(); }},
    {"stdin", [](const Node& node, Op& to) { to.stdin_template = node.text(); }},
    {"cwd", [](const Node& node, Op& to) { to.cwd = node.text(); }},
    {"timeout", [](const Node& node, Op& to) { to.timeout = read_duration(node); }},
    {"max_output", [](const Node& node, Op& to) { to.max_output = read_size(node); }},
    {"limits",
     [](const Node& node, Op& to) { read_keys(node, R"({ memory = "2GiB" })", limit_keys, to.limits); }},
    {"output",
     [](const Node& node, Op& to) { to.output = read_named(node, OutputFormat::image, "formats"); }},
    {"output_schema", [](const Node& node, Op& to) { to.output_schema = node.to_json(); }},
    {"exit", read_exit},
    {"must_print", [](const Node& node, Op& to) { to.must_print = not_empty(node, node.text()); }},
    {"must_not_print", [](const Node& node, Op& to) { to.must_not_print = not_empty(node, node.text()); }},
    {"check", [](const Node& node, Op& to) { to.check = node.boolean(); }},
    {"needs", [](const Node& node, Op& to) { to.needs = node.texts(); }},
    {"sandbox", [](const Node& node, Op& to) { to.grants.sandbox = node.boolean(); }},
    {"shared", [](const Node& node, Op& to) { to.grants.shared = node.boolean(); }},
    {"example", read_examples},
    {"stands_for", [](const Node& node, Op& to) { to.stands_for = not_empty(node, node.text()); }},
    {"remotes",
     [](const Node& node, Op& to) { to.remotes = read_named(node, RemoteAccess::reach, "values"); }},
});

}  // namespace

Outcome read_outcome(const Node& node) {
  if (const auto outcome = outcome_named(node.text())) return *outcome;
  node.refuse("unknown outcome " + in_quotes(node.text()),
              name_hint(node.text(), outcome_names(), "outcomes"));
}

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
