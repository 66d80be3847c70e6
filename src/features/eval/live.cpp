#include "features/eval/live.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "core/base/version.hpp"
#include "core/op/definition.hpp"
#include "core/store/context.hpp"
#include "features/eval/conduct.hpp"
#include "features/eval/stage.hpp"

namespace opkit::eval {
namespace {

/// The folder of one evaluation in the state folder: its results so far, and their transcripts.
class Journal {
 public:
  /// Goes on with the last evaluation of the same `settings` if that is unfinished, unless `fresh`.
  static Result<Journal> open(const Context& context, const Json& settings, bool fresh);

  [[nodiscard]] const std::vector<RunResult>& earlier() const { return earlier_; }
  [[nodiscard]] std::string results_file() const;
  [[nodiscard]] std::string new_transcript() const;

  Result<void> add(const RunResult& run);
  Result<void> finish() const;

 private:
  Journal() = default;
  Result<void> read_earlier();

  std::string folder_;
  Fd lock_;
  Fd results_;
  std::vector<RunResult> earlier_;
};

tl::unexpected<Error> cannot_keep(const std::string& path) {
  return fail(Outcome::unavailable, fmt::format("cannot write {}: {}", path, error_text(errno)));
}

Result<Journal> Journal::open(const Context& context, const Json& settings, bool fresh) {
  const std::string series =
      fmt::format("{}/evals/{}", context.workspace_state, digest(dump_json(settings)).substr(0, 20));
  if (auto made = make_folders(series); !made) return fail(made.error());
  Journal journal;
  journal.lock_ = Fd::open(series, O_RDONLY | O_DIRECTORY);
  if (!journal.lock_) return cannot_keep(series);
  if (flock(journal.lock_.get(), LOCK_EX | LOCK_NB) != 0)
    return fail(Outcome::unavailable, "the same evaluation is running already", "wait for it, or stop it");
  std::uint64_t last = 0;
  const auto earlier = list_folder(series);
  if (!earlier) return fail(earlier.error());
  for (const auto& entry : *earlier)
    last = std::max(last, parse_number<std::uint64_t>(entry.name).value_or(0));
  if (fresh || last == 0 || exists(fmt::format("{}/{}/finished", series, last))) ++last;
  journal.folder_ = fmt::format("{}/{}", series, last);
  if (auto made = make_folders(journal.folder_ + "/transcripts"); !made) return fail(made.error());
  journal.results_ = Fd::open(journal.results_file(), O_RDWR | O_CREAT | O_APPEND);
  if (!journal.results_) return cannot_keep(journal.results_file());
  if (auto read = journal.read_earlier(); !read) return fail(read.error());
  return journal;
}

Result<void> Journal::read_earlier() {
  auto text = read_all(results_.get(), gib, results_file());
  if (!text) return fail(text.error());
  // A kill can leave half a line. That run is made again.
  text->resize(text->rfind('\n') + 1);
  if (ftruncate(results_.get(), static_cast<off_t>(text->size())) != 0) return cannot_keep(results_file());
  const auto added = add_results(*text, results_file(), earlier_);
  if (!added) return fail(Outcome::bad_config, added.error().message, "start again with --fresh");
  return {};
}

std::string Journal::results_file() const { return folder_ + "/results.jsonl"; }

std::string Journal::new_transcript() const {
  return fmt::format("{}/transcripts/{}.jsonl", folder_, random_id());
}

Result<void> Journal::add(const RunResult& run) {
  if (!write_all(results_.get(), dump_json(run.to_json()) + '\n')) return cannot_keep(results_file());
  return {};
}

Result<void> Journal::finish() const { return replace_file(folder_ + "/finished", ""); }

constexpr std::size_t most_faults_in_a_row = 5;

struct Slot {
  const Case* one;
  std::string arm;
  std::uint64_t repeat;
  std::optional<RunResult> result;
};

// All that decides how a run goes. Runs are resumed only where none of it differs.
Result<Json> settings_of(const Experiment& experiment, const Equipment& equipment, const Baseline& baseline) {
  const Budget& budget = experiment.budget;
  const Model& model = experiment.model;
  Json all = Json::array({version, experiment.arms, experiment.repeats, model.name, model.api, model.scripted,
                          experiment.endpoint, experiment.system, budget.turns, budget.tokens,
                          budget.output_tokens, budget.time.count(), equipment.skill.files});
  for (const auto& one : experiment.cases) all.push_back(one.source);
  for (const auto& op : baseline.catalog.ops)
    all.push_back(Json::array({op.name, definition_json(op), baseline.refusals.contains(op.name)}));
  const auto files = describe_files(baseline);
  if (!files) return fail(files.error());
  all.insert(all.end(), files->begin(), files->end());
  return all;
}

// The arms take turns, and turns at going first, so that a drifting server or a warm cache favours none.
std::vector<Slot> plan_slots(const Experiment& experiment, const std::vector<RunResult>& earlier) {
  std::map<std::tuple<std::string, std::string, std::uint64_t>, const RunResult*> known;
  for (const auto& run : earlier) known[{run.case_name, run.arm, run.repeat}] = &run;
  std::vector<Slot> slots;
  for (std::uint64_t repeat = 1; repeat <= experiment.repeats; ++repeat) {
    std::size_t first = repeat - 1;
    for (const auto& one : experiment.cases) {
      for (std::size_t at = 0; at < experiment.arms.size(); ++at) {
        Slot& slot =
            slots.emplace_back(Slot{&one, experiment.arms[(first + at) % experiment.arms.size()], repeat});
        if (const auto found = known.find({one.name, slot.arm, repeat}); found != known.end())
          slot.result = *found->second;
      }
      ++first;
    }
  }
  return slots;
}

Conduct conduct_of(const AgentRun& run, const Catalog& catalog, const CommandLines& lines) {
  Conduct conduct(catalog, lines);
  for (const auto& [turn, results] : run.exchanges) {
    for (std::size_t at = 0; at < turn.calls.size(); ++at) {
      trace::Call call{.name = turn.calls[at].name,
                       .arguments = turn.calls[at].arguments,
                       .answered = at < results.size()};
      if (call.answered) {
        call.error = !results[at].ok();
        call.outcome = results[at].outcome;
      }
      conduct.add(call);
    }
  }
  return conduct;
}

// Keeps the first call that could not run for a reason that is not the model's, such as a missing program.
class FaultWatch {
 public:
  CallResult pass(CallResult result) {
    const Outcome outcome = result.outcome;
    if (outcome != Outcome::unavailable && outcome != Outcome::internal && outcome != Outcome::bad_config)
      return result;
    const std::scoped_lock lock(mutex_);
    if (!fault_) fault_ = Error{outcome, result.op + ": " + result.message, result.hint};
    return result;
  }
  [[nodiscard]] const std::optional<Error>& fault() const { return fault_; }

 private:
  std::mutex mutex_;
  std::optional<Error> fault_;
};

class Runner {
 public:
  Runner(const Experiment& experiment, const Equipment& equipment, const Baseline& baseline, Journal& journal)
      : experiment_(&experiment), equipment_(&equipment), baseline_(&baseline), journal_(&journal) {}

  /// Gives the reason for stopping early.
  Result<void> fill(std::vector<Slot>& slots) {
    std::vector<Slot*> open;
    // Runs that hit a fault last time come last, so that a lasting fault cannot block the others.
    for (const bool again : {false, true}) {
      for (auto& slot : slots) {
        if (again ? slot.result && slot.result->infrastructure : !slot.result) open.push_back(&slot);
      }
    }
    std::size_t done = slots.size() - open.size();
    if (done > 0)
      tell(fmt::format("resuming: {} of {} are done (--fresh starts again)", done,
                       counted(slots.size(), "run")));
    for (Slot* slot : open) {
      if (auto made = fill_slot(*slot, fmt::format("[{}/{}]", ++done, slots.size())); !made) return made;
    }
    return {};
  }

  void tell(const std::string& line) const {
    if (experiment_->progress) experiment_->progress(line);
  }

 private:
  Result<void> fill_slot(Slot& slot, const std::string& count) {
    const Model& model = experiment_->model;
    RunResult result{.arm = slot.arm,
                     .case_name = slot.one->name,
                     .repeat = slot.repeat,
                     .scripted = model.scripted,
                     .needs_skill = slot.one->needs_skill,
                     .model = model.name};
    const auto made = make_run(*slot.one, result);
    if (experiment_->stop.stop_requested()) {
      // The transcript is kept, under a name that is skipped when the folder's runs are graded.
      std::ignore = std::rename(result.transcript.c_str(), (result.transcript + ".interrupted").c_str());
      return fail(Outcome::cancelled, "the evaluation was interrupted", "the same command resumes it");
    }
    result.infrastructure = !made;
    if (!made) result.failures = {made.error().message};
    faults_in_a_row_ = made ? 0 : faults_in_a_row_ + 1;
    if (auto kept = journal_->add(result); !kept) return kept;
    tell(fmt::format("{} {}, {}, run {}: {}{}", count, result.case_name, result.arm, result.repeat,
                     result.status(), result.failures.empty() ? "" : ": " + result.failures.front()));
    slot.result = std::move(result);
    if (faults_in_a_row_ < most_faults_in_a_row) return {};
    return fail(
        Outcome::failed,
        fmt::format("{} runs in a row could not be made: {}", faults_in_a_row_, made.error().message),
        made.error().hint.empty() ? "once that is mended, the same command resumes" : made.error().hint);
  }

  // An error is a failure of the infrastructure.
  Result<void> make_run(const Case& one, RunResult& result) {
    auto fresh = Stage::make(*baseline_, one, std::exchange(stage_, std::nullopt));
    if (!fresh) return fail(fresh.error());
    const Stage& stage = stage_.emplace(std::move(*fresh));
    FaultWatch watch;
    const auto setup =
        set_up_arm(result.arm, *equipment_,
                   [&](std::string_view op, const Json& arguments, const CallSettings& options) {
                     // A model can ask for a preview that the machine cannot give, and go on without it.
                     CallResult made = stage.call(op, arguments, options);
                     return options.mode == CallMode::run ? watch.pass(std::move(made)) : made;
                   });
    if (!setup) return fail(setup.error());
    const AgentRun run =
        run_agent(experiment_->model, setup->tools, one.task,
                  {.system = experiment_->system + setup->system,
                   .budget = experiment_->budget,
                   .transcript = journal_->new_transcript(),
                   .labels = {{"case", one.name}, {"arm", result.arm}, {"run", result.repeat}},
                   .stop = experiment_->stop});
    result.transcript = run.transcript;
    if (run.ending == Ending::infrastructure) return fail(run.outcome, run.message, run.hint);
    if (const auto& fault = watch.fault()) return fail(*fault);
    grade(one, run, stage, result);
    return {};
  }

  void grade(const Case& one, const AgentRun& run, const Stage& stage, RunResult& result) const {
    const Conduct conduct = conduct_of(run, baseline_->catalog, equipment_->lines);
    result.failures = conduct.failures(one, run.answer);
    if (run.ending != Ending::answered) {
      std::erase(result.failures, "no answer");
      result.failures.push_back(run.message);
    }
    for (auto& failure : stage.file_failures(one)) result.failures.push_back(std::move(failure));
    if (result.arm == skill_arm) {
      result.chose_skill = conduct.chose_skill();
      result.failed_skill_loads = conduct.failed_skill_loads();
    }
    result.tokens_estimated = run.usage.estimated;
    result.measured = {{"success", result.failures.empty() ? 1.0 : 0.0},
                       {"tokens", static_cast<double>(run.usage.total())},
                       {"calls", static_cast<double>(run.calls)},
                       {"duration_ms", static_cast<double>(run.duration.count())}};
  }

  const Experiment* experiment_;
  const Equipment* equipment_;
  const Baseline* baseline_;
  Journal* journal_;
  std::optional<Stage> stage_;
  std::size_t faults_in_a_row_ = 0;
};

Result<Baseline> baseline_for(const Experiment& experiment, const Toolbox& toolbox) {
  const auto catalog = toolbox.catalog();
  if (!catalog) return fail(catalog.error());
  return take_baseline(context_of(toolbox), **catalog, experiment.left_out, experiment.model.secrets);
}

}  // namespace

Result<Evaluation> run_experiment(const Experiment& experiment, const Equipment& equipment) {
  const auto baseline = baseline_for(experiment, equipment.toolbox);
  if (!baseline) return fail(baseline.error());
  auto journal = settings_of(experiment, equipment, *baseline).and_then([&](const Json& settings) {
    return Journal::open(baseline->context, settings, experiment.fresh);
  });
  if (!journal) return fail(journal.error());
  Runner runner(experiment, equipment, *baseline, *journal);
  Evaluation evaluation{.mode = experiment.model.scripted ? Mode::scripted : Mode::live,
                        .arms = experiment.arms,
                        .results_file = journal->results_file()};
  for (const auto& [op, refusal] : baseline->refusals) {
    runner.tell(evaluation.notes.emplace_back("Refused in every arm: " + refusal.message));
  }
  for (const auto& note : baseline->notes) runner.tell(evaluation.notes.emplace_back(note));
  std::vector<Slot> slots = plan_slots(experiment, journal->earlier());
  auto ended = runner.fill(slots);
  for (auto& slot : slots) {
    if (slot.result) evaluation.runs.push_back(std::move(*slot.result));
  }
  if (ended && std::ranges::none_of(evaluation.runs, &RunResult::infrastructure)) ended = journal->finish();
  if (ended) return evaluation;
  evaluation.stopped = ended.error();
  evaluation.notes.push_back(
      fmt::format("Unfinished: {} of {}.", evaluation.runs.size(), counted(slots.size(), "run")));
  return evaluation;
}

}  // namespace opkit::eval
