#include "core/manifest/document.hpp"

#include "core/base/json.hpp"
#include "core/op/names.hpp"

namespace opkit::toml_reader {
namespace {

std::string node_in_words(const Node& node) {
  if (node.kind == Node::Kind::table) return "a table";
  if (node.kind == Node::Kind::list) return "a list";
  return node.scalar.is_string() ? "a string" : dump_json(node.scalar);
}

}  // namespace

void Node::refuse(std::string message, std::string hint) const {
  throw Mistake(line, std::move(message), std::move(hint));
}

void Node::refuse_type(std::string_view wanted, std::string_view sample) const {
  refuse(fmt::format("{} must be {}, not {}", in_quotes(key), wanted, node_in_words(*this)),
         fmt::format("write it as {} = {}", printable(utf8_head(key, 100)), sample));
}

void Node::refuse_key(const Strings& known) const {
  refuse("unknown key " + in_quotes(key), name_hint(key, known, "keys here"));
}

const std::string& Node::text() const {
  if (!scalar.is_string()) refuse_type("a string", R"("...")");
  return scalar.get_ref<const std::string&>();
}

bool Node::boolean() const {
  if (!scalar.is_boolean()) refuse_type("true or false", "true");
  return scalar.get<bool>();
}

std::uint64_t Node::count() const {
  if (!scalar.is_number_integer() || scalar.get<std::int64_t>() < 1)
    refuse_type("an integer above zero", "100");
  return scalar.get<std::uint64_t>();
}

Strings Node::texts() const {
  constexpr std::string_view sample = R"(["...", "..."])";
  Strings all;
  for (const auto& item : items(sample)) {
    if (!item.scalar.is_string()) item.refuse_type("made of strings", sample);
    all.push_back(item.text());
  }
  return all;
}

const std::vector<Node>& Node::items(std::string_view sample) const {
  if (kind != Kind::list) refuse_type("a list", sample);
  return children;
}

const std::vector<Node>& Node::entries(std::string_view sample) const {
  if (kind != Kind::table) refuse_type("a table", sample);
  return children;
}

Json Node::to_json() const {
  if (kind == Kind::scalar) return scalar;
  if (kind == Kind::list) {
    Json list = Json::array();
    for (const auto& child : children) list.push_back(child.to_json());
    return list;
  }
  // The keys are unique already, and looking each one up would be quadratic.
  Json::object_t members;
  members.reserve(children.size());
  for (const auto& child : children) members.emplace_back(child.key, child.to_json());
  return members;
}

std::size_t Node::line_of(std::string_view path) const {
  const Node* node = this;
  for (const auto part : split(path, '.')) {
    const auto child = std::ranges::find(node->children, part, &Node::key);
    if (child == node->children.end()) break;
    node = &*child;
  }
  return node->line;
}

}  // namespace opkit::toml_reader
