#include "features/audit/cases.hpp"

#include <array>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/manifest/document.hpp"
#include "core/op/names.hpp"

namespace opkit::audit {
namespace {

using toml_reader::Key;
using toml_reader::Node;

constexpr std::size_t most_cases = 200;

void read_check(const Node& node, Case& target) {
  target.check = node.text();
  if (std::ranges::count(case_checks, target.check) > 0) return;
  node.refuse("unknown check " + in_quotes(target.check),
              name_hint(target.check, Strings(case_checks.begin(), case_checks.end()), "checks"));
}

void read_files(const Node& node, Case& target) {
  for (const auto& file : node.entries(R"(files."notes.txt" = "text")")) {
    const std::string path = normal_path(join_path("/work", file.key));
    if (!path.starts_with("/work/") || file.key.starts_with('/') || contains(file.key, "..")) {
      file.refuse(in_quotes(file.key) + " is not a file inside the case's folder",
                  "give a relative path without `..`");
    }
    target.files[relative_to(path, "/work")] = file.text();
  }
}

void read_setup(const Node& node, Case& target) {
  for (const auto& call : node.items(R"(setup = [["add", "milk"]])")) target.setup.push_back(call.texts());
}

constexpr auto case_keys = std::to_array<Key<Case>>({
    {"check", read_check},
    {"args", [](const Node& node, Case& target) { target.args = node.texts(); }},
    {"files", read_files},
    {"setup", read_setup},
    {"stdin", [](const Node& node, Case& target) { target.input = node.text(); }},
    {"max_bytes", [](const Node& node, Case& target) { target.max_bytes = node.count(); }},
    {"failure", [](const Node& node, Case& target) { target.failure = node.texts(); }},
    {"read", [](const Node& node, Case& target) { target.read = node.texts(); }},
    {"ignore", [](const Node& node, Case& target) { target.ignore = node.texts(); }},
});

Case read_case(const Node& table) {
  Case use;
  toml_reader::read_keys(table, "[[case]]", case_keys, use);
  const auto demand = [&](std::string_view key, bool needed, const Strings& allowed_in) {
    const auto entry = std::ranges::find(table.children, key, &Node::key);
    if (entry == table.children.end() && needed)
      table.refuse(fmt::format("this case has no '{}'", key), fmt::format(R"(add {} = ["..."])", key));
    if (entry != table.children.end() && !allowed_in.empty() &&
        std::ranges::count(allowed_in, use.check) == 0)
      entry->refuse(fmt::format("'{}' has no effect in this case", key),
                    fmt::format("it belongs to these checks: {}", join(allowed_in, " ")));
  };
  demand("args", true, {});
  demand("max_bytes", false, {"bounded"});
  demand("failure", use.check == "absence", {"absence"});
  demand("read", use.check == "hostile", {"hostile", "idempotent"});
  demand("ignore", false, {"dry_run", "idempotent"});
  if (use.check == "hostile" && !contains(join(use.args, " ") + use.input.value_or(""), text_placeholder))
    table.refuse("this case has no place for the hostile text", "put {text} into args or stdin");
  return use;
}

void read_cases(const Node& node, Cases& target) {
  if (node.items("[[case]]").size() > most_cases)
    node.refuse(fmt::format("there are more than {} cases", most_cases), "split the file");
  for (const auto& table : node.children) target.cases.push_back(read_case(table));
}

void read_secrets(const Node& node, Cases& target) {
  target.secrets = node.texts();
  for (const auto& name : target.secrets) {
    if (name.empty() || contains(name, "="))
      node.refuse(in_quotes(name) + " is no variable's name",
                  "give names only: the audit makes up the value");
  }
}

constexpr auto file_keys = std::to_array<Key<Cases>>({{"secrets", read_secrets}, {"case", read_cases}});

}  // namespace

Result<Cases> load_cases(const std::string& path, std::string_view label) {
  const auto text = read_file(path, toml_reader::max_bytes);
  if (!text)
    return fail(Outcome::invalid, text.error().message, "--cases names a TOML file of [[case]] tables");
  try {
    Cases cases;
    const Node document = toml_reader::parse_document(*text);
    toml_reader::read_keys(document, "", file_keys, cases);
    if (cases.cases.empty() && cases.secrets.empty())
      document.refuse("there are no cases", "add a [[case]] table with args");
    return cases;
  } catch (const toml_reader::Mistake& mistake) {
    return fail(mistake.in_file(label));
  }
}

}  // namespace opkit::audit
