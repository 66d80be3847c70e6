#pragma once

#include <rapidjson/writer.h>

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include "opkit/json.hpp"

namespace opkit {

/// Spells JSON on one line, for values that would take longer to build than to write.
/// Invalid UTF-8 becomes U+FFFD.
class JsonWriter {
 public:
  /// Room for a usual message.
  static constexpr std::size_t message_size = 1000;

  explicit JsonWriter(std::size_t room = message_size) { sink_.text.reserve(room); }
  JsonWriter(const JsonWriter&) = delete;
  JsonWriter& operator=(const JsonWriter&) = delete;

  void add(std::string_view text);
  void add(const std::string& text) { add(std::string_view(text)); }
  void add(const Json& value);
  template <std::integral Number>
  void add(Number number) {
    if constexpr (std::same_as<Number, bool>) {
      writer_.Bool(number);
    } else if constexpr (std::signed_integral<Number>) {
      writer_.Int64(number);
    } else {
      writer_.Uint64(number);
    }
  }

  /// `members` gets a function to call with each key and its value.
  template <class Members>
  void add_object(const Members& members) {
    writer_.StartObject();
    members([this](std::string_view key, const auto& value) {
      add(key);
      add(value);
    });
    writer_.EndObject();
  }

  template <class Items>
  void add_array(const Items& items) {
    writer_.StartArray();
    items();
    writer_.EndArray();
  }

  [[nodiscard]] std::string text() && { return std::move(sink_.text); }
  /// The text as a value that can be placed in others. Only a writer can look into it.
  [[nodiscard]] Json sealed() const;

 private:
  // NOLINTBEGIN(readability-identifier-naming): RapidJSON names these.
  struct Sink {
    using Ch = char;
    void Put(char c) { text.push_back(c); }
    void Flush() {}
    std::string text;
  };
  // NOLINTEND(readability-identifier-naming)

  /// Where a value's own text goes, after the comma or colon before it.
  std::string& next_value(rapidjson::Type type);

  Sink sink_;
  rapidjson::CrtAllocator allocator_;
  rapidjson::Writer<Sink> writer_{sink_, &allocator_};
};

}  // namespace opkit
