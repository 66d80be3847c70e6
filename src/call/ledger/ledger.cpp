#include "call/ledger/ledger.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "core/op/definition.hpp"
#include "core/op/expand.hpp"
#include "core/store/upkeep.hpp"
#include "sandbox/policy/op_files.hpp"

namespace opkit {
namespace {

constexpr int evidence_version = 1;
constexpr std::size_t runs_kept_per_gate = 20;

std::string evidence_folder(const Context& context) { return context.workspace_state + "/evidence"; }
std::string gate_path(const Context& context, const std::string& gate) {
  return fmt::format("{}/{}.json", evidence_folder(context), gate);
}
std::string tree_path(const Context& context, const std::string& digest) {
  return fmt::format("{}/{}.tree", evidence_folder(context), digest);
}

std::string open_runs_folder(const Context& context) { return context.workspace_state + "/open-gate-runs"; }

std::int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string program_identity(const Context& context, const Repository& repository, const Tree& tree,
                             const Op& gate) {
  const Strings words = literal_elements(gate);
  if (words.empty()) return "a function";
  auto found = find_program_for(context, gate, words[0]);
  for (const auto& name : gate.also_named) {
    if (!found) found = find_program_for(context, gate, name);
  }
  const auto path = found ? real_path(*found) : std::nullopt;
  const auto status = path ? status_of(*path) : std::nullopt;
  if (!path || !status) return "missing";
  if (!is_within(*path, repository.root))
    return fmt::format("{} {} {} {}", to_utf8(*path), status->st_ino, status->st_size, change_time(*status));
  // A program built in the repository is identified by its content, so an identical rebuild keeps a pass.
  const std::string name = relative_to(*path, repository.root);
  if (std::ranges::binary_search(tree, name, {}, &TreeFile::path)) return to_utf8(name);
  return to_utf8(name) + ' ' + read_file(*path, gib).map(digest).value_or(stamp_of(*path));
}

Json run_json(const GateRun& run) {
  return {{"tree", run.tree},
          {"committed", run.committed},
          {"definition", run.binding.definition},
          {"program", run.binding.program},
          {"variables", run.binding.variables},
          {"needs_variables", run.needs_variables},
          {"outcome", traits(run.outcome).name},
          {"ended", run.ended},
          {"failures", run.failures},
          {"facts", run.facts}};
}

GateRun run_from(const Json& json) {
  GateRun run{.tree = text_member(json, "tree"),
              .committed = text_member(json, "committed"),
              .binding = {text_member(json, "definition"), text_member(json, "program"),
                          text_member(json, "variables")},
              .needs_variables = text_member(json, "needs_variables"),
              .outcome = outcome_named(text_member(json, "outcome")).value_or(Outcome::lost),
              .facts = member(json, "facts")};
  const Json& ended = member(json, "ended");
  const Json& failures = member(json, "failures");
  if (ended.is_number_integer()) run.ended = ended.get<std::int64_t>();
  run.failures = failures.is_number_unsigned() ? failures.get<std::size_t>() : std::size_t{run.is_failure()};
  return run;
}

// Runs are not stored in the order of their ends: a check waits for its slowest gate.
bool ended_after(const GateRun& one, const GateRun& other) {
  return one.ended > other.ended && one.ended <= nanoseconds_now();
}

bool ends_pass(const GateRun& run, const GateRun& old) {
  return traits(old.outcome).ok && (run.tree.empty() || (old.tree == run.tree && old.binding == run.binding));
}

// Gives the count of failures on the run's content.
std::size_t merge_run(std::vector<GateRun>& runs, GateRun run) {
  if (run.tree.empty()) {
    for (auto& old : runs) {
      if (!ends_pass(run, old) || ended_after(old, run)) continue;
      old.outcome = Outcome::lost;
      old.facts = {{"message", "a later run did not pass, and its content is not known"}};
    }
    return 0;
  }
  const auto old = std::ranges::find_if(
      runs, [&](const GateRun& each) { return each.tree == run.tree && each.binding == run.binding; });
  run.failures = run.is_failure() ? 1 : 0;
  if (old != runs.end()) {
    if (old->ended == run.ended) return old->failures;
    old->failures += run.failures;
    if (ended_after(*old, run)) return old->failures;
    run.failures = old->failures;
    if (run.committed.empty()) run.committed = old->committed;
    runs.erase(old);
  }
  return runs.insert(runs.begin(), std::move(run))->failures;
}

// Gives the files that were merged.
Result<Strings> merge_abandoned_runs(const Context& context, const std::string& gate,
                                     std::vector<GateRun>& runs) {
  const auto entries = list_folder(open_runs_folder(context));
  if (!entries) return fail(entries.error());
  Strings merged;
  for (const auto& entry : *entries) {
    if (entry.name.substr(0, entry.name.rfind('.')) != gate) continue;
    const std::string path = join_path(open_runs_folder(context), entry.name);
    const Fd file = Fd::open(path, O_RDONLY);
    if (!file && errno == ENOENT) continue;
    const bool is_free = file && flock(file.get(), LOCK_SH | LOCK_NB) == 0;
    if (file && !is_free && errno == EWOULDBLOCK) continue;
    FileStatus status{};
    if (!is_free || fstat(file.get(), &status) != 0)
      return fail(Outcome::unavailable, fmt::format("cannot read {}: {}", path, error_text(errno)));
    if (status.st_nlink == 0) continue;  // It was closed a moment ago.
    const auto text = read_all(file.get(), 16 * mib, path);
    if (!text) return fail(text.error());
    // A partly written file counts as a run on an unknown tree.
    GateRun run = run_from(parse_json(*text).value_or(Json()));
    if (run.ended == 0) run.ended = change_time(status);
    merge_run(runs, std::move(run));
    merged.push_back(path);
  }
  return merged;
}

Result<std::vector<GateRun>> stored_runs(const Context& context, const std::string& gate) {
  std::vector<GateRun> runs;
  const auto text = read_file(gate_path(context, gate), 16 * mib);
  if (!text && text.error().outcome == Outcome::not_found) return runs;
  if (!text) return fail(Outcome::unavailable, text.error().message);
  const Json stored = parse_json(*text).value_or(Json());
  if (stored.is_null())
    return fail(Outcome::bad_config, "the evidence of " + gate + " is damaged", "run `opkit check` again");
  if (member(stored, "v") != evidence_version)
    return fail(Outcome::unavailable, "the evidence of " + gate + " was stored by a later opkit");
  for (const auto& run : member(stored, "runs")) runs.push_back(run_from(run));
  return runs;
}

Result<void> add_gate_run(const Context& context, const std::string& gate, GateRun& run) {
  auto earlier = stored_runs(context, gate);
  if (!earlier && earlier.error().outcome != Outcome::bad_config) return fail(earlier.error());
  std::vector<GateRun> runs = earlier.value_or(std::vector<GateRun>());
  const auto abandoned = merge_abandoned_runs(context, gate, runs);
  if (!abandoned) return fail(abandoned.error());
  run.failures = merge_run(runs, run);
  Json stored{{"v", evidence_version}, {"runs", Json::array()}};
  // Passes and failures have separate limits, so that many failures do not evict the pass of a commit.
  std::size_t passes = 0;
  std::size_t others = 0;
  for (const auto& each : runs) {
    if (++(traits(each.outcome).ok ? passes : others) <= runs_kept_per_gate)
      stored["runs"].push_back(run_json(each));
  }
  return replace_file(gate_path(context, gate), dump_json(stored) + '\n', 0600, Durability::synced).map([&] {
    for (const auto& path : *abandoned) unlink(path.c_str());
  });
}

void remove_unused_trees(const Context& context) {
  const auto entries = readable_entries(evidence_folder(context));
  std::set<std::string> used;
  for (const auto& entry : entries) {
    if (!entry.name.ends_with(".json")) continue;
    const auto runs = stored_runs(context, entry.name.substr(0, entry.name.rfind('.')));
    if (!runs) return;
    for (const auto& run : *runs) used.insert({run.tree + ".tree", run.committed + ".tree"});
  }
  for (const auto& entry : entries) {
    if (!entry.name.ends_with(".json") && !used.contains(entry.name))
      unlink(join_path(evidence_folder(context), entry.name).c_str());
  }
}

}  // namespace

GateBinding bind_gate(const Context& context, const Repository& repository, const Tree& tree,
                      const Op& gate) {
  return {digest(dump_json(definition_json(gate))), program_identity(context, repository, tree, gate),
          variables_digest(context, gate.grants.pass_env)};
}

std::string variables_digest(const Context& context, const Strings& names) {
  std::string text;
  for (const auto& name : names)
    text += name + (context.environment.contains(name) ? '=' + context.variable(name) : "") + '\0';
  return names.empty() ? "" : digest(text);
}

bool is_gate_failure(Outcome outcome) {
  constexpr std::array silent{Outcome::stale,       Outcome::lost,   Outcome::cancelled,
                              Outcome::unavailable, Outcome::denied, Outcome::internal};
  return !traits(outcome).ok && std::ranges::count(silent, outcome) == 0;
}

void GateRun::end_with(Outcome its_outcome, Json its_facts) {
  outcome = its_outcome;
  facts = std::move(its_facts);
  ended = nanoseconds_now();
}

bool GateRun::is_failure() const { return is_gate_failure(outcome) && member(facts, "ran") != false; }

Result<std::vector<GateRun>> gate_runs(const Context& context, const std::string& gate) {
  auto runs = stored_runs(context, gate);
  if (!runs) return runs;
  return merge_abandoned_runs(context, gate, *runs).map([&](const Strings&) { return std::move(*runs); });
}

bool may_have_runs(const Context& context, const std::string& gate) {
  const auto status = look_up(gate_path(context, gate));
  return !status || status->has_value();
}

Result<Tree> stored_tree(const Context& context, const std::string& digest) {
  Tree tree = decode_tree(is_id(digest) ? read_file(tree_path(context, digest), 4 * gib).value_or("") : "");
  if (tree_digest(tree) == digest) return tree;
  return fail(Outcome::not_found, "the list of the files that were checked is gone");
}

Result<void> store_gate_runs(const Context& context, const std::map<std::string, const Tree*>& trees,
                             std::vector<std::pair<std::string, GateRun>>& runs) {
  if (runs.empty()) return {};
  if (auto made = make_folders(evidence_folder(context)); !made) return made;
  const Fd lock = Fd::open(evidence_folder(context), O_RDONLY | O_DIRECTORY);
  if (!lock || flock(lock.get(), LOCK_EX) != 0)
    return fail(Outcome::unavailable, "cannot lock the evidence: " + error_text(errno));
  Result<void> stored;
  for (const auto& [name, tree] : trees) {
    if (stored) stored = replace_file(tree_path(context, name), encode_tree(*tree), 0600, Durability::synced);
  }
  for (auto& [gate, run] : runs) {
    if (auto added = add_gate_run(context, gate, run); !added) stored = added;
  }
  remove_unused_trees(context);
  trim_evidence_trees(evidence_folder(context));
  return stored;
}

// Unlocks explicitly: a child may hold a copy of the descriptor, so closing it would not be enough.
OpenRun::~OpenRun() {
  if (file_) flock(file_.get(), LOCK_UN);
}

Result<OpenRun> OpenRun::begin(const Context& context, const std::string& gate, GateRun run) {
  run.end_with(Outcome::lost, {{"message", "its last run left no result"}});
  OpenRun open;
  open.path_ = fmt::format("{}/{}.{}", open_runs_folder(context), gate, random_id());
  // The file is locked and written under a draft name, so that no reader takes it for an abandoned run.
  const std::string draft = open.path_ + ".new";
  std::ignore = make_folders(open_runs_folder(context));
  open.file_ = Fd::open(draft, O_WRONLY | O_CREAT | O_EXCL);
  if (open.file_ && flock(open.file_.get(), LOCK_EX) == 0 &&
      write_all(open.file_.get(), dump_json(run_json(run))) &&
      rename(draft.c_str(), open.path_.c_str()) == 0) {
    return open;
  }
  const std::string cause = error_text(errno);
  unlink(draft.c_str());
  const auto runs = gate_runs(context, gate);
  if (runs && std::ranges::none_of(*runs, [&](const GateRun& old) { return ends_pass(run, old); }))
    return OpenRun();
  return fail(Outcome::unavailable,
              fmt::format("{} was not run, since a failure could not be stored to end its earlier pass: {}",
                          gate, cause),
              fmt::format("make {} writable, or set OPKIT_STATE_DIR", context.state));
}

void OpenRun::note(const GateRun& run) const {
  if (!file_) return;
  const std::string text = dump_json(run_json(run));
  if (lseek(file_.get(), 0, SEEK_SET) == 0 && write_all(file_.get(), text))
    std::ignore = ftruncate(file_.get(), static_cast<off_t>(text.size()));
}

void OpenRun::close() {
  if (file_) unlink(path_.c_str());
  file_.reset();
}

}  // namespace opkit
