#include "features/eval/cases.hpp"

#include <array>
#include <set>

#include "core/base/json.hpp"
#include "core/manifest/read_op.hpp"
#include "core/manifest/read_tests.hpp"
#include "core/op/expand.hpp"
#include "core/op/names.hpp"
#include "features/contract/expectation.hpp"

namespace opkit::eval {
namespace {

using toml_reader::Key;
using toml_reader::Node;

const std::string& filled_text(const Node& node) {
  if (trim(node.text()).empty()) node.refuse(in_quotes(node.key) + " is empty", "fill it in");
  return node.text();
}

constexpr auto pattern_keys = std::to_array<Key<CallPattern>>({
    {"op", [](const Node& node, CallPattern& to) { to.op = filled_text(node); }},
    {"args",
     [](const Node& node, CallPattern& to) {
       for (const auto& entry : node.entries(R"({ id = "lentils" })")) to.args[entry.key] = entry.to_json();
     }},
    {"mentions", [](const Node& node, CallPattern& to) { to.mentions = filled_text(node); }},
    {"outcome", [](const Node& node, CallPattern& to) { to.outcome = toml_reader::read_outcome(node); }},
});

std::vector<CallPattern> read_patterns(const Node& node) {
  std::vector<CallPattern> patterns;
  for (const auto& item : node.items(R"([{ op = "show" }])")) {
    read_keys(item, R"({ op = "show" })", pattern_keys, patterns.emplace_back());
    if (node.key == "forbid" && patterns.back().outcome)
      item.refuse("a forbidden call has no outcome", "remove it: the attempt counts, however it ends");
  }
  if (patterns.empty())
    node.refuse(in_quotes(node.key) + " is empty, so it checks nothing",
                R"(forbid = [{ op = "*" }] allows no call)");
  return patterns;
}

void read_case_expectation(const Node& node, Case& to) { toml_reader::read_expectation(node, to.expect); }

void read_answer(const Node& node, Case& to) { to.expect[node.key] = toml_reader::read_expected_text(node); }

void read_case_files(const Node& node, Case& to) { to.files = toml_reader::read_files(node); }

constexpr auto case_keys = std::to_array<Key<Case>>({
    {"name", [](const Node& node, Case& to) { to.name = filled_text(node); }},
    {"task", [](const Node& node, Case& to) { to.task = filled_text(node); }},
    {"skill", [](const Node& node, Case& to) { to.needs_skill = node.boolean(); }},
    {"calls", [](const Node& node, Case& to) { to.calls = read_patterns(node); }},
    {"forbid", [](const Node& node, Case& to) { to.forbidden = read_patterns(node); }},
    {"answer", read_answer},
    {"changes", read_case_expectation},
    {"content", read_case_expectation},
    {"files", read_case_files},
});

Case read_case(const Node& table) {
  Case one{.source = table.to_json()};
  read_keys(table, "[[case]]", case_keys, one);
  if (one.name.empty()) table.refuse("the case has no name", R"(add name = "...")");
  if (one.task.empty()) table.refuse("the case has no task", R"(add task = "...", which the model is given)");
  if (one.calls.empty() && one.forbidden.empty() && one.expect.empty())
    table.refuse("the case expects nothing", "add calls, forbid, answer, changes or content");
  const Json texts{{"stdout", member(one.expect, "answer")}, {"content", member(one.expect, "content")}};
  if (const auto flaw = contract::pattern_flaw(texts); !flaw.empty())
    table.refuse(flaw, "write it in RE2 syntax");
  if (contract::needs_jq(texts))
    table.refuse("only `opkit test` has the check jq", "use json or json_contains");
  return one;
}

Cases read_cases(const Node& document, std::string_view label) {
  Cases cases;
  std::set<std::string> names;
  for (const auto& entry : document.entries("")) {
    if (entry.key != "case") entry.refuse_key({"case"});
    for (const auto& table : entry.items("[[case]]")) {
      if (cases.size() == max_cases)
        table.refuse(fmt::format("there are over {} cases", max_cases), "split the file");
      Case& one = cases.emplace_back(read_case(table));
      one.origin = fmt::format("{}:{}", label, table.line);
      if (!names.insert(one.name).second)
        table.refuse("a second case is named " + in_quotes(one.name), "rename it");
    }
  }
  if (cases.empty()) document.refuse("there are no cases", "add a [[case]] with a name and a task");
  return cases;
}

Result<void> check_pattern(const CallPattern& pattern, const Catalog& catalog) {
  if (pattern.op == any_op) return {};
  const auto op = catalog.find(pattern.op);
  if (!op) return fail(op.error());
  for (const auto& given : pattern.args.items()) {
    if (argument_named(**op, given.key()) != nullptr) continue;
    return fail(Outcome::invalid, fmt::format("{} has no argument {}", pattern.op, in_quotes(given.key())),
                fmt::format("`opkit describe {}` lists them", pattern.op));
  }
  return {};
}

}  // namespace

Result<Cases> parse_cases(std::string_view text, std::string_view label) {
  try {
    return read_cases(toml_reader::parse_document(text), label);
  } catch (const toml_reader::Mistake& mistake) {
    return fail(mistake.in_file(label));
  }
}

Result<Cases> select_cases(Cases cases, const Strings& names) {
  const Strings known = names_of(cases);
  for (const auto& name : names) {
    if (std::ranges::count(known, name) > 0) continue;
    const auto nearest = nearest_name(name, known);
    return fail(Outcome::invalid, "there is no case " + in_quotes(name),
                nearest ? fmt::format("did you mean '{}'?", *nearest) : "--dry-run lists the cases");
  }
  if (!names.empty())
    std::erase_if(cases, [&](const Case& one) { return std::ranges::count(names, one.name) == 0; });
  return cases;
}

Result<void> check_against(const Cases& cases, const Catalog& catalog) {
  for (const auto& one : cases) {
    for (const auto* patterns : {&one.calls, &one.forbidden}) {
      for (const auto& pattern : *patterns) {
        if (const auto sound = check_pattern(pattern, catalog); !sound)
          return fail(Outcome::bad_config, one.origin + ": " + sound.error().message, sound.error().hint);
      }
    }
  }
  return {};
}

}  // namespace opkit::eval
