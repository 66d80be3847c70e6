#include "core/base/json_subset.hpp"

#include "core/base/json.hpp"
#include "core/base/text.hpp"

namespace opkit {
namespace {

std::string brief_json(const Json& value) {
  const std::string text = dump_json(value);
  return text.size() <= longest_quote ? text : fmt::format("{}...", utf8_head(text, longest_quote));
}

std::optional<std::string> departure_at(const std::string& place, const Json& whole, const Json& part) {
  const std::string_view name = place.empty() ? std::string_view("the value") : place;
  if (whole.is_object() && part.is_object()) {
    for (const auto& [key, wanted] : part.get_ref<const Json::object_t&>()) {
      const std::string inner = place + '.' + printable(key);
      const auto found = whole.find(key);
      if (found == whole.end()) return inner + " is missing";
      if (auto departure = departure_at(inner, *found, wanted)) return departure;
    }
    return std::nullopt;
  }
  if (whole.is_array() && part.is_array()) {
    if (whole.size() != part.size())
      return fmt::format("{} has {}, not {}", name, counted(whole.size(), "item"), part.size());
    for (std::size_t i = 0; i < part.size(); ++i) {
      const std::string inner = fmt::format("{}[{}]", place.empty() ? "." : place, i);
      if (auto departure = departure_at(inner, whole[i], part[i])) return departure;
    }
    return std::nullopt;
  }
  if (same_json(whole, part)) return std::nullopt;
  return fmt::format("{} is {}, not {}", name, brief_json(whole), brief_json(part));
}

}  // namespace

std::optional<std::string> find_departure(const Json& whole, const Json& part) {
  return departure_at("", whole, part);
}

}  // namespace opkit
