#include "base/json_writer.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "base/text.hpp"

namespace opkit {
namespace {

// Tells sealed text from binary data that a function returns.
constexpr std::uint64_t sealed_text = 0x6F706B6974;

constexpr auto stands_for_itself = [] {
  std::array<bool, 256> table{};
  for (std::size_t c = ' '; c <= '~'; ++c) table.at(c) = c != '"' && c != '\\';
  return table;
}();

}  // namespace

std::string& JsonWriter::next_value(rapidjson::Type type) {
  writer_.RawValue("", 0, type);
  return sink_.text;
}

void JsonWriter::add(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return stands_for_itself.at(c); })) {
    std::string& spelled = next_value(rapidjson::kStringType);
    spelled += '"';
    spelled += text;
    spelled += '"';
    return;
  }
  const std::string valid = to_utf8(text);
  writer_.String(valid.data(), static_cast<rapidjson::SizeType>(valid.size()));
}

void JsonWriter::add(const Json& value) {
  using Type = Json::value_t;
  switch (value.type()) {
    case Type::string: add(value.get_ref<const std::string&>()); return;
    case Type::boolean: add(value.get<bool>()); return;
    case Type::number_integer: add(value.get<std::int64_t>()); return;
    case Type::number_unsigned: add(value.get<std::uint64_t>()); return;
    case Type::array:
      add_array([&] {
        for (const auto& item : value.get_ref<const Json::array_t&>()) add(item);
      });
      return;
    case Type::object:
      add_object([&](const auto& put) {
        for (const auto& [key, member] : value.get_ref<const Json::object_t&>()) put(key, member);
      });
      return;
    default: break;
  }
  if (value.is_binary() && value.get_binary().subtype() == sealed_text) {
    const auto& bytes = value.get_binary();
    next_value(rapidjson::kObjectType).append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  } else if (value.is_null() || value.is_discarded()) {
    writer_.Null();
  } else {
    next_value(rapidjson::kNumberType) += value.dump();
  }
}

Json JsonWriter::sealed() const {
  const std::span bytes(reinterpret_cast<const std::uint8_t*>(sink_.text.data()), sink_.text.size());
  return Json::binary({bytes.data(), std::to_address(bytes.end())}, sealed_text);
}

}  // namespace opkit
