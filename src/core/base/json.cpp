#include "core/base/json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/base/request_json.hpp"

namespace opkit {
namespace {

// The library's own builder looks each key up in a list, which is quadratic, and has no depth limit.
class JsonBuilder {
 public:
  explicit JsonBuilder(std::size_t most_values = std::numeric_limits<std::size_t>::max())
      : most_values_(most_values) {
    constexpr std::size_t usual = 16;
    keys_.reserve(usual);
    pending_.reserve(usual);
    open_.reserve(usual);
  }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(Json::number_integer_t value) { return add(value); }
  bool number_unsigned(Json::number_unsigned_t value) { return add(value); }
  bool number_float(double value, const std::string& text) {
    rounded_integer |= text.find_first_not_of("-0123456789") == std::string::npos;
    return add(value);
  }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(Json::binary_t& /*value*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(); }
  bool start_array(std::size_t /*size*/) { return open(); }

  bool key(std::string& name) {
    keys_.push_back(std::move(name));
    return true;
  }

  bool end_array() {
    const auto items = innermost();
    return close(Json::array_t(std::make_move_iterator(items.begin()), std::make_move_iterator(items.end())));
  }

  bool end_object() {
    const auto values = innermost();
    const auto keys = std::span(keys_).last(values.size());
    Json object = object_for(keys.size());
    auto& members = object.get_ref<Json::object_t&>();
    constexpr std::size_t few_keys = 16;
    std::unordered_map<std::string_view, Json*> seen;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (keys.size() <= few_keys) {
        members[keys[i]] = std::move(values[i]);
        continue;
      }
      auto& slot = seen[keys[i]];
      if (slot == nullptr) slot = &members.emplace_back(keys[i], nullptr).second;
      *slot = std::move(values[i]);
    }
    keys_.resize(keys_.size() - keys.size());
    return close(std::move(object));
  }

  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& cause) {
    std::string_view words = cause.what();
    words.remove_prefix(words.find("] ") + 2);
    // The library quotes the input, which may be huge or secret.
    problem = words.substr(0, words.find("; last read"));
    return false;
  }

  Json root;
  std::string problem;
  bool rounded_integer = false;

 private:
  std::span<Json> innermost() { return std::span(pending_).subspan(open_.back()); }

  bool close(Json container) {
    pending_.resize(open_.back());
    open_.pop_back();
    return add(std::move(container));
  }

  bool open() {
    if (open_.size() == max_json_depth) {
      problem = fmt::format("nested more than {} levels deep", max_json_depth);
      return false;
    }
    open_.push_back(pending_.size());
    return true;
  }

  bool add(Json value) {
    if (++values_ > most_values_) {
      problem = fmt::format("more than {} values", most_values_);
      return false;
    }
    if (open_.empty()) {
      root = std::move(value);
    } else {
      pending_.push_back(std::move(value));
    }
    return true;
  }

  std::vector<std::string> keys_;  // Of all open objects.
  std::vector<Json> pending_;      // The values of all open containers.
  std::vector<std::size_t> open_;  // Where each container's values start.
  std::size_t values_ = 0;
  std::size_t most_values_;
};

Result<Json> parse_with(JsonBuilder& builder, std::string_view text) {
  // The library takes a NUL for the end of the input and would ignore the rest.
  if (text.find('\0') != std::string_view::npos)
    return fail(Outcome::invalid, "not JSON: it holds a NUL byte");
  if (!Json::sax_parse(text, &builder)) return fail(Outcome::invalid, "not JSON: " + builder.problem);
  return {std::move(builder.root)};
}

}  // namespace

Result<Json> parse_json(std::string_view text) {
  JsonBuilder builder;
  return parse_with(builder, text);
}

Result<Json> parse_request_json(std::string_view text) {
  JsonBuilder builder(max_request_values);
  return parse_with(builder, text);
}

Result<std::optional<Json>> parse_exact_json(std::string_view text) {
  JsonBuilder builder;
  auto value = parse_with(builder, text);
  if (!value) return fail(value.error());
  if (builder.rounded_integer) return std::optional<Json>();
  return std::optional<Json>(std::in_place, std::move(*value));
}

bool same_json(const Json& left, const Json& right) {
  if (left.is_number() && right.is_number()) return left.get<long double>() == right.get<long double>();
  if (left.type() != right.type() || left.size() != right.size()) return false;
  if (left.is_array()) return std::equal(left.begin(), left.end(), right.begin(), same_json);
  if (!left.is_object()) return left == right;
  // An object looks its keys up in a list, which would be quadratic here.
  std::unordered_map<std::string_view, const Json*> others;
  for (const auto& [key, value] : right.get_ref<const Json::object_t&>()) others.emplace(key, &value);
  return std::ranges::all_of(left.get_ref<const Json::object_t&>(), [&](const auto& entry) {
    const auto other = others.find(entry.first);
    return other != others.end() && same_json(entry.second, *other->second);
  });
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

const Json& member(const Json& object, std::string_view key) {
  static const Json missing;
  if (!object.is_object()) return missing;
  for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
    if (name == key) return value;
  }
  return missing;
}

const std::string& text_member(const Json& object, std::string_view key) {
  static const std::string missing;
  const Json& value = member(object, key);
  return value.is_string() ? value.get_ref<const std::string&>() : missing;
}

}  // namespace opkit
