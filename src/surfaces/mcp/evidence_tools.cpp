#include <algorithm>
#include <atomic>
#include <future>

#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "features/evidence/evidence.hpp"
#include "surfaces/mcp/builtin_tools.hpp"

namespace opkit::mcp {
namespace {

bool has_gates(const Catalog& catalog) { return std::ranges::any_of(catalog.ops, &Op::check); }

CallResult report_as_result(Result<CheckReport> report, const char* name) {
  return report ? std::move(report->result) : CallResult::from(report.error(), name);
}

// A check may outlast a host's patience. It then goes on here, and the same call takes it up again.
class RunningChecks {
 public:
  explicit RunningChecks(Duration patience) : patience_(patience) {}

  CallResult call(const Toolbox& toolbox, const Strings& gates, const CallSettings& options) {
    const auto [running, is_new] = join_or_start(toolbox, gates, options.surface);
    const bool had_ended = !is_new && running->ends_within({});
    const auto deadline = Clock::now() + patience_;
    ++running->waiting;
    while (!running->ends_within(std::chrono::milliseconds(25))) {
      if (!options.stop.stop_requested() && Clock::now() < deadline) continue;
      // The run is cancelled only with the last call that waits for it.
      if (--running->waiting == 0 && options.stop.stop_requested()) {
        running->thread.request_stop();
        forget(running);
      }
      return {.op = "check",
              .outcome = Outcome::running,
              .message = "the gates are still running, and nothing has passed yet",
              .hint = "call _check again to go on waiting"};
    }
    forget(running);
    const auto& report = running->ending.get().report;
    if (!report) return CallResult::from(report.error(), "check");
    CallResult result = is_new ? report->result : as_of_now(site_of(toolbox), *report);
    return had_ended && result.outcome == Outcome::stale ? call(toolbox, gates, options) : result;
  }

 private:
  struct Ending {
    Result<CheckReport> report;
    Clock::time_point time;
  };

  struct Running {
    [[nodiscard]] bool ends_within(Duration time) const {
      return ending.wait_for(time) == std::future_status::ready;
    }
    // Ignored files and programs can change too, so a result does not wait for long.
    [[nodiscard]] bool is_void() const {
      return ends_within({}) && Clock::now() > ending.get().time + std::chrono::minutes(10);
    }

    std::atomic<int> waiting = 0;
    std::shared_future<Ending> ending;
    std::jthread thread;
  };

  std::pair<std::shared_ptr<Running>, bool> join_or_start(const Toolbox& toolbox, const Strings& gates,
                                                          const std::string& surface) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(running_, [](const auto& entry) { return entry.second->is_void(); });
    if (const auto found = running_.find(gates); found != running_.end()) return {found->second, false};
    // Gates run side by side, so none can ask for approval.
    std::packaged_task<Ending(std::stop_token)> task([toolbox, gates, surface](std::stop_token stop) {
      try {
        return Ending{check(toolbox, {gates}, {.surface = surface, .stop = std::move(stop)}), Clock::now()};
      } catch (const std::exception& fault) {
        return Ending{fail(Outcome::internal, fault.what()), Clock::now()};
      }
    });
    auto running = std::make_shared<Running>();
    running->ending = task.get_future().share();
    running->thread = std::jthread(std::move(task));
    return {running_[gates] = std::move(running), true};
  }

  void forget(const std::shared_ptr<Running>& running) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(running_, [&](const auto& entry) { return entry.second == running; });
  }

  Duration patience_;
  std::mutex mutex_;
  std::map<Strings, std::shared_ptr<Running>> running_;
};

// Which ops a gate needs is not known from one op, so this takes in all that could be needed.
bool may_run_in_a_check(const Op& op) {
  return op.grants.effect != Effect::destructive && std::ranges::none_of(op.arguments, &Argument::required);
}

CallResult call_evidence_tool(const Toolbox& toolbox, const Arguments& arguments,
                              const CallSettings& options) {
  const std::string& revision = text_member(arguments.values(), "rev");
  return report_as_result(
      evidence(toolbox, revision.empty() ? std::nullopt : std::optional(revision), options.stop), "evidence");
}

}  // namespace

std::vector<BuiltinTool> evidence_tools(Duration patience) {
  const auto call_check_tool = [checks = std::make_shared<RunningChecks>(patience)](
                                   const Toolbox& toolbox, const Arguments& arguments,
                                   const CallSettings& options) {
    const Json& gates = member(arguments.values(), "gates");
    return checks->call(toolbox, gates.is_array() ? gates.get<Strings>() : Strings(), options);
  };
  return {
      {.definition =
           {.name = "check",
            .description = "Run the gates (tests, linters) and store evidence about the tree's content",
            .arguments = {{.name = "gates", .description = "Only these", .optional = true, .list = true}}},
       .run = call_check_tool,
       .is_listed = has_gates,
       .accepts = may_run_in_a_check},
      {.definition =
           {.name = "evidence",
            .description =
                "Whether every gate has passed on the tree as it is now; ask before claiming that tests pass",
            .arguments =
                {{.name = "rev", .description = "A commit, in place of the working tree", .optional = true}}},
       .run = call_evidence_tool,
       .is_listed = has_gates}};
}

}  // namespace opkit::mcp
