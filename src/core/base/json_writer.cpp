#include "core/base/json_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>

#include "core/base/text.hpp"

namespace opkit {
namespace {

// Tells sealed text from binary data that a function returns.
constexpr std::uint64_t sealed_text = 0x6F706B6974;

bool needs_escape(unsigned char c) { return c < ' ' || c == '"' || c == '\\'; }

constexpr auto is_plain_ascii = [] {
  std::array<bool, 256> table{};
  for (std::size_t c = ' '; c <= '~'; ++c) table.at(c) = c != '"' && c != '\\';
  return table;
}();

}  // namespace

void JsonWriter::add(std::string_view text) {
  const auto* end = std::ranges::find_if_not(text, [](unsigned char c) { return is_plain_ascii.at(c); });
  const std::string_view plain(text.begin(), end);
  text_ += '"';
  text_ += plain;
  if (end != text.end()) add_escaped(to_utf8(text.substr(plain.size())));
  text_ += '"';
}

void JsonWriter::add_escaped(std::string_view text) {
  constexpr std::string_view named = "\n\"\\\t\r\b\f";
  constexpr std::string_view names = "n\"\\trbf";
  while (true) {
    const std::size_t run = std::ranges::find_if(text, needs_escape) - text.begin();
    text_ += text.substr(0, run);
    if (run == text.size()) return;
    text_ += '\\';
    if (const auto at = named.find(text[run]); at != std::string_view::npos) {
      text_ += names[at];
    } else {
      text_ += fmt::format("u{:04x}", static_cast<int>(text[run]));
    }
    text.remove_prefix(run + 1);
  }
}

void JsonWriter::add(const Json& value) {
  if (value.is_string()) {
    add(value.get_ref<const std::string&>());
  } else if (value.is_number_unsigned()) {
    add(value.get<std::uint64_t>());
  } else if (value.is_number_integer()) {
    add(value.get<std::int64_t>());
  } else if (value.is_boolean()) {
    add(value.get<bool>());
  } else if (value.is_null()) {
    text_ += "null";
  } else if (value.is_array()) {
    add_array(value.get_ref<const Json::array_t&>(), [this](const Json& item) { add(item); });
  } else if (value.is_object()) {
    add_object([&](const auto& put) {
      for (const auto& [key, member] : value.get_ref<const Json::object_t&>()) put(key, member);
    });
  } else if (value.is_binary() && value.get_binary().subtype() == sealed_text) {
    text_.append(reinterpret_cast<const char*>(value.get_binary().data()), value.get_binary().size());
  } else {
    text_ += value.dump();
  }
}

Json JsonWriter::sealed() const {
  const std::span bytes(reinterpret_cast<const std::uint8_t*>(text_.data()), text_.size());
  return Json::binary({bytes.data(), std::to_address(bytes.end())}, sealed_text);
}

}  // namespace opkit
