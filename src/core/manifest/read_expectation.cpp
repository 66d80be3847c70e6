#include "core/manifest/read_expectation.hpp"

#include <array>

#include "core/manifest/read_op.hpp"

namespace opkit::toml_reader {
namespace {

void read_one_or_more_texts(const Node& node, Json& to) {
  const Json texts = node.kind == Node::Kind::list ? Json(node.texts()) : Json(node.text());
  if (texts.empty() || std::ranges::any_of(texts, [](const Json& text) {
        return text.is_string() && text.get_ref<const std::string&>().empty();
      })) {
    node.refuse(in_quotes(node.key) + " is empty, so it checks nothing",
                R"(fill it in; equals = "" expects no output)");
  }
  to[node.key] = texts;
}

constexpr auto stream_keys = std::to_array<Key<Json>>({
    {"equals", [](const Node& node, Json& to) { to[node.key] = node.text(); }},
    {"contains", read_one_or_more_texts},
    {"lacks", read_one_or_more_texts},
    {"matches", read_one_or_more_texts},
    {"json", [](const Node& node, Json& to) { to[node.key] = node.to_json(); }},
});

void read_expected_code(const Node& node, Json& to) {
  constexpr int highest_code = 255;
  if (!node.scalar.is_number_integer() || node.scalar < 0 || node.scalar > highest_code) {
    node.refuse_type("an integer from 0 to 255", "1");
  }
  to[node.key] = node.scalar;
}

void read_changed_paths(const Node& node, Json& to) {
  to[node.key] = node.kind == Node::Kind::list ? node.texts() : Strings{node.text()};
}

constexpr auto change_keys = std::to_array<Key<Json>>(
    {{"added", read_changed_paths}, {"modified", read_changed_paths}, {"deleted", read_changed_paths}});

void read_expected_changes(const Node& node, Json& to) {
  Json& changes = to[node.key] = Json::object();
  if (node.scalar != "none") read_keys(node, R"({ added = ["file"] }, or as "none")", change_keys, changes);
}

void read_expected_content(const Node& node, Json& to) {
  for (const auto& file : node.entries(R"({ "out.txt" = { contains = "..." } })")) {
    to[node.key][read_inner_path(file)] =
        file.scalar.is_string() ? Json{{"equals", file.text()}} : read_expected_text(file);
  }
}

void read_idempotence(const Node& node, Json& to) {
  if (node.boolean()) to[node.key] = true;
}

constexpr auto expectation_rows = std::to_array<Key<Json>>({
    {"outcome", [](const Node& node, Json& to) { to[node.key] = traits(read_outcome(node)).name; }},
    {"exit_code", read_expected_code},
    {"stdout", [](const Node& node, Json& to) { to[node.key] = read_expected_text(node); }},
    {"stderr", [](const Node& node, Json& to) { to[node.key] = read_expected_text(node); }},
    {"changes", read_expected_changes},
    {"content", read_expected_content},
    {"idempotent", read_idempotence},
});

}  // namespace

Json read_expected_text(const Node& node) {
  Json expected = Json::object();
  read_keys(node, R"({ contains = "..." })", stream_keys, expected);
  if (expected.empty()) node.refuse(in_quotes(node.key) + " expects nothing", R"(add contains = "...")");
  return expected;
}

std::map<std::string, std::string> read_files(const Node& node) {
  std::map<std::string, std::string> files;
  for (const auto& file : node.entries(R"({ "in.txt" = "..." })")) {
    if (file.kind == Node::Kind::table) {
      file.refuse(in_quotes(file.key) + " is a table, not a file's text",
                  R"(put a name with a dot in quotes: files."in.txt" = "...")");
    }
    if (!files.emplace(read_inner_path(file), file.text()).second)
      file.refuse(in_quotes(file.key) + " is given twice", "keep one of them");
  }
  return files;
}

Strings expectation_keys() {
  Strings names;
  for (const auto& row : expectation_rows) names.emplace_back(row.name);
  return names;
}

bool read_expectation(const Node& entry, Json& expect) {
  const auto* const row = std::ranges::find(expectation_rows, entry.key, &Key<Json>::name);
  if (row == expectation_rows.end()) return false;
  row->read(entry, expect);
  return true;
}

std::string read_inner_path(const Node& entry) {
  Strings parts;
  for (const auto part : split(entry.key, '/')) {
    if (part != ".") parts.emplace_back(part);
  }
  if (parts.empty() || entry.key.starts_with('/') || entry.key.ends_with('/') ||
      entry.key.find('\0') != std::string::npos || std::ranges::count(parts, "..") > 0) {
    entry.refuse(in_quotes(entry.key) + " is not a file in the workspace",
                 R"(give a relative path without "..", such as "data/in.txt")");
  }
  return join(parts, "/");
}

}  // namespace opkit::toml_reader
