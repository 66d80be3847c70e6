#include "features/evidence/check.hpp"

#include <algorithm>
#include <mutex>

#include "call/gate_run.hpp"
#include "call/ledger/as_committed.hpp"
#include "call/ledger/git.hpp"
#include "call/ledger/ledger.hpp"
#include "call/ledger/tree.hpp"
#include "call/ledger/working_tree.hpp"
#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "features/evidence/against.hpp"
#include "features/evidence/hidden_failure.hpp"
#include "features/evidence/tree_watch.hpp"
#include "sandbox/policy/git_head.hpp"

namespace opkit {
namespace {

std::size_t failures_before(const CallResult& result) {
  return result.details.value("failures", std::size_t{0});
}

std::string step_line(const CallResult& result) {
  const std::string time =
      result.sandbox ? fmt::format(" in {:.1f}s", static_cast<double>(result.duration.count()) / 1000) : "";
  return fmt::format("{}: {}{}{}", result.op, result.ok() ? "passed" : traits(result.outcome).name, time,
                     after_failures(failures_before(result)));
}

// A step that passed gives no output: there may be many, and only a failure's matters.
void describe_steps(const std::vector<Step>& steps, const char* key, CheckReport& report) {
  Json& list = (*report.result.data)[key];
  for (const auto& step : steps) {
    Json json = step.result.to_json();
    json.erase("schema_version");
    if (!step.ran) json["ran"] = false;
    report.text += step_line(step.result) + '\n';
    if (step.result.ok() && step.result.sandbox) {
      for (const char* field : {"stdout", "stderr", "truncated", "data", "hint"}) json.erase(field);
      for (const auto& note : step.result.notes) report.text += fmt::format("  note: {}\n", note);
    } else {
      const std::string brief = step.result.brief();
      for (const auto line : split(brief, '\n')) report.text += fmt::format("  {}\n", line);
    }
    list.push_back(std::move(json));
  }
}

void conclude(const std::vector<Step>& steps, CallResult& result) {
  const auto is_open = [](const Step& step) { return step.is_gate && !step.result.ok(); };
  const auto first = std::ranges::find_if(steps, is_open);
  const auto gates = std::ranges::count_if(steps, &Step::is_gate);
  if (first == steps.end()) {
    result.message = counted(gates, "gate") + " passed";
    for (const auto& step : steps) {
      if (const auto count = failures_before(step.result))
        result.message += "; " + step.op->name + after_failures(count);
    }
    return;
  }
  result.outcome = first->result.outcome;
  result.message = fmt::format("{} of {} did not pass; {}: {}", std::ranges::count_if(steps, is_open),
                               counted(gates, "gate"), first->op->name, first->result.message);
  if (traits(result.outcome).refusal || result.outcome == Outcome::stale) result.hint = first->result.hint;
}

// opkit itself makes and removes a missing path that a `write` grant names.
Strings declared_outputs(const Context& context, const std::vector<Step>& steps) {
  Strings outputs;
  for (const auto& step : steps) {
    const auto resolved_grants = resolve_grants(context, step.op->grants).value_or(ResolvedGrants());
    for (const auto& grant : resolved_grants.paths) {
      if (grant.access == Access::write && !exists(grant.path)) outputs.push_back(grant.path);
    }
  }
  return outputs;
}

class Checker {
 public:
  Checker(const Context& context, const Catalog& catalog, const Repository& repository,
          const CheckRequest& request, const CallSettings& options)
      : context_(context), catalog_(catalog), repository_(repository), request_(request), options_(options) {}

  Result<Tree> run(std::vector<Step>& steps) {
    auto before = working_tree(context_, repository_, options_.stop);
    if (!before) return fail(before.error());
    tree_ = std::move(*before);
    digest_ = tree_digest(tree_);
    TreeWatch watch(context_, repository_, tree_, declared_outputs(context_, steps));
    committed_ = as_committed(context_, repository_, tree_);
    if (committed_) committed_digest_ = tree_digest(committed_->tree);
    head_ = checked_out_commit(context_, repository_);
    for (const auto& step : steps) {
      if (step.is_gate) gates_[step.op->name];
    }
    run_steps(steps, [this](const Step& step) { return call(step); });
    const auto touched = touched_since_the_start(watch);

    std::vector<std::pair<std::string, GateRun>> runs;
    for (auto& step : steps) {
      // A cancelled run says nothing about the content.
      if (!step.is_gate || step.result.outcome == Outcome::cancelled) continue;
      Gate& gate = gates_[step.op->name];
      if (!step.ran) {
        gate.run = start_run(*step.op);
        if (auto open = OpenRun::begin(context_, step.op->name, gate.run)) gate.open = std::move(*open);
        gate.run.end_with(step.result.outcome, facts_of(step, step.result));
        gate.open.note(gate.run);
      } else {
        judge_pass(step, gate.run.binding, touched);
        gate.run.outcome = step.result.outcome;
        if (!step.result.ok()) gate.run.facts["message"] = step.result.message;
      }
      runs.emplace_back(step.op->name, gate.run);
    }
    store(runs, steps);
    return std::move(tree_);
  }

 private:
  struct Gate {
    GateRun run;
    OpenRun open;
  };

  [[nodiscard]] GateRun start_run(const Op& gate) const {
    return {.tree = digest_,
            .committed = committed_digest_,
            .binding = bind_gate(context_, repository_, tree_, gate),
            .needs_variables = variables_digest(context_, variables_of_needs(catalog_, gate))};
  }

  CallResult call(const Step& step) {
    CallResult result = step.is_gate ? call_gate(step) : call_step(context_, step.op, options_);
    const std::scoped_lock lock(mutex_);
    if (request_.progress) request_.progress(step_line(result));
    return result;
  }

  CallResult call_gate(const Step& step) {
    Gate& gate = gates_.at(step.op->name);
    gate.run = start_run(*step.op);
    auto open = OpenRun::begin(context_, step.op->name, gate.run);
    CallResult result =
        open ? call_step(context_, step.op, options_) : CallResult::from(open.error(), step.op->name);
    if (open) gate.open = std::move(*open);
    gate.run.end_with(result.outcome, facts_of(step, result));
    if (result.ok() || result.outcome == Outcome::cancelled) {
      gate.open.close();
    } else {
      gate.open.note(gate.run);
    }
    return result;
  }

  Result<Strings> touched_since_the_start(TreeWatch& watch) const {
    const auto after = working_tree(context_, repository_, {});
    auto touched = watch.finish();
    if (!after) return fail(after.error());
    Strings changed = differing_paths(tree_, *after, Difference::touched);
    if (!changed.empty()) return changed;
    return touched;
  }

  void judge_pass(Step& step, const GateBinding& binding, const Result<Strings>& touched) const {
    if (!touched) {
      revoke_pass(step, touched.error());
    } else if (!touched->empty()) {
      if (!step.result.ok())
        step.result.notes.push_back("changed while the gates ran: " + name_some(*touched));
      revoke_pass(step, {Outcome::stale, "the tree changed while the gates ran: " + name_some(*touched),
                         "run them again; if a gate itself writes these, list them in .gitignore"});
    } else if (binding != bind_gate(context_, repository_, tree_, *step.op)) {
      revoke_pass(step, {Outcome::stale, "its program changed while it ran", "run it again"});
    }
  }

  void store(std::vector<std::pair<std::string, GateRun>>& runs, std::vector<Step>& steps) {
    std::map<std::string, const Tree*> trees{{digest_, &tree_}};
    if (committed_) trees.emplace(committed_digest_, &committed_->tree);
    const auto stored = store_gate_runs(context_, trees, runs);
    for (auto& step : steps) {
      const auto run = std::ranges::find(runs, step.op->name, &std::pair<std::string, GateRun>::first);
      if (run == runs.end()) continue;
      if (!stored) {
        revoke_pass(step,
                    {Outcome::unavailable, "its evidence could not be stored: " + stored.error().message});
        continue;
      }
      gates_[step.op->name].open.close();
      if (step.result.ok() && run->second.failures > 0)
        step.result.details["failures"] = run->second.failures;
    }
  }

  static void revoke_pass(Step& step, const Error& cause) {
    if (!step.result.ok()) return;
    step.result.outcome = cause.outcome;
    step.result.message = cause.message;
    step.result.hint = cause.hint;
    step.result.stdout_text = step.result.stderr_text = "";
  }

  [[nodiscard]] Json facts_of(const Step& step, const CallResult& result) const {
    const auto plan = make_plan(context_, {step.op});
    Json facts = gate_facts(context_, plan ? &*plan : nullptr, result);
    if (head_) facts["head"] = *head_;
    if (!step.ran) facts.update(Json{{"ran", false}, {"blocked_by", step.blocked_by}});
    if (const auto how = find_hidden_failure(context_, *step.op)) facts["may_hide_failure"] = *how;
    // A filter's own words are left out: it can read files that commands cannot.
    if (!committed_)
      facts["notes"].push_back(
          "git's filters failed in the sandbox, so no commit that needs them matches this run");
    if (committed_ && committed_->left_out > 0)
      facts["notes"].push_back(
          fmt::format("it ran in a sparse checkout, without {}", counted(committed_->left_out, "file")));
    return facts;
  }

  const Context& context_;
  const Catalog& catalog_;
  const Repository& repository_;
  const CheckRequest& request_;
  const CallSettings& options_;
  Tree tree_;
  std::string digest_;
  Result<CommittedForm> committed_;
  std::string committed_digest_;
  std::optional<std::string> head_;
  std::mutex mutex_;
  std::map<std::string, Gate> gates_;  // Each is its own step's while the steps run.
};

CheckReport plan_check(const Context& context, const std::vector<Step>& steps, const std::string& against,
                       const CallSettings& options) {
  CheckReport report{{.op = "check", .data = Json::object()}};
  if (!against.empty()) {
    (*report.result.data)["against"] = against;
    report.text = "now, and then at " + against + ":\n";
  }
  report.result.message = "dry run: no gate was run, so nothing has passed";
  (*report.result.data)["dry_run"] = true;
  for (const auto& step : steps) {
    const CallResult planned = call_step(context, step.op, options);
    const std::string& name = step.op->name;
    Json entry = planned.to_json();
    for (const char* field : {"schema_version", "ok"}) entry.erase(field);
    entry["ran"] = false;
    if (planned.ok()) {
      entry.erase("outcome");
      const Strings& argv = planned.plan->argv;
      report.text +=
          fmt::format("{}: would run {}\n", name, argv.empty() ? "its function" : shell_words(argv));
    } else {
      report.text += fmt::format("{}: could not run: {}\n", name, planned.message);
    }
    if (!planned.ok() && report.result.ok()) {
      report.result.outcome = planned.outcome;
      report.result.message = fmt::format("{} could not run: {}", name, planned.message);
      report.result.hint = planned.hint;
    }
    for (const auto& note : planned.notes) report.text += fmt::format("  note: {}\n", note);
    (*report.result.data)["gates"].push_back(std::move(entry));
  }
  return report;
}

}  // namespace

Result<CheckReport> check(const Toolbox& toolbox, const CheckRequest& request, const CallSettings& options) {
  const Context& context = context_of(toolbox);
  const auto catalog = toolbox.catalog();
  auto steps = catalog.and_then([&](const auto& ops) { return plan_steps(ops, request.gates); });
  if (!steps) return fail(steps.error());
  if (!request.against && !request.keep.empty()) return fail(Outcome::invalid, "--keep needs --against");

  const auto repository = repository_for_evidence(context, **catalog);
  if (!repository) return fail(repository.error());
  if (options.mode == CallMode::dry_run) {
    const auto commit = request.against ? resolve_commit(context, *repository, *request.against) : "";
    return commit.map([&](const std::string& id) { return plan_check(context, *steps, id, options); });
  }
  std::optional<Checkout> old;
  if (request.against) {
    auto made = check_out(context, *repository, *request.against, request.keep);
    if (!made) return fail(made.error());
    old.emplace(std::move(*made));
  }
  std::vector<Step> old_steps = *steps;
  std::vector<Step> control_steps = *steps;
  const auto tree = Checker(context, **catalog, *repository, request, options).run(*steps);
  if (!tree) return fail(tree.error());

  CheckReport report{.result = {.op = "check", .data = Json{{"tree", tree_digest(*tree)}}}};
  describe_steps(*steps, "gates", report);
  conclude(*steps, report.result);
  if (!old || !report.result.ok()) return report;
  run_steps(old_steps, [&](const Step& step) { return call_in(*old, *step.op, options); });
  (*report.result.data)["against"] = old->commit;
  report.text += fmt::format("\nat {}:\n", *request.against);
  describe_steps(old_steps, "gates_before", report);
  conclude_against(old_steps, *request.against, report.result);
  if (!report.result.ok()) return report;
  const auto control = check_out_control(*old);
  if (!control) return fail(control.error());
  run_steps(control_steps, [&](const Step& step) { return call_in(*control, *step.op, options); });
  conclude_control(control_steps, report.result);
  if (report.result.ok()) return report;
  report.text += "\nin a scratch checkout of today's tree:\n";
  describe_steps(control_steps, "gates_in_checkout", report);
  return report;
}

CallResult as_of_now(const Toolbox& toolbox, CallResult result) {
  const Context& context = context_of(toolbox);
  const std::string checked = result.data ? text_member(*result.data, "tree") : "";
  if (checked.empty()) return result;
  const auto now =
      toolbox.catalog()
          .and_then([&](const auto& catalog) { return repository_for_evidence(context, *catalog); })
          .and_then([&](const Repository& repository) { return working_tree(context, repository, {}); });
  if (!now) return CallResult::from(now.error(), "check");
  if (tree_digest(*now) == checked) return result;
  const auto then = stored_tree(context, checked);
  const Strings changed = then ? differing_paths(*then, *now, Difference::content) : Strings{"the content"};
  result.outcome = Outcome::stale;
  result.message =
      "these results are about earlier content; changed since the gates began: " + name_some(changed);
  result.hint = "run them again; if a gate itself writes these, list them in .gitignore";
  return result;
}

}  // namespace opkit
