#include "features/evidence/evidence.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "call/ledger/git.hpp"
#include "call/ledger/ledger.hpp"
#include "call/ledger/tree.hpp"
#include "call/ledger/working_tree.hpp"
#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "sandbox/policy/git_head.hpp"

namespace opkit {
namespace {

constexpr std::size_t most_changes_listed = 100;

class Examiner {
 public:
  Examiner(const Context& context, const Repository& repository, Tree tree, bool is_commit)
      : context_(context),
        repository_(repository),
        tree_(std::move(tree)),
        digest_(tree_digest(tree_)),
        is_commit_(is_commit) {}

  [[nodiscard]] const std::string& digest() const { return digest_; }

  Result<Json> examine(const Catalog& catalog, const Op& gate) {
    const auto runs = gate_runs(context_, gate.name);
    if (!runs) return fail(runs.error());
    if (runs->empty())
      return Json{{"op", gate.name},
                  {"state", "never_run"},
                  {"outcome", "not_found"},
                  {"message", "it has never run"}};
    const GateBinding binding = bind_gate(context_, repository_, tree_, gate);
    const std::string needs_variables = variables_digest(context_, variables_of_needs(catalog, gate));
    const auto current = std::ranges::find_if(
        *runs, [&](const GateRun& run) { return run.binding == binding && is_about_this_tree(run); });
    if (current == runs->end()) {
      // A run outside a check leaves no list of files to compare with.
      const auto listed =
          std::ranges::find_if(*runs, [&](const GateRun& run) { return changes_since(run).has_value(); });
      return stale_status(gate, listed != runs->end() ? *listed : runs->front(), binding, needs_variables);
    }
    if (traits(current->outcome).ok && current->needs_variables != needs_variables)
      return stale_status(gate, *current, binding, needs_variables);
    Json json = status(gate, *current, current->outcome);
    if (current->failures > 0) json["failures"] = current->failures;
    if (traits(current->outcome).ok && current->failures > 0)
      json["message"] = "passed" + after_failures(current->failures);
    return json;
  }

 private:
  static Json status(const Op& gate, const GateRun& run, Outcome outcome) {
    const char* state = member(run.facts, "ran") == false ? "not_run" : "failed";
    if (outcome == Outcome::stale) state = "stale";
    Json json{{"op", gate.name},
              {"state", traits(outcome).ok ? "passed" : state},
              {"outcome", traits(outcome).name}};
    if (run.facts.is_object()) json.update(run.facts);
    return json;
  }

  Json stale_status(const Op& gate, const GateRun& run, const GateBinding& binding,
                    const std::string& needs_variables) {
    Json json = status(gate, run, Outcome::stale);
    json["last_outcome"] = traits(run.outcome).name;
    Strings reasons;
    if (run.binding.definition != binding.definition) reasons.emplace_back("its definition");
    if (run.binding.program != binding.program) reasons.emplace_back("its program");
    if (run.binding.variables != binding.variables ||
        (traits(run.outcome).ok && run.needs_variables != needs_variables))
      reasons.emplace_back("a variable in `pass_env`");
    if (!is_about_this_tree(run)) {
      Strings changed = changes_since(run).value_or(Strings());
      reasons.push_back(changed.empty() ? "the content" : name_some(changed));
      if (!changed.empty()) json["changed_count"] = changed.size();
      changed.resize(std::min(changed.size(), most_changes_listed));
      json["changed"] = std::move(changed);
    }
    json["message"] = "changed since it ran: " + join(reasons, ", ");
    return json;
  }

  bool is_about_this_tree(const GateRun& run) {
    if (run.tree == digest_) return true;
    if (!is_commit_) return false;
    return run.committed.empty() ? changes_since(run) == Strings() : run.committed == digest_;
  }

  // Nothing where the list of the run's files is not kept.
  const std::optional<Strings>& changes_since(const GateRun& run) {
    const auto [entry, is_new] =
        changes_.try_emplace(is_commit_ && !run.committed.empty() ? run.committed : run.tree);
    if (!is_new) return entry->second;
    if (const auto checked = stored_tree(context_, entry->first))
      entry->second =
          differing_paths(*checked, tree_, is_commit_ ? Difference::committed : Difference::content);
    return entry->second;
  }

  const Context& context_;
  const Repository& repository_;
  Tree tree_;
  std::string digest_;
  bool is_commit_;
  std::map<std::string, std::optional<Strings>> changes_;
};

// What a reader should know beside the outcome of one of `data.gates`.
Strings remarks_on(const Json& gate) {
  Strings remarks;
  if (const std::string& how = text_member(gate, "may_hide_failure");
      !how.empty() && text_member(gate, "state") == "passed")
    remarks.push_back("it can hide a failure: " + how);
  for (const auto& note : member(gate, "notes")) {
    if (note.is_string()) remarks.push_back(note.get<std::string>());
  }
  return remarks;
}

void summarise(const Json& gates, CheckReport& report) {
  CallResult& result = report.result;
  Strings open;
  std::string flaky;
  for (const auto& gate : gates) {
    const Outcome outcome = outcome_named(text_member(gate, "outcome")).value_or(Outcome::internal);
    const std::string& name = text_member(gate, "op");
    const std::string failures = after_failures(gate.value("failures", std::size_t{0}));
    const std::string line =
        traits(outcome).ok
            ? fmt::format("{}: passed at {}{}", name, text_member(gate, "time"), failures)
            : fmt::format("{}: {} ({})", name, traits(outcome).name, text_member(gate, "message"));
    report.text += line + '\n';
    for (const auto& remark : remarks_on(gate)) report.text += fmt::format("  note: {}\n", remark);
    if (traits(outcome).ok && !failures.empty()) flaky += fmt::format("; {}{}", name, failures);
    if (traits(outcome).ok) continue;
    if (open.empty()) result.outcome = outcome;
    open.push_back(line);
  }
  constexpr std::size_t most_in_message = 5;
  const std::size_t count = open.size();
  open.resize(std::min(count, most_in_message));
  result.message = count == 0 ? counted(gates.size(), "gate") + " passed on this content" + flaky
                              : fmt::format("{} of {} not proven; {}", count, counted(gates.size(), "gate"),
                                            join(open, "; "));
  if (count > 0) result.hint = "run `opkit check`";
}

// Text that stays text in a table cell: no markup, mention or line break comes through.
std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (c == '\n' || c == '\r') {
      escaped += ' ';
    } else {
      escaped += contains("\\`*_[]<>|&~@#!$", {&c, 1}) ? fmt::format("&#{};", static_cast<int>(c))
                                                       : std::string(1, c);
    }
  }
  return escaped;
}

std::string command_cell(const Json& gate) {
  Strings argv;
  for (const auto& word : member(gate, "argv"))
    argv.push_back(word.is_string() ? word.get<std::string>() : dump_json(word));
  const std::string line = printable(shell_words(argv));
  return line.find_first_of("`|\r\n") == std::string::npos ? '`' + line + '`'
                                                           : "<code>" + markdown_text(line) + "</code>";
}

}  // namespace

Result<CheckReport> evidence(const Toolbox& toolbox, const std::optional<std::string>& revision,
                             const std::stop_token& stop) {
  const Context& context = context_of(toolbox);
  const auto catalog = toolbox.catalog();
  const auto gates = catalog.and_then([](const auto& ops) { return choose_gates(*ops, {}); });
  const auto repository =
      gates.and_then([&](const auto&) { return repository_for_evidence(context, **catalog); });
  if (!repository) return fail(repository.error());
  const auto commit = revision ? resolve_commit(context, *repository, *revision)
                               : checked_out_commit(context, *repository).value_or("");
  auto tree = commit.and_then([&](const std::string& id) {
    return revision ? committed_tree(context, *repository, id) : working_tree(context, *repository, stop);
  });
  if (!tree) return fail(tree.error());

  Examiner examiner(context, *repository, std::move(*tree), revision.has_value());
  Json data{
      {"about", revision ? "commit" : "working tree"}, {"tree", examiner.digest()}, {"gates", Json::array()}};
  if (!commit->empty()) data["head"] = *commit;
  for (const Op* gate : *gates) {
    auto status = examiner.examine(**catalog, *gate);
    if (!status) return fail(status.error());
    data["gates"].push_back(std::move(*status));
  }
  CheckReport report{{.op = "evidence"}};
  summarise(data["gates"], report);
  report.result.data = std::move(data);
  return report;
}

std::string evidence_markdown(const Json& data) {
  std::string rows;
  std::string not_run;
  std::string remarks;
  std::set<std::string> machines;
  std::size_t passed = 0;
  for (const auto& gate : member(data, "gates")) {
    const std::string& state = text_member(gate, "state");
    if (state == "stale" || state == "never_run" || state == "not_run") {
      not_run +=
          fmt::format("- `{}`: {}\n", text_member(gate, "op"), markdown_text(text_member(gate, "message")));
      continue;
    }
    passed += state == "passed" ? 1 : 0;
    for (const auto& remark : remarks_on(gate))
      remarks += fmt::format("- `{}`: {}\n", text_member(gate, "op"), markdown_text(remark));
    machines.insert(markdown_text(text_member(gate, "machine")));
    const Json& time = member(gate, "duration_ms");
    rows +=
        fmt::format("| `{}` | {} | {} | {:.1f} s | {} | {} |\n", text_member(gate, "op"), command_cell(gate),
                    state == "passed" ? "passed" + after_failures(gate.value("failures", std::size_t{0}))
                                      : "**" + text_member(gate, "outcome") + "**",
                    time.is_number() ? time.get<double>() / 1000 : 0, text_member(gate, "sandbox"),
                    text_member(gate, "time"));
  }
  const std::string& head = text_member(data, "head");
  const std::string working =
      head.empty() ? "the working tree"
                   : fmt::format("the working tree on `{}`, with any uncommitted changes", head);
  std::string note = fmt::format("## Evidence\n\n{} of {} passed on {} (content `{}`).\n", passed,
                                 counted(member(data, "gates").size(), "gate"),
                                 text_member(data, "about") == "commit" ? "commit `" + head + '`' : working,
                                 text_member(data, "tree").substr(0, 12));
  if (!rows.empty()) {
    note += "\n| Gate | Command | Outcome | Took | Sandbox | Ended |\n|---|---|---|---|---|---|\n" + rows;
    note += "\nMachine: " + join({machines.begin(), machines.end()}, "; ") + '\n';
  }
  if (!remarks.empty()) note += "\nNotes:\n\n" + remarks;
  return note + "\nNot run on this content:" + (not_run.empty() ? " none.\n" : "\n\n" + not_run);
}

}  // namespace opkit
