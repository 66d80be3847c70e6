#include "core/manifest/manifest.hpp"

#include <array>

#include "builtin_packs.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/manifest/document.hpp"
#include "core/manifest/read_op.hpp"
#include "core/manifest/read_tests.hpp"
#include "core/manifest/shapes.hpp"
#include "core/op/names.hpp"

namespace opkit {
namespace toml_reader {
namespace {

/// The text behind one entry of `use`.
struct PackSource {
  std::string label;  ///< Names it in errors and origins.
  std::string text;
  std::string file;  ///< Empty for a built-in pack.
  std::string stamp;
  bool in_workspace = false;
};

constexpr std::string_view pack_suffix = ".toml";

PackSource builtin_pack(const Node& entry) {
  for (const auto& pack : builtin_packs) {
    if (pack.name == entry.text()) return {fmt::format("<{} pack>", pack.name), std::string(pack.text)};
  }
  entry.refuse("unknown pack " + in_quotes(entry.text()),
               name_hint(entry.text(), names_of(builtin_packs), "packs") +
                   " (your own goes by its path, as in packs/team.toml)");
}

PackSource pack_file(const Node& entry, const std::string& workspace) {
  const std::string& written = entry.text();
  const std::string subject = "the pack " + in_quotes(written);
  if (workspace.empty() || written.find('\0') != std::string::npos) {
    entry.refuse(subject + " cannot be read here", "name a built-in pack, or a file from opkit.toml");
  }
  const std::string path = join_path(workspace, written);
  std::string stamp = stamp_of(path);
  const auto real = real_path(path);
  if (!real) entry.refuse(subject + " does not exist", "give its path from the manifest's folder");
  // A confined command can replace the file by a link, and an error would quote what that leads to.
  const bool in_workspace = is_within(*real, workspace);
  if (!in_workspace && is_within(normal_path(path), workspace)) {
    entry.refuse(subject + " is a link out of the workspace", "give the path that it leads to");
  }
  if (!real->ends_with(pack_suffix)) entry.refuse(subject + " is not a .toml file", "name the pack's file");
  auto text = read_file(*real, max_bytes);
  if (!text) {
    entry.refuse(printable(text.error().message),
                 "make it a readable file of at most " + format_size(max_bytes));
  }
  return {printable(written), std::move(*text), path, std::move(stamp), in_workspace};
}

// A built-in pack by its name, or a file by its path from the workspace. Throws at the entry's line.
PackSource find_pack(const Node& entry, const std::string& workspace) {
  const bool is_path = contains(entry.text(), "/") || entry.text().ends_with(pack_suffix);
  return is_path ? pack_file(entry, workspace) : builtin_pack(entry);
}

constexpr std::size_t max_ops = 5000;

struct Reading {
  std::string_view label;
  Catalog catalog;
  std::vector<Node> uses;
  std::vector<TestCase> tests;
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

void read_use(const Node& node, Reading& reading) {
  reading.uses = node.items(R"(["git", "packs/team.toml"])");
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

Strings read_hide(const Node& node) {
  constexpr std::size_t max_patterns = 200;
  const auto& items = node.items(R"(["config/secrets.yml", "*.pem"])");
  if (items.size() > max_patterns)
    node.refuse(fmt::format("'hide' has more than {} patterns", max_patterns), "join them with *");
  Strings patterns;
  for (const auto& item : items) {
    std::string_view pattern = item.text();
    if (pattern.starts_with("**/")) pattern.remove_prefix(3);
    if (pattern.starts_with("./")) pattern.remove_prefix(1);
    if (pattern.ends_with("/**")) pattern.remove_suffix(2);
    if (pattern.ends_with('/')) pattern.remove_suffix(1);
    const std::string steps = fmt::format("/{}/", pattern.substr(pattern.starts_with('/') ? 1 : 0));
    const auto odd = {"//", "/./", "/../", "**"};
    if (pattern.find_first_of("!~") == 0 || pattern.find('\0') != std::string_view::npos ||
        std::ranges::any_of(odd, [&](const char* part) { return contains(steps, part); })) {
      item.refuse(
          in_quotes(item.text()) + " is not a pattern for files in the workspace",
          "give a name or the end of a path, with * and ? if you like; a leading / means the top folder");
    }
    patterns.emplace_back(pattern);
  }
  return patterns;
}

// They go into a skill's description, which must keep room for the rest.
void read_triggers(const Node& node, Catalog& catalog) {
  constexpr std::size_t most_bytes = 300;
  catalog.triggers = node.texts();
  if (std::ranges::any_of(catalog.triggers, [](const std::string& words) { return trim(words).empty(); }))
    node.refuse("a trigger is empty", "fill it in, or remove it");
  if (join(catalog.triggers, ", ").size() > most_bytes)
    node.refuse(fmt::format("the triggers have more than {} bytes", most_bytes),
                "keep the most telling ones");
}

constexpr auto guide_keys = std::to_array<Key<Catalog>>({
    {"text", [](const Node& node, Catalog& to) { to.guide = node.text(); }, shape::text,
     "Your procedure, in Markdown"},
    {"triggers", read_triggers, shape::texts, "Words of a task that should make an agent load the skill"},
});

void read_guide(const Node& node, Reading& reading) {
  if (node.scalar.is_string()) {
    reading.catalog.guide = node.text();
  } else {
    read_keys(node, R"("...", or as { text = "...", triggers = ["..."] })", guide_keys, reading.catalog);
  }
}

constexpr auto top_keys = std::to_array<Key<Reading>>({
    {"name", read_catalog_name, shape::text, "Names the skill and the MCP server"},
    {"description", [](const Node& node, Reading& to) { to.catalog.description = node.text(); }, shape::text,
     "What the ops are for"},
    {"guide", read_guide, [] { return shape::either(shape::text(), shape::table(guide_keys)); },
     "Your own text for the skill"},
    {"use", read_use, shape::texts, "Packs of ops: built-in ones by name, and your own by path"},
    {"hide", [](const Node& node, Reading& /*to*/) { read_hide(node); }, shape::texts,
     "Further files that commands cannot read"},
    {"op", read_ops, [] { return shape::table_of(op_shape()); }, "The ops, by name"},
    {"test", [](const Node& node, Reading& to) { to.tests = read_tests(node, to.label); },
     [] { return shape::list_of(test_shape()); }, "Cases for `opkit test`"},
});

// Empty where there is no manifest.
Result<std::string> read_manifest_text(const std::string& path) {
  auto text = read_file(path, max_bytes);
  if (text) return text;
  if (text.error().outcome == Outcome::not_found && !link_status_of(path)) return std::string();
  return fail(Outcome::bad_config, fmt::format("{}: {}", manifest_name, printable(text.error().message)),
              "make it a readable file of at most " + format_size(max_bytes));
}

Reading read_document(std::string_view text, std::string_view label) {
  Reading reading{.label = label};
  read_keys(parse_document(text), "", top_keys, reading);
  return reading;
}

Result<std::vector<Op>> read_pack(const PackSource& pack) {
  try {
    Reading reading = read_document(pack.text, pack.label);
    for (const auto& entry : reading.uses) {
      entry.refuse("a pack cannot use another pack", fmt::format("list both in {}", manifest_name));
    }
    if (!reading.tests.empty()) {
      return fail(Outcome::bad_config, reading.tests.front().origin + ": a pack cannot hold a [[test]]",
                  fmt::format("move it to {}, or make it an example of an op", manifest_name));
    }
    for (auto& op : reading.catalog.ops) op.editable = pack.in_workspace;
    return std::move(reading.catalog.ops);
  } catch (const Mistake& mistake) {
    return fail(mistake.in_file(pack.label));
  }
}

// The packs' ops follow the manifest's own. A mistake within a pack is returned; one about using it is
// thrown.
Result<Manifest> with_packs(Reading reading, const std::string& workspace) {
  Manifest manifest{.catalog = std::move(reading.catalog), .tests = std::move(reading.tests)};
  if (reading.uses.empty()) return manifest;
  std::map<std::string, std::string> origins;
  for (const auto& op : manifest.catalog.ops) origins.emplace(op.name, op.origin);
  for (const auto& entry : reading.uses) {
    const PackSource pack = find_pack(entry, workspace);
    auto ops = read_pack(pack);
    if (!ops) return fail(ops.error());
    if (!pack.file.empty()) {
      manifest.files.push_back(pack.file);
      manifest.stamps.push_back(pack.stamp);
    }
    for (auto& op : *ops) {
      if (const auto [first, is_new] = origins.emplace(op.name, op.origin); !is_new) {
        entry.refuse(
            fmt::format("the op {} is defined at {} and again at {}", op.name, first->second, op.origin),
            first->second == op.origin ? "list the pack once" : "rename one, or do without the pack");
      }
      manifest.catalog.ops.push_back(std::move(op));
    }
    if (origins.size() > max_ops) {
      entry.refuse(fmt::format("there are more than {} ops", max_ops), "split the workspace");
    }
  }
  return manifest;
}

}  // namespace
}  // namespace toml_reader

Result<Manifest> parse_manifest(std::string_view text, std::string_view label, const std::string& workspace) {
  try {
    return toml_reader::with_packs(toml_reader::read_document(text, label), workspace);
  } catch (const toml_reader::Mistake& mistake) {
    return fail(mistake.in_file(label));
  }
}

Json manifest_schema() {
  Json schema{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", manifest_name}};
  schema.update(toml_reader::shape::table(toml_reader::top_keys));
  schema["definitions"]["argument"] = toml_reader::argument_shape();
  return schema;
}

Result<Strings> load_hide_patterns(const std::string& workspace) {
  const auto text = toml_reader::read_manifest_text(join_path(workspace, manifest_name));
  if (!text) return fail(text.error());
  // Parsing is skipped where the text cannot hold a `hide` key, since `exec` needs nothing else from it.
  if (!contains(*text, "hide") && !contains(*text, "\\u") && !contains(*text, "\\U")) return Strings();
  try {
    const auto document = toml_reader::parse_document(*text);
    const auto hide = std::ranges::find(document.children, "hide", &toml_reader::Node::key);
    return hide == document.children.end() ? Strings() : toml_reader::read_hide(*hide);
  } catch (const toml_reader::Mistake& mistake) {
    return fail(mistake.in_file(manifest_name));
  }
}

Result<Manifest> load_manifest(const std::string& workspace) {
  const std::string path = join_path(workspace, manifest_name);
  std::string stamp = stamp_of(path);
  const auto text = toml_reader::read_manifest_text(path);
  if (!text) return fail(text.error());
  auto loaded = text->empty() ? Manifest{} : parse_manifest(*text, manifest_name, workspace);
  if (!loaded) return loaded;
  loaded->files.push_back(path);
  loaded->stamps.push_back(std::move(stamp));
  return loaded;
}

}  // namespace opkit
