#include "features/evidence/gates.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>

#include "call/pipeline.hpp"
#include "core/base/side_by_side.hpp"
#include "core/op/names.hpp"

namespace opkit {
namespace {

constexpr std::size_t most_steps_at_once = 16;

// `chain` holds the ops that led here, to tell a circle.
Result<void> add_with_needs(const Catalog& catalog, const Op& op, Strings& chain,
                            std::set<const Op*>& wanted) {
  if (std::ranges::count(chain, op.name) > 0) {
    return fail(Outcome::bad_config,
                fmt::format("{}: these ops need each other: {}, {}", op.origin, join(chain, ", "), op.name),
                "take one out of `needs`");
  }
  if (wanted.contains(&op)) return {};
  chain.push_back(op.name);
  for (const auto& name : op.needs) {
    const auto needed = catalog.find(name);
    if (!needed)
      return fail(Outcome::bad_config,
                  fmt::format("{}: {} needs an {}", op.origin, op.name, needed.error().message),
                  needed.error().hint);
    if (auto added = add_with_needs(catalog, **needed, chain, wanted); !added) return added;
  }
  chain.pop_back();
  wanted.insert(&op);
  return {};
}

class StepRunner {
 public:
  StepRunner(std::vector<Step>& steps, const std::function<CallResult(const Step&)>& call) : call_(call) {
    for (auto& step : steps) waiting_.push_back(&step);
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (!waiting_.empty()) {
      const auto ready = std::ranges::find_if(waiting_, [&](const Step* step) {
        return std::ranges::all_of(step->op->needs,
                                   [&](const std::string& name) { return done_.contains(name); });
      });
      if (ready == waiting_.end()) {
        progress_.wait(lock);
        continue;
      }
      Step& step = **ready;
      waiting_.erase(ready);
      step.ran = !is_blocked(step);
      lock.unlock();
      if (step.ran) step.result = call_(step);
      lock.lock();
      done_[step.op->name] = &step;
      progress_.notify_all();
    }
  }

 private:
  bool is_blocked(Step& step) {
    const auto& needs = step.op->needs;
    const auto blocker =
        std::ranges::find_if(needs, [&](const std::string& name) { return !done_[name]->result.ok(); });
    if (blocker == needs.end()) return false;
    const Step& needed = *done_[*blocker];
    step.blocked_by =
        needed.ran ? Json{{"op", *blocker}, {"id", needed.result.id}, {"message", needed.result.message}}
                   : needed.blocked_by;
    step.result = CallResult::from(
        {needed.result.outcome, fmt::format("not run, as it needs {}, which did not pass", *blocker)},
        step.op->name);
    return true;
  }

  const std::function<CallResult(const Step&)>& call_;
  std::mutex mutex_;
  std::condition_variable progress_;
  std::vector<Step*> waiting_;
  std::map<std::string, const Step*> done_;
};

}  // namespace

Result<std::vector<const Op*>> choose_gates(const Catalog& catalog, const Strings& names) {
  for (const auto& name : names) {
    const auto op = catalog.find(name);
    if (!op) return fail(op.error());
    if (!(*op)->check)
      return fail(Outcome::invalid, name + " is not a gate",
                  fmt::format("make it one with `check = true` in [op.{}]", name));
  }
  std::vector<const Op*> gates;
  for (const auto& op : catalog.ops) {
    if (op.check && (names.empty() || std::ranges::count(names, op.name) > 0)) gates.push_back(&op);
  }
  if (gates.empty())
    return fail(Outcome::bad_config, "this workspace has no gates, so nothing has passed",
                "mark its tests and linters with `check = true`; `opkit init` drafts them");
  return gates;
}

Result<std::vector<Step>> plan_steps(const std::shared_ptr<const Catalog>& catalog, const Strings& names) {
  const auto gates = choose_gates(*catalog, names);
  if (!gates) return fail(gates.error());
  std::set<const Op*> wanted;
  for (const Op* gate : *gates) {
    Strings chain;
    if (auto added = add_with_needs(*catalog, *gate, chain, wanted); !added) return fail(added.error());
  }
  std::vector<Step> steps;
  for (const auto& op : catalog->ops) {
    if (wanted.contains(&op)) steps.push_back({{catalog, &op}, op.check});
  }
  return steps;
}

void run_steps(std::vector<Step>& steps, const std::function<CallResult(const Step&)>& call) {
  StepRunner runner(steps, call);
  side_by_side(steps.size(), most_steps_at_once, [&](std::size_t) { runner.work(); });
}

CallResult call_step(const Context& context, std::shared_ptr<const Op> op, const CallSettings& options,
                     std::optional<Trust> carried_trust) {
  return call_op(context,
                 {.op = std::move(op),
                  .default_timeout = std::chrono::hours(1),
                  .carried_trust = std::move(carried_trust),
                  .in_check = true},
                 options);
}

Strings variables_of_needs(const Catalog& catalog, const Op& gate) {
  std::set<const Op*> needed;
  Strings chain;
  std::ignore = add_with_needs(catalog, gate, chain, needed);  // A gate with broken needs cannot pass.
  std::set<std::string> names;
  for (const Op* op : needed) {
    if (op->name != gate.name) names.insert(op->grants.pass_env.begin(), op->grants.pass_env.end());
  }
  return {names.begin(), names.end()};
}

std::string after_failures(std::size_t count) {
  return count == 0 ? "" : fmt::format(" after {} on this content", counted(count, "failure"));
}

std::string name_some(const Strings& paths) {
  constexpr std::size_t most_named = 10;
  Strings named;
  for (const auto& path : paths) named.push_back(in_quotes(path));
  return list_some(named, most_named);
}

}  // namespace opkit
