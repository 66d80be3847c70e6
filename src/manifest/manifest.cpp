#include "manifest/manifest.hpp"

#include <array>

#include "base/files.hpp"
#include "base/paths.hpp"
#include "manifest/read_op.hpp"

namespace opkit {
namespace toml_reader {
namespace {

constexpr std::size_t max_ops = 5000;

struct Reading {
  std::string_view label;
  Catalog catalog;
};

// The name ends up in folder names and in hosts' configuration.
void read_catalog_name(const Node& node, Reading& reading) {
  constexpr std::size_t longest = 64;
  const auto name = lower_case(node.text());
  if (name.empty() || name.size() > longest || name.find_first_of("._- ") == 0 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._- ") != std::string::npos) {
    node.refuse(in_quotes(node.text()) + " is not a name for a set of ops",
                "use a letter or digit, then also spaces, '.', '_' and '-', at most 64 in all");
  }
  reading.catalog.name = node.text();
}

void read_use(const Node& node, Reading& /*reading*/) {
  for (const auto& pack : node.texts()) node.refuse("unknown pack " + in_quotes(pack), "remove it from use");
}

void read_ops(const Node& node, Reading& reading) {
  if (node.kind != Node::Kind::table) {
    node.refuse("'op' must be a table of ops", "start each op with [op.NAME], in single brackets");
  }
  if (node.children.size() > max_ops) {
    node.children[max_ops].refuse(fmt::format("there are more than {} ops", max_ops), "split the workspace");
  }
  reading.catalog.ops.reserve(node.children.size());
  for (const auto& table : node.children) reading.catalog.ops.push_back(read_op(table, reading.label));
}

constexpr auto top_keys = std::to_array<Key<Reading>>({
    {"name", read_catalog_name},
    {"description", [](const Node& node, Reading& to) { to.catalog.description = node.text(); }},
    {"use", read_use},
    {"op", read_ops},
});

}  // namespace
}  // namespace toml_reader

Result<Manifest> parse_manifest(std::string_view text, std::string_view label) {
  try {
    toml_reader::Reading reading{.label = label};
    toml_reader::read_keys(toml_reader::parse_document(text), "", toml_reader::top_keys, reading);
    return Manifest{.catalog = std::move(reading.catalog)};
  } catch (const toml_reader::Mistake& mistake) {
    return fail(Outcome::bad_config, fmt::format("{}:{}: {}", label, mistake.line, mistake.message),
                mistake.hint);
  }
}

Result<Manifest> load_manifest(const std::string& workspace) {
  const std::string path = join_path(workspace, manifest_name);
  const auto text = read_file(path, toml_reader::max_bytes);
  if (!text && (text.error().outcome != Outcome::not_found || link_status_of(path))) {
    return fail(Outcome::bad_config, fmt::format("{}: {}", manifest_name, printable(text.error().message)),
                "make it a readable file of at most " + format_size(toml_reader::max_bytes));
  }
  auto loaded = text ? parse_manifest(*text, manifest_name) : Manifest{};
  if (loaded) loaded->files.push_back(path);
  return loaded;
}

}  // namespace opkit
