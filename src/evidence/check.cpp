#include "evidence/check.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <mutex>

#include "base/json.hpp"
#include "call/record.hpp"
#include "evidence/against.hpp"
#include "ledger/git.hpp"
#include "ledger/ledger.hpp"
#include "ledger/working_tree.hpp"

namespace opkit {
namespace {

std::string this_machine() {
  utsname names{};
  uname(&names);
  return fmt::format("{} ({} {}, {})", &names.nodename[0], &names.sysname[0], &names.release[0],
                     &names.machine[0]);
}

std::string step_line(const CallResult& result) {
  const std::string time =
      result.sandbox ? fmt::format(" in {:.1f}s", static_cast<double>(result.duration.count()) / 1000) : "";
  return fmt::format("{}: {}{}", result.op, result.ok() ? "passed" : traits(result.outcome).name, time);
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
    return;
  }
  result.outcome = first->result.outcome;
  result.message = fmt::format("{} of {} did not pass; {}: {}", std::ranges::count_if(steps, is_open),
                               counted(gates, "gate"), first->op->name, first->result.message);
  if (traits(result.outcome).refusal || result.outcome == Outcome::stale) result.hint = first->result.hint;
}

class Checker {
 public:
  Checker(const Site& site, const Repository& repository, const CheckRequest& request,
          const CallOptions& options)
      : site_(site), repository_(repository), request_(request), options_(options) {}

  Result<Tree> run(std::vector<Step>& steps) {
    auto before = working_tree(site_, repository_, options_.stop);
    if (!before) return fail(before.error());
    tree_ = std::move(*before);
    add_stored_hashes(site_, repository_, tree_);
    head_ = head_commit(repository_);
    run_steps(steps, [this](const Step& step) { return call(step); });
    const auto after = working_tree(site_, repository_, {});
    const Strings touched = after ? differing_paths(tree_, *after, Difference::touched) : Strings();

    const std::string digest = tree_digest(tree_);
    std::vector<std::pair<std::string, GateRun>> runs;
    for (auto& step : steps) {
      // A cancelled run says nothing about the content.
      if (!step.is_gate || !step.ran || step.result.outcome == Outcome::cancelled) continue;
      const GateBinding& binding = bindings_[step.op->name];
      if (!after) {
        revoke_pass(step, after.error());
      } else if (!touched.empty()) {
        if (!step.result.ok())
          step.result.notes.push_back("changed while the gates ran: " + name_some(touched));
        revoke_pass(step, {Outcome::stale, "the tree changed while the gates ran: " + name_some(touched),
                           "run them again; if a gate itself writes these, list them in .gitignore"});
      } else if (binding != bind_gate(site_, repository_, tree_, *step.op)) {
        revoke_pass(step, {Outcome::stale, "its program changed while it ran", "run it again"});
      }
      runs.emplace_back(step.op->name, GateRun{digest, binding, step.result.outcome, facts_of(step)});
    }
    if (const auto stored = store_gate_runs(site_, tree_, runs); !stored) {
      for (auto& step : steps)
        revoke_pass(step,
                    {Outcome::unavailable, "its evidence could not be stored: " + stored.error().message});
    }
    return std::move(tree_);
  }

 private:
  CallResult call(const Step& step) {
    GateBinding binding = bind_gate(site_, repository_, tree_, *step.op);
    CallResult result = call_step(site_, step.op, options_);
    const std::scoped_lock lock(mutex_);
    bindings_[step.op->name] = std::move(binding);
    if (request_.progress) request_.progress(step_line(result));
    return result;
  }

  static void revoke_pass(Step& step, const Error& cause) {
    if (!step.result.ok()) return;
    step.result.outcome = cause.outcome;
    step.result.message = cause.message;
    step.result.hint = cause.hint;
    step.result.stdout_text = step.result.stderr_text = "";
  }

  [[nodiscard]] Json facts_of(const Step& step) const {
    const Json result = step.result.to_json();
    const auto plan = make_plan(site_, {step.op});
    Json facts{{"time", format_time(std::chrono::system_clock::now())},
               {"argv", argv_for_record(site_, plan ? plan->argv : Strings(), {})},
               {"machine", this_machine()}};
    for (const char* key : {"id", "duration_ms", "exit_code", "sandbox", "message"}) {
      if (result.contains(key)) facts[key] = result[key];
    }
    if (head_) facts["head"] = *head_;
    return facts;
  }

  const Site& site_;
  const Repository& repository_;
  const CheckRequest& request_;
  const CallOptions& options_;
  Tree tree_;
  std::optional<std::string> head_;
  std::mutex mutex_;
  std::map<std::string, GateBinding> bindings_;
};

CheckReport plan_check(const Site& site, const std::vector<Step>& steps, const std::string& against,
                       const CallOptions& options) {
  CheckReport report{{.op = "check", .data = Json::object()}};
  if (!against.empty()) {
    (*report.result.data)["against"] = against;
    report.text = "now, and then at " + against + ":\n";
  }
  report.result.message = "dry run: no gate was run, so nothing has passed";
  (*report.result.data)["dry_run"] = true;
  for (const auto& step : steps) {
    const CallResult planned = call_step(site, step.op, options);
    const std::string& name = step.op->name;
    Json entry = planned.to_json();
    for (const char* field : {"schema_version", "ok"}) entry.erase(field);
    entry["ran"] = false;
    if (planned.ok()) {
      entry.erase("outcome");
      const Json& argv = member(member(planned.details, "plan"), "argv");
      report.text += fmt::format("{}: would run {}\n", name,
                                 argv.is_array() ? shell_words(argv.get<Strings>()) : "its function");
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

Result<CheckReport> check(const Toolbox& toolbox, const CheckRequest& request, const CallOptions& options) {
  const Site& site = toolbox.site();
  auto steps =
      toolbox.catalog().and_then([&](const auto& catalog) { return plan_steps(catalog, request.gates); });
  if (!steps) return fail(steps.error());
  if (!request.against && !request.keep.empty()) return fail(Outcome::invalid, "--keep needs --against");

  const auto repository = repository_for_evidence(site);
  if (!repository) return fail(repository.error());
  if (options.mode == CallMode::dry_run) {
    const auto commit = request.against ? resolve_commit(site, *repository, *request.against) : "";
    return commit.map([&](const std::string& id) { return plan_check(site, *steps, id, options); });
  }
  std::optional<OldCheckout> old;
  if (request.against) {
    auto made = OldCheckout::make(site, *repository, *request.against, request.keep);
    if (!made) return fail(made.error());
    old.emplace(std::move(*made));
  }
  std::vector<Step> old_steps = *steps;
  std::vector<Step> control_steps = *steps;
  auto tree = Checker(site, *repository, request, options).run(*steps);
  if (!tree) return fail(tree.error());

  CheckReport report{.result = {.op = "check", .data = Json::object()}, .tree = std::move(*tree)};
  describe_steps(*steps, "gates", report);
  conclude(*steps, report.result);
  if (!old || !report.result.ok()) return report;
  run_steps(old_steps, [&](const Step& step) { return old->call(*step.op, options); });
  (*report.result.data)["against"] = old->commit();
  report.text += fmt::format("\nat {}:\n", *request.against);
  describe_steps(old_steps, "gates_before", report);
  conclude_against(old_steps, *request.against, report.result);
  if (!report.result.ok()) return report;
  const auto control = old->make_control();
  if (!control) return fail(control.error());
  run_steps(control_steps, [&](const Step& step) { return control->call(*step.op, options); });
  conclude_control(control_steps, report.result);
  if (report.result.ok()) return report;
  report.text += "\nin a scratch checkout of today's tree:\n";
  describe_steps(control_steps, "gates_in_checkout", report);
  return report;
}

CallResult as_of_now(const Site& site, const CheckReport& report) {
  const auto now = repository_for_evidence(site).and_then(
      [&](const Repository& repository) { return working_tree(site, repository, {}); });
  if (!now) return CallResult::from(now.error(), "check");
  CallResult result = report.result;
  const Strings changed = differing_paths(report.tree, *now, Difference::content);
  if (changed.empty()) return result;
  result.outcome = Outcome::stale;
  result.message =
      "these results are about earlier content; changed since the gates began: " + name_some(changed);
  result.hint = "run them again; if a gate itself writes these, list them in .gitignore";
  return result;
}

}  // namespace opkit
