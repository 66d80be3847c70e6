#include "features/contract/cases.hpp"

#include <algorithm>

#include "core/op/names.hpp"
#include "features/contract/expectation.hpp"

namespace opkit::contract {

Result<std::vector<TestCase>> collect_cases(const Manifest& manifest) {
  std::vector<TestCase> cases;
  for (const auto& op : manifest.catalog.ops) {
    std::size_t number = 0;
    for (const auto& example : op.examples) {
      cases.push_back({.name = fmt::format("{}#{}", op.name, ++number),
                       .group = op.name,
                       .origin = op.origin,
                       .op = op.name,
                       .args = example.args,
                       .expect = example.expect});
    }
  }
  cases.insert(cases.end(), manifest.tests.begin(), manifest.tests.end());
  for (const auto& test : cases) {
    if (const auto flaw = pattern_flaw(test.expect); !flaw.empty()) {
      return fail(Outcome::bad_config,
                  fmt::format("{}: {}: matches is wrong: {}", test.origin, test.name, flaw),
                  "patterns use RE2 syntax");
    }
    if (test.op.empty()) continue;
    if (const auto op = manifest.catalog.find(test.op); !op)
      return fail(Outcome::bad_config, fmt::format("{}: {}", test.origin, op.error().message),
                  op.error().hint);
  }
  return cases;
}

Result<std::vector<TestCase>> select_cases(std::vector<TestCase> cases, const Strings& names) {
  if (cases.empty()) {
    return fail(Outcome::not_found, "there are no tests, so nothing has passed",
                "add a [[test]] or an [[op.NAME.example]] to opkit.toml");
  }
  const auto selects = [](const std::string& name, const TestCase& test) {
    return !name.empty() && (name == test.name || name == test.group || name == test.op);
  };
  for (const auto& name : names) {
    if (std::ranges::any_of(cases, [&](const TestCase& test) { return selects(name, test); })) continue;
    Strings groups;
    for (const auto& test : cases) {
      if (groups.empty() || groups.back() != test.group) groups.push_back(test.group);
    }
    return fail(Outcome::invalid, "no test is named " + in_quotes(name), name_hint(name, groups, "tests"));
  }
  std::erase_if(cases, [&](const TestCase& test) {
    return !names.empty() &&
           std::ranges::none_of(names, [&](const auto& name) { return selects(name, test); });
  });
  return cases;
}

}  // namespace opkit::contract
