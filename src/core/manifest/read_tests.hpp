#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/manifest/document.hpp"
#include "core/manifest/manifest.hpp"

namespace opkit::toml_reader {

/// The keys that state what an example or a test expects.
Strings expectation_keys();

/// Reads `entry` into the object `expect`. False if it is not one of those keys.
bool read_expectation(const Node& entry, Json& expect);

/// Reads a table that has both keys of its own and expectations.
template <class Target, class Keys>
void read_keys_and_expectations(const Node& table, std::string_view sample, const Keys& keys,
                                Target& target) {
  for (const auto& entry : table.entries(sample)) {
    if (const auto row = std::ranges::find(keys, entry.key, &Key<Target>::name); row != keys.end()) {
      row->read(entry, target);
    } else if (!read_expectation(entry, target.expect)) {
      Strings known = expectation_keys();
      for (const auto& key : keys) known.emplace_back(key.name);
      entry.refuse_key(known);
    }
  }
}

/// A table of checks, such as equals, contains and json.
Json read_expected_text(const Node& node);

/// A table of files to add: their text by path.
std::map<std::string, std::string> read_files(const Node& node);

/// The steps of `setup`, each an object with `run`, or with `op` and perhaps `args`.
Json read_setup_steps(const Node& node);

// JSON Schemas: of `setup`, of a table that also takes expectations, and of a `[[test]]`.
Json setup_shape();
Json with_expectations(Json table_shape);
Json test_shape();

/// The `[[test]]` tables, as one case for each of their values. `label` names the file in their origins.
std::vector<TestCase> read_tests(const Node& list, std::string_view label);

}  // namespace opkit::toml_reader
