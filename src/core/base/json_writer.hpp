#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <string>
#include <string_view>
#include <utility>

#include "opkit/json.hpp"

namespace opkit {

/// Spells JSON on one line. Building a result and having the library spell it took half of a function's
/// call. Invalid UTF-8 becomes U+FFFD.
class JsonWriter {
 public:
  static constexpr std::size_t usual_message = 1000;

  explicit JsonWriter(std::size_t room = usual_message) { text_.reserve(room); }

  void add(std::string_view text);
  void add(const std::string& text) { add(std::string_view(text)); }
  void add(const Json& value);
  void add(std::same_as<bool> auto truth) { text_ += truth ? "true" : "false"; }
  template <std::integral Number>
    requires(!std::same_as<Number, bool>)
  void add(Number number) {
    std::array<char, 20> digits{};
    text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr - digits.data());
  }

  /// `members` gets a function to call with each key and its value.
  template <class Members>
  void add_object(const Members& members) {
    char before = '{';
    members([&](std::string_view key, const auto& value) {
      text_ += std::exchange(before, ',');
      add(key);
      text_ += ':';
      add(value);
    });
    text_ += before == ',' ? "}" : "{}";
  }

  /// `add_item` adds one value for each of `items`.
  template <class Items, class AddItem>
  void add_array(const Items& items, const AddItem& add_item) {
    char before = '[';
    for (const auto& item : items) {
      text_ += std::exchange(before, ',');
      add_item(item);
    }
    text_ += before == ',' ? "]" : "[]";
  }

  [[nodiscard]] std::string text() && { return std::move(text_); }
  /// The text as a value that can be placed in others. Only a writer can look into it.
  [[nodiscard]] Json sealed() const;

 private:
  void add_escaped(std::string_view text);

  std::string text_;
};

}  // namespace opkit
