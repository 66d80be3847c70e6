#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/op/names.hpp"
#include "opkit/json.hpp"

// A TOML document in written order, with line numbers. Readers throw `Mistake`, which every caller
// must turn into an error.
namespace opkit::toml_reader {

inline constexpr std::size_t max_bytes = 4 * mib;

struct Mistake : std::exception {
  Mistake(std::size_t at, std::string what_is_wrong, std::string fix)
      : line(at), message(std::move(what_is_wrong)), hint(std::move(fix)) {}
  [[nodiscard]] Error in_file(std::string_view label) const {
    return {Outcome::bad_config, fmt::format("{}:{}: {}", label, line, message), hint};
  }

  std::size_t line;
  std::string message;
  std::string hint;
};

struct Node {
  enum class Kind : std::uint8_t { scalar, list, table };

  Kind kind = Kind::scalar;
  std::string key;  ///< The items of a list have the list's key.
  std::size_t line = 1;
  Json scalar;
  std::vector<Node> children;

  /// Throws a mistake at this line.
  [[noreturn]] void refuse(std::string message, std::string hint) const;
  /// Throws "'key' must be `wanted`, not ...".
  [[noreturn]] void refuse_type(std::string_view wanted, std::string_view sample) const;
  /// Throws "unknown key", with the nearest known one.
  [[noreturn]] void refuse_key(const Strings& known) const;

  // Each refuses a value of another type; `sample` shows a right one.
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::uint64_t count() const;
  [[nodiscard]] Strings texts() const;
  [[nodiscard]] const std::vector<Node>& items(std::string_view sample) const;
  [[nodiscard]] const std::vector<Node>& entries(std::string_view sample) const;

  [[nodiscard]] Json to_json() const;

  /// The line of the deepest node that exists along a dotted path.
  [[nodiscard]] std::size_t line_of(std::string_view path) const;
};

Node parse_document(std::string_view text);

/// The position of the last character of the string that opens at `start`.
std::size_t end_of_string(std::string_view text, std::size_t start);

/// How one key of a table is read into a `Target`.
template <class Target>
struct Key {
  std::string_view name;
  void (*read)(const Node& node, Target& target);
  // The keys of a manifest have these two, for its JSON Schema.
  Json (*shape)() = nullptr;
  std::string_view help{};
};

/// Reads every entry of `table` by its row in `keys`, and refuses one that has no row.
template <class Target, class Keys>
void read_keys(const Node& table, std::string_view sample, const Keys& keys, Target& target) {
  for (const auto& entry : table.entries(sample)) {
    const auto row = std::ranges::find(keys, entry.key, &Key<Target>::name);
    if (row == keys.end()) entry.refuse_key(names_of(keys));
    row->read(entry, target);
  }
}

}  // namespace opkit::toml_reader
