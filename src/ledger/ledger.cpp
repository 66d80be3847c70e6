#include "ledger/ledger.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/digest.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/units.hpp"
#include "op/definition.hpp"
#include "op/expand.hpp"
#include "policy/op_files.hpp"
#include "store/upkeep.hpp"

namespace opkit {
namespace {

constexpr int evidence_version = 1;
constexpr std::size_t runs_kept_per_gate = 20;

std::string evidence_folder(const Site& site) { return site.workspace_state + "/evidence"; }
std::string gate_path(const Site& site, const std::string& gate) {
  return fmt::format("{}/{}.json", evidence_folder(site), gate);
}
std::string tree_path(const Site& site, const std::string& digest) {
  return fmt::format("{}/{}.tree", evidence_folder(site), digest);
}

std::string program_identity(const Site& site, const Repository& repository, const Tree& tree,
                             const Op& gate) {
  const Strings words = literal_elements(gate);
  if (words.empty()) return "a function";
  auto found = find_program_for(site, gate, words[0]);
  for (const auto& name : gate.also_named) {
    if (!found) found = find_program_for(site, gate, name);
  }
  const auto path = found ? real_path(*found) : std::nullopt;
  const auto status = path ? status_of(*path) : std::nullopt;
  if (!path || !status) return "missing";
  if (!is_within(*path, repository.root))
    return fmt::format("{} {} {} {}", to_utf8(*path), status->st_ino, status->st_size, change_time(*status));
  // One that is built here counts by its content, so that building the same again keeps the evidence.
  const std::string name = relative_to(*path, repository.root);
  if (std::ranges::binary_search(tree, name, {}, &TreeFile::path)) return to_utf8(name);
  return to_utf8(name) + ' ' + read_file(*path, gib).map(digest).value_or(stamp_of(*path));
}

Result<void> add_gate_run(const Site& site, const std::string& gate, const GateRun& run) {
  auto earlier = gate_runs(site, gate);
  if (!earlier && earlier.error().outcome != Outcome::bad_config) return fail(earlier.error());
  std::vector<GateRun> runs = earlier.value_or(std::vector<GateRun>());
  std::erase_if(runs, [&](const GateRun& old) { return old.tree == run.tree && old.binding == run.binding; });
  runs.insert(runs.begin(), run);
  runs.resize(std::min(runs.size(), runs_kept_per_gate));
  Json stored{{"v", evidence_version}};
  for (const auto& each : runs) {
    stored["runs"].push_back({{"tree", each.tree},
                              {"definition", each.binding.definition},
                              {"program", each.binding.program},
                              {"outcome", traits(each.outcome).name},
                              {"facts", each.facts}});
  }
  auto written = replace_file(gate_path(site, gate), dump_json(stored) + '\n', 0600, Durability::synced);
  // An earlier pass must not go on speaking for a gate that has failed since.
  if (!written && !traits(run.outcome).ok) unlink(gate_path(site, gate).c_str());
  return written;
}

void remove_unused_trees(const Site& site) {
  const auto entries = readable_entries(evidence_folder(site));
  std::set<std::string> used;
  for (const auto& entry : entries) {
    if (!entry.name.ends_with(".json")) continue;
    const auto runs = gate_runs(site, entry.name.substr(0, entry.name.rfind('.')));
    if (!runs) return;
    for (const auto& run : *runs) used.insert(run.tree + ".tree");
  }
  for (const auto& entry : entries) {
    if (!entry.name.ends_with(".json") && !used.contains(entry.name))
      unlink(join_path(evidence_folder(site), entry.name).c_str());
  }
}

}  // namespace

GateBinding bind_gate(const Site& site, const Repository& repository, const Tree& tree, const Op& gate) {
  return {digest(dump_json(definition_json(gate))), program_identity(site, repository, tree, gate)};
}

Result<std::vector<GateRun>> gate_runs(const Site& site, const std::string& gate) {
  std::vector<GateRun> runs;
  const auto text = read_file(gate_path(site, gate), 16 * mib);
  if (!text && text.error().outcome == Outcome::not_found) return runs;
  if (!text) return fail(Outcome::unavailable, text.error().message);
  const Json stored = parse_json(*text).value_or(Json());
  if (stored.is_null())
    return fail(Outcome::bad_config, "the evidence of " + gate + " is damaged", "run `opkit check` again");
  if (member(stored, "v") != evidence_version)
    return fail(Outcome::unavailable, "the evidence of " + gate + " was stored by a later opkit");
  for (const auto& run : member(stored, "runs")) {
    runs.push_back({text_member(run, "tree"),
                    {text_member(run, "definition"), text_member(run, "program")},
                    outcome_named(text_member(run, "outcome")).value_or(Outcome::internal),
                    member(run, "facts")});
  }
  return runs;
}

Result<Tree> stored_tree(const Site& site, const std::string& digest) {
  Tree tree = decode_tree(is_id(digest) ? read_file(tree_path(site, digest), 4 * gib).value_or("") : "");
  if (tree_digest(tree) == digest) return tree;
  return fail(Outcome::not_found, "the list of the files that were checked is gone");
}

Result<void> store_gate_runs(const Site& site, const Tree& tree,
                             const std::vector<std::pair<std::string, GateRun>>& runs) {
  if (runs.empty()) return {};
  if (auto made = make_folders(evidence_folder(site)); !made) return made;
  const Fd lock = Fd::open(evidence_folder(site), O_RDONLY | O_DIRECTORY);
  if (!lock || flock(lock.get(), LOCK_EX) != 0)
    return fail(Outcome::unavailable, "cannot lock the evidence: " + error_text(errno));
  Result<void> stored =
      replace_file(tree_path(site, runs[0].second.tree), encode_tree(tree), 0600, Durability::synced);
  for (const auto& [gate, run] : runs) {
    if (auto added = add_gate_run(site, gate, run); !added) stored = added;
  }
  remove_unused_trees(site);
  trim_evidence_trees(evidence_folder(site));
  return stored;
}

}  // namespace opkit
