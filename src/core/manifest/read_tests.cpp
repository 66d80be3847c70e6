#include "core/manifest/read_tests.hpp"

#include <array>
#include <set>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/manifest/read_op.hpp"
#include "core/manifest/shapes.hpp"
#include "core/op/names.hpp"
#include "core/op/rules.hpp"

namespace opkit::toml_reader {
namespace {

void read_one_or_more_texts(const Node& node, Json& to) {
  const Json texts = node.kind == Node::Kind::list ? Json(node.texts()) : Json(node.text());
  if (texts.empty() || std::ranges::any_of(texts, [](const Json& text) {
        return text.is_string() && text.get_ref<const std::string&>().empty();
      })) {
    node.refuse(in_quotes(node.key) + " is empty, so it checks nothing",
                R"(fill it in; equals = "" expects no output)");
  }
  to[node.key] = texts;
}

void read_json_part(const Node& node, Json& to) {
  if (node.kind == Node::Kind::table && node.children.empty())
    node.refuse(in_quotes(node.key) + " is empty, so it checks nothing", "give the keys that must be there");
  to[node.key] = node.to_json();
}

// Where `values` may fill in what is otherwise no string.
Json or_a_value(Json schema) { return shape::either(std::move(schema), shape::one_of({"{value}"})); }

constexpr auto stream_keys = std::to_array<Key<Json>>({
    {"equals", [](const Node& node, Json& to) { to[node.key] = node.text(); }, shape::text,
     "It is exactly this text"},
    {"contains", read_one_or_more_texts, shape::text_or_texts, "It holds each of these"},
    {"lacks", read_one_or_more_texts, shape::text_or_texts, "It holds none of these"},
    {"matches", read_one_or_more_texts, shape::text_or_texts, "It holds a match of each RE2 pattern"},
    {"json", [](const Node& node, Json& to) { to[node.key] = node.to_json(); }, shape::any,
     "It is one JSON value equal to this"},
    {"json_contains", read_json_part, shape::any, "The same, but its objects may have further keys"},
    {"jq", read_one_or_more_texts, shape::text_or_texts, "Each jq filter gives true, and nothing else"},
});

Json checks_shape() { return shape::table(stream_keys); }

void read_expected_code(const Node& node, Json& to) {
  constexpr int highest_code = 255;
  if (!node.scalar.is_number_integer() || node.scalar < 0 || node.scalar > highest_code) {
    node.refuse_type("an integer from 0 to 255", "1");
  }
  to[node.key] = node.scalar;
}

void read_changed_paths(const Node& node, Json& to) {
  to[node.key] = node.kind == Node::Kind::list ? node.texts() : Strings{node.text()};
}

constexpr auto change_keys =
    std::to_array<Key<Json>>({{"added", read_changed_paths, shape::text_or_texts, "New paths"},
                              {"modified", read_changed_paths, shape::text_or_texts, "Changed paths"},
                              {"deleted", read_changed_paths, shape::text_or_texts, "Removed paths"}});

void read_expected_changes(const Node& node, Json& to) {
  Json& changes = to[node.key] = Json::object();
  if (node.scalar != "none") read_keys(node, R"({ added = ["file"] }, or as "none")", change_keys, changes);
}

// The key of `entry` as a path below the workspace, without "." parts.
std::string read_inner_path(const Node& entry) {
  Strings parts;
  for (const auto part : split(entry.key, '/')) {
    if (part != ".") parts.emplace_back(part);
  }
  if (parts.empty() || entry.key.starts_with('/') || entry.key.ends_with('/') ||
      entry.key.find('\0') != std::string::npos || std::ranges::count(parts, "..") > 0) {
    entry.refuse(in_quotes(entry.key) + " is not a file in the workspace",
                 R"(give a relative path without "..", such as "data/in.txt")");
  }
  return join(parts, "/");
}

void read_expected_content(const Node& node, Json& to) {
  for (const auto& file : node.entries(R"({ "out.txt" = { contains = "..." } })")) {
    to[node.key][read_inner_path(file)] =
        file.scalar.is_string() ? Json{{"equals", file.text()}} : read_expected_text(file);
  }
}

void read_idempotence(const Node& node, Json& to) {
  if (node.boolean()) to[node.key] = true;
}

constexpr auto expectation_rows = std::to_array<Key<Json>>({
    {"outcome", [](const Node& node, Json& to) { to[node.key] = traits(read_outcome(node)).name; },
     [] { return or_a_value(shape::one_of(outcome_names())); }, "How the call ends; by default ok or empty"},
    {"exit_code", read_expected_code, [] { return or_a_value(shape::integer(0, UINT8_MAX)); },
     "The program's own exit code"},
    {"stdout", [](const Node& node, Json& to) { to[node.key] = read_expected_text(node); }, checks_shape,
     "Checks of standard output"},
    {"stderr", [](const Node& node, Json& to) { to[node.key] = read_expected_text(node); }, checks_shape,
     "Checks of standard error"},
    {"changes", read_expected_changes,
     [] { return shape::either(shape::one_of({"none"}), shape::table(change_keys)); },
     "Every change to files, or none"},
    {"content", read_expected_content,
     [] { return shape::table_of(shape::either(shape::text(), checks_shape())); },
     "By path, a file's text after the run, or checks of it"},
    {"idempotent", read_idempotence, shape::boolean, "A second run must change nothing"},
});

constexpr std::size_t max_test_cases = 10'000;
constexpr std::size_t max_filled_bytes = 64 * mib;

void read_test_env(const Node& node, TestCase& test) {
  for (const auto& entry : node.entries(R"({ NAME = "value" })")) test.env[entry.key] = entry.text();
  if (const auto flaw = find_env_flaw(Op{.env = test.env})) node.refuse(flaw->message, flaw->hint);
}

Json arguments_in_table(const Node& node) {
  if (node.kind != Node::Kind::table) node.refuse_type("a table", R"({ name = "value" })");
  return node.to_json();
}

constexpr auto step_keys = std::to_array<Key<Json>>({
    {"op", [](const Node& node, Json& to) { to[node.key] = node.text(); }, shape::text, "The op to call"},
    {"args", [](const Node& node, Json& to) { to[node.key] = arguments_in_table(node); }, shape::any_table,
     "Its arguments"},
});

constexpr auto test_keys = std::to_array<Key<TestCase>>({
    {"name", [](const Node& node, TestCase& to) { to.name = to.group = node.text(); }, shape::text,
     "What the test shows; unique"},
    {"run", [](const Node& node, TestCase& to) { to.run = node.texts(); }, shape::texts,
     "A program and its arguments"},
    {"op", [](const Node& node, TestCase& to) { to.op = node.text(); }, shape::text,
     "In place of run: the op to call"},
    {"args", [](const Node& node, TestCase& to) { to.args = arguments_in_table(node); }, shape::any_table,
     "The op's arguments"},
    {"setup", [](const Node& node, TestCase& to) { to.setup = read_setup_steps(node); }, setup_shape,
     "Commands or ops that run first, on the same view"},
    {"files", [](const Node& node, TestCase& to) { to.files = read_files(node); }, shape::table_of_texts,
     "Text by path, added to the view"},
    {"env", read_test_env, shape::table_of_texts, "Variables"},
    {"stdin", [](const Node& node, TestCase& to) { to.input = node.text(); }, shape::text, "Standard input"},
    {"timeout", [](const Node& node, TestCase& to) { to.timeout = read_duration(node); }, shape::quantity,
     "Such as 30s or 5m"},
    {"values", [](const Node& /*node*/, TestCase& /*to*/) {},
     [] { return shape::list_of(shape::either(shape::quantity(), shape::boolean())); },
     "Repeats the test with each in place of {value}"},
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
    for (auto& child : node.children)
      fill(child, typed || is_one_of(child.key, {"json", "json_contains"}) ||
                      (node.key == "setup" && child.key == "args"));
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

Json read_expected_text(const Node& node) {
  Json expected = Json::object();
  read_keys(node, R"({ contains = "..." })", stream_keys, expected);
  if (expected.empty()) node.refuse(in_quotes(node.key) + " expects nothing", R"(add contains = "...")");
  return expected;
}

std::map<std::string, std::string> read_files(const Node& node) {
  std::map<std::string, std::string> files;
  for (const auto& file : node.entries(R"({ "in.txt" = "..." })")) {
    if (file.kind == Node::Kind::table) {
      file.refuse(in_quotes(file.key) + " is a table, not a file's text",
                  R"(put a name with a dot in quotes: files."in.txt" = "...")");
    }
    if (!files.emplace(read_inner_path(file), file.text()).second)
      file.refuse(in_quotes(file.key) + " is given twice", "keep one of them");
  }
  return files;
}

Json read_setup_steps(const Node& node) {
  constexpr std::string_view sample =
      R"([["program", "argument"], { op = "NAME", args = { name = "value" } }])";
  Json steps = Json::array();
  for (const auto& item : node.items(sample)) {
    Json step = Json::object();
    if (item.kind == Node::Kind::scalar) item.refuse_type("made of lists and tables", sample);
    if (item.kind == Node::Kind::table) read_keys(item, sample, step_keys, step);
    if (item.kind == Node::Kind::list) step["run"] = item.texts();
    if (member(step, "run").empty() && text_member(step, "op").empty())
      item.refuse("a step of setup names neither a program nor an op",
                  fmt::format("write it as setup = {}", sample));
    steps.push_back(std::move(step));
  }
  return steps;
}

Json setup_shape() { return shape::list_of(shape::either(shape::texts(), shape::table(step_keys, {"op"}))); }

Json with_expectations(Json table_shape) {
  table_shape["properties"].update(shape::table(expectation_rows)["properties"]);
  return table_shape;
}

Json test_shape() { return with_expectations(shape::table(test_keys, {"name"})); }

Strings expectation_keys() { return names_of(expectation_rows); }

bool read_expectation(const Node& entry, Json& expect) {
  const auto* const row = std::ranges::find(expectation_rows, entry.key, &Key<Json>::name);
  if (row == expectation_rows.end()) return false;
  row->read(entry, expect);
  return true;
}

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
