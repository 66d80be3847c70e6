#include "evidence/evidence.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "ledger/git.hpp"
#include "ledger/ledger.hpp"
#include "ledger/working_tree.hpp"

namespace opkit {
namespace {

constexpr std::size_t most_changes_listed = 100;

class Examiner {
 public:
  Examiner(const Site& site, const Repository& repository, Tree tree, bool is_commit)
      : site_(site),
        repository_(repository),
        tree_(std::move(tree)),
        digest_(tree_digest(tree_)),
        is_commit_(is_commit) {}

  [[nodiscard]] const std::string& digest() const { return digest_; }

  Result<Json> examine(const Op& gate) {
    const auto runs = gate_runs(site_, gate.name);
    if (!runs) return fail(runs.error());
    if (runs->empty())
      return Json{{"op", gate.name},
                  {"state", "never_run"},
                  {"outcome", "not_found"},
                  {"message", "it has never run"}};
    const GateBinding binding = bind_gate(site_, repository_, tree_, gate);
    const auto same_tree = [&](const GateRun& run) {
      return run.tree == digest_ || (is_commit_ && changes_since(run).empty());
    };
    const auto current = std::ranges::find_if(
        *runs, [&](const GateRun& run) { return run.binding == binding && same_tree(run); });
    const GateRun& run = current != runs->end() ? *current : runs->front();
    const Outcome outcome = current != runs->end() ? run.outcome : Outcome::stale;
    const char* not_passed = outcome == Outcome::stale ? "stale" : "failed";
    Json json{{"op", gate.name},
              {"state", traits(outcome).ok ? "passed" : not_passed},
              {"outcome", traits(outcome).name}};
    if (run.facts.is_object()) json.update(run.facts);
    if (current != runs->end()) return json;

    json["last_outcome"] = traits(run.outcome).name;
    Strings reasons;
    if (run.binding.definition != binding.definition) reasons.emplace_back("its definition");
    if (run.binding.program != binding.program) reasons.emplace_back("its program");
    if (!same_tree(run)) {
      const Strings& changed = changes_since(run);
      reasons.push_back(name_some(changed));
      json["changed"] = Strings(changed.begin(), changed.begin() + static_cast<std::ptrdiff_t>(std::min(
                                                                       changed.size(), most_changes_listed)));
      json["changed_count"] = changed.size();
    }
    json["message"] = "changed since it ran: " + join(reasons, ", ");
    return json;
  }

 private:
  const Strings& changes_since(const GateRun& run) {
    const auto [entry, is_new] = changes_.try_emplace(run.tree);
    if (!is_new) return entry->second;
    const auto checked = stored_tree(site_, run.tree);
    // Without the list, nothing is known to be the same.
    entry->second =
        checked ? differing_paths(*checked, tree_, is_commit_ ? Difference::committed : Difference::content)
                : Strings{"."};
    return entry->second;
  }

  const Site& site_;
  const Repository& repository_;
  Tree tree_;
  std::string digest_;
  bool is_commit_;
  std::map<std::string, Strings> changes_;
};

void summarise(const Json& gates, CheckReport& report) {
  CallResult& result = report.result;
  Strings open;
  for (const auto& gate : gates) {
    const Outcome outcome = outcome_named(text_member(gate, "outcome")).value_or(Outcome::internal);
    const std::string& name = text_member(gate, "op");
    const std::string line =
        traits(outcome).ok
            ? fmt::format("{}: passed at {}", name, text_member(gate, "time"))
            : fmt::format("{}: {} ({})", name, traits(outcome).name, text_member(gate, "message"));
    report.text += line + '\n';
    if (traits(outcome).ok) continue;
    if (open.empty()) result.outcome = outcome;
    open.push_back(line);
  }
  constexpr std::size_t most_in_message = 5;
  const std::size_t count = open.size();
  open.resize(std::min(count, most_in_message));
  result.message = count == 0 ? counted(gates.size(), "gate") + " passed on this content"
                              : fmt::format("{} of {} not proven; {}", count, counted(gates.size(), "gate"),
                                            join(open, "; "));
  if (count > 0) result.hint = "run `opkit check`";
}

}  // namespace

Result<CheckReport> evidence(const Toolbox& toolbox, const std::optional<std::string>& revision,
                             const std::stop_token& stop) {
  const Site& site = toolbox.site();
  const auto catalog = toolbox.catalog();
  const auto gates = catalog.and_then([](const auto& ops) { return choose_gates(*ops, {}); });
  const auto repository = gates.and_then([&](const auto&) { return repository_for_evidence(site); });
  if (!repository) return fail(repository.error());
  const auto commit =
      revision ? resolve_commit(site, *repository, *revision) : head_commit(*repository).value_or("");
  auto tree = commit.and_then([&](const std::string& id) {
    return revision ? committed_tree(site, *repository, id) : working_tree(site, *repository, stop);
  });
  if (!tree) return fail(tree.error());

  Examiner examiner(site, *repository, std::move(*tree), revision.has_value());
  Json data{
      {"about", revision ? "commit" : "working tree"}, {"tree", examiner.digest()}, {"gates", Json::array()}};
  if (!commit->empty()) data["head"] = *commit;
  for (const Op* gate : *gates) {
    auto standing = examiner.examine(*gate);
    if (!standing) return fail(standing.error());
    data["gates"].push_back(std::move(*standing));
  }
  CheckReport report{{.op = "evidence"}};
  summarise(data["gates"], report);
  report.result.data = std::move(data);
  return report;
}

}  // namespace opkit
