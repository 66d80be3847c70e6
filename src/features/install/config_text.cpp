#include "features/install/config_text.hpp"

#include <algorithm>
#include <map>

#include "core/base/json.hpp"

namespace opkit::install {
namespace {

// TOML has no text for an empty table whose last member went, so such a table counts as absent.
bool is_hollow(const Json& value) { return value.is_object() && std::ranges::all_of(value, is_hollow); }

std::map<std::string_view, const Json*> filled_members(const Json& object) {
  std::map<std::string_view, const Json*> members;
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    if (!is_hollow(value)) members.emplace(key, &value);
  }
  return members;
}

bool means_the_same(const Json& left, const Json& right) {
  if (!left.is_object() || !right.is_object()) return left == right;
  return std::ranges::equal(filled_members(left), filled_members(right),
                            [](const auto& one, const auto& other) {
                              return one.first == other.first && means_the_same(*one.second, *other.second);
                            });
}

}  // namespace

void set_at(Json& root, KeyPath path, const Json& value) {
  Json* place = &root;
  for (const auto& key : path) place = &(*place)[key];
  *place = value;
}

void erase_at(Json& root, KeyPath path) {
  Json* place = &root;
  for (const auto& key : path.first(path.size() - 1)) place = &(*place)[key];
  place->erase(path.back());
}

ConfigText::ConfigText(const Syntax& syntax, std::string name, std::string text, Json value)
    : syntax_(&syntax), name_(std::move(name)), text_(std::move(text)), value_(std::move(value)) {}

Result<ConfigText> ConfigText::parse(const Syntax& syntax, std::string name, std::string text) {
  if (!is_utf8(text) || text.find('\0') != std::string::npos)
    return fail(Outcome::bad_config, name + " is not UTF-8 text", "save it as UTF-8 and try again");
  auto value = syntax.parse(text);
  if (!value) {
    return fail(Outcome::bad_config, fmt::format("cannot parse {}: {}", name, value.error().message),
                "fix the file and try again; it was left as it is");
  }
  return ConfigText(syntax, std::move(name), std::move(text), std::move(*value));
}

const Json& ConfigText::at(const Strings& path) const {
  const Json* place = &value_;
  for (const auto& key : path) place = &member(*place, key);
  return *place;
}

Result<void> ConfigText::merge(const Strings& path, const Json& value) {
  if (at(path) == value) return {};
  if (value.is_object() && at(path).is_object()) {
    for (const auto& [key, inner] : value.get_ref<const Json::object_t&>()) {
      Strings deeper = path;
      deeper.push_back(key);
      if (auto merged = merge(deeper, inner); !merged) return merged;
    }
    return {};
  }
  Json expected = value_;
  set_at(expected, path, value);
  return accept(syntax_->set(text_, path, value), expected, path);
}

Result<void> ConfigText::erase(const Strings& path) {
  if (at(path).is_null()) return {};
  Json expected = value_;
  erase_at(expected, path);
  return accept(syntax_->erase(text_, path), expected, path);
}

Result<void> ConfigText::accept(std::string text, const Json& expected, const Strings& path) {
  auto value = syntax_->parse(text);
  if (!value || !means_the_same(*value, expected)) {
    return fail(Outcome::bad_config,
                fmt::format("cannot edit {} in {} without changing something else",
                            in_quotes(join(path, ".")), name_),
                "give that key once, as a plain table or object, and try again; the file was left as it is");
  }
  text_ = std::move(text);
  value_ = std::move(*value);
  return {};
}

}  // namespace opkit::install
