#include "core/manifest/read_tests.hpp"

#include <array>
#include <set>

#include "core/base/json.hpp"
#include "core/manifest/read_expectation.hpp"
#include "core/manifest/read_op.hpp"
#include "core/op/rules.hpp"

namespace opkit::toml_reader {
namespace {

constexpr std::size_t max_test_cases = 10'000;
constexpr std::size_t max_filled_bytes = 64 * mib;

void read_test_env(const Node& node, TestCase& test) {
  for (const auto& entry : node.entries(R"({ NAME = "value" })")) test.env[entry.key] = entry.text();
  if (const auto flaw = find_env_flaw(Op{.env = test.env})) node.refuse(flaw->message, flaw->hint);
}

void read_test_arguments(const Node& node, TestCase& test) {
  if (node.kind != Node::Kind::table) node.refuse_type("a table", R"({ name = "value" })");
  test.args = node.to_json();
}

constexpr auto test_keys = std::to_array<Key<TestCase>>({
    {"name", [](const Node& node, TestCase& to) { to.name = to.group = node.text(); }},
    {"run", [](const Node& node, TestCase& to) { to.run = node.texts(); }},
    {"op", [](const Node& node, TestCase& to) { to.op = node.text(); }},
    {"args", read_test_arguments},
    {"files", [](const Node& node, TestCase& to) { to.files = read_files(node); }},
    {"env", read_test_env},
    {"stdin", [](const Node& node, TestCase& to) { to.input = node.text(); }},
    {"timeout", [](const Node& node, TestCase& to) { to.timeout = read_duration(node); }},
    {"values", [](const Node& /*node*/, TestCase& /*to*/) {}},
});

TestCase read_test(const Node& table, std::string_view label) {
  TestCase test{.origin = fmt::format("{}:{}", label, table.line)};
  read_keys_and_expectations(table, R"([{ name = "..." }])", test_keys, test);
  if (test.run.empty() == test.op.empty()) {
    table.refuse("a test needs either run or op",
                 R"(give one of run = ["program", "argument"] and op = "NAME")");
  }
  if (test.op.empty() && !test.args.empty())
    table.refuse("args needs op", "put a program's arguments in run");
  if (test.expect.empty()) {
    table.refuse("the test expects nothing, so it could not fail",
                 "add one of: " + join(expectation_keys(), ", "));
  }
  if (trim(test.name).empty() || test.name.find_first_of("\r\n") != std::string::npos)
    table.refuse("a test needs a name of one line", R"(say what it shows: name = "...")");
  return test;
}

std::string as_literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (contains(R"(\.+*?()|[]{}^$-)", {&c, 1})) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

// Puts one value in place of `{value}` throughout a test's table.
struct ValueFiller {
  const Node& value;
  std::size_t& bytes;
  bool used = false;

  // `typed` holds where JSON is expected, so that a number stays one.
  void fill(Node& node, bool typed) {
    count(sizeof(Node));
    node.key = filled(node.key, false);
    if (typed && node.scalar == "{value}") {
      node.scalar = value.scalar;
      count(text().size());
      used = true;
    } else if (node.scalar.is_string()) {
      node.scalar = filled(node.text(), !typed && node.key == "matches");
    }
    for (auto& child : node.children) fill(child, typed || child.key == "json");
  }

  [[nodiscard]] std::string text() const {
    return value.scalar.is_string() ? value.text() : dump_json(value.scalar);
  }

  std::string filled(std::string_view rest, bool is_pattern) {
    constexpr std::string_view mark = "{value}";
    count(rest.size());
    std::string result;
    for (auto at = rest.find(mark); at != std::string_view::npos; at = rest.find(mark)) {
      const bool escaped = at > 0 && rest.substr(at - 1).starts_with("{{value}}");
      const std::string piece = is_pattern ? as_literal_pattern(text()) : text();
      count(piece.size());
      result += rest.substr(0, at);
      result += escaped ? "value}" : piece;
      rest.remove_prefix(at + mark.size() + (escaped ? 1 : 0));
      used = used || !escaped;
    }
    return result += rest;
  }

  void count(std::size_t more) {
    bytes += more;
    if (bytes <= max_filled_bytes) return;
    value.refuse("with their values, the tests are over " + format_size(max_filled_bytes),
                 "give fewer values");
  }
};

void read_repeated_test(const Node& table, const Node& values, std::string_view label, std::size_t& bytes,
                        std::vector<TestCase>& tests) {
  constexpr std::string_view sample = R"(["a", "b"])";
  if (values.items(sample).empty()) values.refuse("'values' is empty, so nothing would run", "fill it in");
  Node pattern = table;
  std::erase_if(pattern.children, [](const Node& entry) { return entry.key == "values"; });
  for (const auto& value : values.children) {
    if (value.kind != Node::Kind::scalar) value.refuse_type("made of strings, numbers or booleans", sample);
    ValueFiller filler{value, bytes};
    Node filled = pattern;
    for (auto& entry : filled.children) {
      if (entry.key != "name") filler.fill(entry, entry.key == "args" || entry.key == "exit_code");
    }
    if (!filler.used) values.refuse("the test never uses its values", "write {value} where each one belongs");
    TestCase& test = tests.emplace_back(read_test(filled, label));
    test.name += fmt::format(" [{}]", value.scalar.is_string() ? in_quotes(value.text()) : filler.text());
    if (tests.size() > max_test_cases) return;
  }
}

}  // namespace

std::vector<TestCase> read_tests(const Node& list, std::string_view label) {
  if (list.kind != Node::Kind::list)
    list.refuse("'test' must be a list of tables", "start each one with [[test]], in double brackets");
  std::vector<TestCase> tests;
  std::set<std::string> names;
  std::size_t bytes = 0;
  for (const auto& table : list.children) {
    if (const auto values = std::ranges::find(table.children, "values", &Node::key);
        values != table.children.end()) {
      read_repeated_test(table, *values, label, bytes, tests);
    } else {
      tests.push_back(read_test(table, label));
    }
    if (tests.size() > max_test_cases)
      table.refuse(fmt::format("there are more than {} test cases", max_test_cases), "split the workspace");
    if (!names.insert(tests.back().group).second)
      table.refuse("there is already a test named " + in_quotes(tests.back().group), "rename one of them");
  }
  return tests;
}

}  // namespace opkit::toml_reader
