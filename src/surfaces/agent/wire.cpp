#include "surfaces/agent/wire.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/op/names.hpp"

namespace opkit::agent {

Result<Wire> find_wire(std::string_view name) {
  Strings known;
  for (const auto make : {chat_wire, responses_wire, anthropic_wire}) {
    Wire wire = make();
    if (wire.name == name) return wire;
    known.emplace_back(wire.name);
  }
  return fail(Outcome::invalid, "unknown API " + in_quotes(name), name_hint(name, known, "APIs"));
}

Strings bearer_headers(const std::string& key) {
  return key.empty() ? Strings{} : Strings{"Authorization: Bearer " + key};
}

std::uint64_t count_member(const Json& object, std::string_view key) {
  constexpr double most = 1e12;  // So that no sum overflows.
  const Json& value = member(object, key);
  return value.is_number() ? static_cast<std::uint64_t>(std::clamp(value.get<double>(), 0.0, most)) : 0;
}

void limit_parts(std::size_t count) {
  if (count > max_parts) throw std::length_error(fmt::format("a turn has over {} parts", max_parts));
}

// NOLINTNEXTLINE(misc-no-recursion): parse_json bounds the depth.
void merge_delta(Json& whole, std::string_view key, const Json& piece) {
  if (piece.is_null()) return;
  Json& target = whole[std::string(key)];
  limit_parts(whole.size());
  if (piece.is_object()) {
    if (!target.is_object()) target = Json::object();
    for (const auto& field : piece.items()) merge_delta(target, field.key(), field.value());
  } else if (piece.is_array() && target.is_array()) {
    target.insert(target.end(), piece.begin(), piece.end());
  } else if (piece.is_string() && target.is_string()) {
    // A label, such as a role or an id, may come again with every piece. Prose may repeat itself.
    const bool is_prose = is_one_of(
        key, {"content", "text", "thinking", "reasoning", "reasoning_content", "summary", "refusal"});
    if (is_prose || target != piece) target.get_ref<std::string&>() += piece.get_ref<const std::string&>();
  } else {
    target = piece;
  }
}

Result<Json> parse_arguments(std::string_view text) {
  if (trim(text).empty()) return Json::object();
  auto parsed = parse_json(text);
  if (parsed && parsed->is_null()) return Json::object();
  if (parsed && parsed->is_object()) return parsed;
  return fail(Outcome::invalid,
              fmt::format("the arguments {} are not a JSON object{}", in_quotes(text),
                          parsed ? "" : ": " + parsed.error().message),
              "call it again with one JSON object");
}

std::string arguments_text(const Json& arguments) {
  if (arguments.is_null()) return {};
  return arguments.is_string() ? arguments.get<std::string>() : dump_json(arguments);
}

std::string replayed_arguments(const ToolCall& call) {
  const auto parsed = parse_json(call.arguments);
  return parsed && parsed->is_object() ? call.arguments : "{}";
}

}  // namespace opkit::agent
