#include <unistd.h>

#include <algorithm>
#include <limits>

#include "call/toolbox.hpp"
#include "core/base/columns.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/manifest/document.hpp"
#include "core/op/names.hpp"
#include "core/store/context.hpp"
#include "features/eval/command_line.hpp"
#include "features/eval/live.hpp"
#include "features/eval/recorded.hpp"
#include "features/eval/report.hpp"
#include "opkit/toolbox.hpp"
#include "sandbox/os/descriptors.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/command.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/help.hpp"
#include "surfaces/cli/model_flags.hpp"

namespace opkit::cli {
namespace {

bool is_offered(std::string_view name) { return std::ranges::count(eval::offered_commands, name) > 0; }

std::string offered_help() {
  Rows rows;
  for (const auto& entry : command_table()) {
    if (is_offered(entry.name)) rows.push_back({std::string(entry.name), std::string(entry.summary)});
  }
  return "Usage: opkit COMMAND [FLAGS]\n" + section("Commands", std::move(rows));
}

// A line is read to its end before any of it takes effect, since -C and `--args -` act while they are read.
class ModelLine {
 public:
  ModelLine(const Toolbox& toolbox, const Strings& words) : invocation_({}, toolbox) {
    CommandLine& line = invocation_.line;
    line.operands = words;
    read_flags(line, common_flags(), FlagsEnd::at_first_operand);
    whole_ = line;
    if (line.operands.empty()) return;
    invocation_.subject = line.take_operand();
    if (invocation_.subject == "job") read_flags(line, common_flags(), FlagsEnd::at_first_operand);
    // It is never run, but it is an attempt at its op.
    starts_job_ = invocation_.subject == "job" && !line.operands.empty() && line.take_operand() == "start";
    if (starts_job_ || is_offered(invocation_.subject)) {
      entry_ = find_command(starts_job_ ? "job start" : invocation_.subject).value_or(nullptr);
      invocation_.command = entry_->make();
      read_ahead();
    }
  }

  [[nodiscard]] std::optional<eval::Intent> intent() const {
    if (invocation_.subject.empty() || whole_.has("--help")) return std::nullopt;
    if (entry_ == nullptr)
      return eval::Intent{.name = invocation_.subject, .garbled = whole_.error.has_value()};
    if (op_name_.empty()) return std::nullopt;
    const Json arguments = op_ && !reads_input() ? op_arguments(*op_, whole_).value_or(Json()) : Json();
    return eval::Intent{op_name_, arguments, whole_.has("--dry-run") || whole_.has("--preview"), starts_job_,
                        whole_.error.has_value()};
  }

  CallResult run(const eval::CallOp& call, const CallSettings& options) {
    auto report = refuse_unoffered().and_then([&] { return carry_out(call, options); });
    if (!report) return refuse_call(*invocation_.toolbox(), invocation_.subject, report.error(), options);
    CallResult& result = report->result;
    if (result.op.empty()) result.op = invocation_.subject;
    if (whole_.has("--json"))
      return {.id = result.id,
              .op = result.op,
              .outcome = result.outcome,
              .stdout_text = dump_json(result.to_json())};
    if (!report->text.empty()) result.stdout_text = printable(report->text);
    return std::move(result);
  }

 private:
  void read_ahead() {
    Flags flags = invocation_.command.flags + common_flags();
    if (invocation_.command.operands == Operands::op)
      read_flags(invocation_.line, flags, FlagsEnd::at_first_operand);
    whole_ = invocation_.line;
    if (invocation_.command.operands == Operands::op && !whole_.operands.empty()) {
      op_name_ = whole_.take_operand();
      op_ = invocation_.op(op_name_).value_or(nullptr);
      if (op_) flags = op_flags(*op_) + flags;
    }
    read_flags(whole_, flags, FlagsEnd::at_separator);
  }

  [[nodiscard]] bool reads_input() const { return whole_.value("--args") == "-"; }

  [[nodiscard]] Result<void> refuse_unoffered() const {
    const bool helps = invocation_.subject == "help" && !whole_.operands.empty();
    const std::string& name = helps ? whole_.operands.front() : invocation_.subject;
    if (!name.empty() && !is_offered(name)) {
      return fail(find_command(name) ? Outcome::denied : Outcome::invalid,
                  fmt::format("there is no command {} here", in_quotes(name)),
                  "the commands are help, list, describe, run and output");
    }
    for (const char* flag : {"--yes", "-C"}) {
      if (whole_.has(flag)) return fail(Outcome::denied, fmt::format("only the user can give {}", flag));
    }
    if (reads_input())
      return fail(Outcome::invalid, "there is no standard input here", "give the JSON after --args");
    return {};
  }

  Result<Report> carry_out(const eval::CallOp& call, const CallSettings& options) {
    if (entry_ == nullptr || (entry_->name == "help" && whole_.operands.empty()))
      return whole_.error ? Result<Report>(fail(*whole_.error)) : help_report(offered_help());
    if (!op_name_.empty()) return call_op_of_line(call, options);
    // Plain mode would write to this process's stdout.
    if (entry_->name == "output" && !whole_.has("--json") && !whole_.has("--brief"))
      invocation_.line.flags["--brief"] = {"true"};
    return invoke_command(invocation_, *entry_);
  }

  Result<Report> call_op_of_line(const eval::CallOp& call, CallSettings options) {
    if (invocation_.line.error) return fail(*invocation_.line.error);
    const auto asked = read_op_call(invocation_);
    if (!asked) return fail(asked.error());
    if (asked->help) return help_report(*asked->help);
    const auto mode = call_mode(invocation_.line);
    if (!mode) return fail(mode.error());
    options.mode = *mode;
    return Report{.result = call(asked->op, asked->arguments, options)};
  }

  Invocation invocation_;
  CommandLine whole_;
  const CommandEntry* entry_ = nullptr;
  bool starts_job_ = false;
  std::string op_name_;
  std::shared_ptr<const Op> op_;
};

// The command line as a model in an evaluation has it: the real parser, commands and texts, with no
// access to this process's streams, folder or approval.
eval::CommandLines model_command_lines(const Toolbox& toolbox) {
  return {
      .read = [toolbox](const Strings& words) { return ModelLine(toolbox, words).intent(); },
      .run = [toolbox](const Strings& words, const eval::CallOp& call,
                       const CallSettings& options) { return ModelLine(toolbox, words).run(call, options); }};
}

Flags live_eval_flags() {
  return model_flags() + budget_flags() +
         Flags{{"--scripted", "", "The server is a stand-in for a model, and the report is to say so"},
               {"--repeats", "N", "Runs of each case in each arm (default 3)"},
               {"--skill", "DIR", "Offer this skill, not the generated one"},
               {"--system", "TEXT", "The system prompt of every arm"},
               {"--fresh", "", "Do not resume an unfinished evaluation"}};
}

Result<void> refuse_mixed_sources(const CommandLine& line) {
  for (const char* source : {"--results", "--transcripts"}) {
    for (const auto& flag : live_eval_flags()) {
      if (auto alone = refuse_both(line, source, flag.name); !alone) return alone;
    }
  }
  if (line.has("--results") && !line.operands.empty())
    return fail(Outcome::invalid, "--results takes no cases file", "those runs are graded already");
  return refuse_both(line, "--results", "--transcripts").and_then([&] {
    return refuse_both(line, "--results", "--case");
  });
}

Result<Strings> parse_arms(std::string_view text) {
  Strings arms;
  for (const auto name : split(text, ',')) {
    if (std::ranges::count(arms, trim(name)) > 0)
      return fail(Outcome::invalid, in_quotes(name) + " is named twice");
    arms.emplace_back(trim(name));
  }
  if (arms.empty()) return fail(Outcome::invalid, "no arm is named", "write --arms cli,native");
  return arms;
}

std::string cases_path(const CommandLine& line, const Context& context) {
  return line.operands.empty() ? join_path(context.workspace, eval::default_cases_file)
                               : join_path(context.start, line.operands.front());
}

Result<eval::Cases> load_eval_cases(const CommandLine& line, const Context& context) {
  const std::string path = cases_path(line, context);
  const auto text = read_file(path, toml_reader::max_bytes);
  if (!text)
    return fail(text.error().outcome, text.error().message,
                "write the cases there; `opkit help eval` shows one");
  return eval::parse_cases(*text, relative_to(path, context.workspace)).and_then([&](eval::Cases cases) {
    return eval::select_cases(std::move(cases), line.values("--case"));
  });
}

Result<eval::Experiment> read_experiment(const CommandLine& line, const Context& context,
                                         const Strings& arms) {
  eval::Experiment experiment{.arms = arms, .fresh = line.has("--fresh")};
  if (arms.empty()) experiment.arms.assign(eval::arm_names.begin(), eval::arm_names.end());
  for (const auto& arm : arms) {
    if (std::ranges::count(eval::arm_names, arm) == 0)
      return fail(Outcome::invalid, "there is no arm " + in_quotes(arm),
                  "the arms are cli, skill and native");
  }
  experiment.system = line.value("--system").value_or(experiment.system);
  experiment.endpoint = Json::array({line.values("--base-url"), line.values("--extra")});
  experiment.left_out = {cases_path(line, context)};
  if (const auto page = line.value("--html")) experiment.left_out.push_back(join_path(context.start, *page));
  // So that a log of this very command is no change to the workspace.
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (const auto file = path_of_descriptor(stream)) experiment.left_out.push_back(*file);
  }
  const auto count = [](std::string_view text) { return parse_count(text, 1000); };
  return read_value(line, "--repeats", count, experiment.repeats)
      .and_then([&] { return read_budget(line); })
      .and_then([&](const Budget& budget) {
        experiment.budget = budget;
        return load_eval_cases(line, context);
      })
      .map([&](eval::Cases cases) {
        experiment.cases = std::move(cases);
        return std::move(experiment);
      });
}

Report experiment_plan(const eval::Experiment& experiment) {
  const Strings names = names_of(experiment.cases);
  Report report;
  report.result.details["plan"] = {{"cases", names},
                                   {"arms", experiment.arms},
                                   {"repeats", experiment.repeats},
                                   {"runs", names.size() * experiment.arms.size() * experiment.repeats}};
  return report;
}

Result<eval::Evaluation> evaluate_live(Invocation& invocation, eval::Experiment experiment,
                                       const eval::Equipment& equipment) {
  auto model = read_model(invocation);
  if (!model) return fail(model.error());
  experiment.model = std::move(*model);
  experiment.model.scripted = invocation.line.has("--scripted");
  experiment.stop = stop_on_signals();
  experiment.progress = [](const std::string& text) { say(columns({{text}})); };
  return eval::run_experiment(experiment, equipment);
}

Result<eval::Evaluation> evaluate_recorded(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  if (const auto results = line.value("--results")) return eval::read_results(*results);
  const auto catalog = invocation.catalog();
  if (!catalog) return fail(catalog.error());
  const Toolbox toolbox = *invocation.toolbox();
  return load_eval_cases(line, context_of(toolbox)).and_then([&](const eval::Cases& cases) {
    return eval::grade_transcripts(line.values("--transcripts"), cases, **catalog,
                                   model_command_lines(toolbox));
  });
}

// Checked first, so that a wrong path costs no run and overwrites no input.
Result<void> check_page_path(const CommandLine& line) {
  const auto page = line.value("--html");
  if (!page) return {};
  if (!page->ends_with(".html") && !page->ends_with(".htm"))
    return fail(Outcome::invalid, "--html: " + in_quotes(*page) + " does not end in .html",
                "name a file such as report.html");
  const std::string folder(parent_of(join_path(real_path(".").value_or("/"), *page)));
  if (!is_folder(*page) && is_folder(folder) && access(folder.c_str(), W_OK) == 0) return {};
  return fail(Outcome::invalid, "--html: cannot write " + in_quotes(*page),
              "name a file in a folder that you can write");
}

Report report_summary(const eval::Summary& summary, const CommandLine& line) {
  constexpr std::size_t most_rows = 40;
  const eval::Evaluation& evaluation = summary.evaluation;
  std::string text = columns({{eval::headline(summary)}});
  for (const auto& note : evaluation.notes) text += columns({{note}});
  for (auto& table : eval::report_tables(summary, most_rows))
    text += section(table.title, std::move(table.rows));
  if (!evaluation.results_file.empty())
    text += fmt::format("\nResults and transcripts: {}\n", parent_of(evaluation.results_file));
  std::optional<Error> fault = evaluation.stopped;
  if (const auto page = line.value("--html"); page && !line.has("--dry-run")) {
    const auto written =
        replace_file(join_path(real_path(".").value_or("/"), *page), eval::html_page(summary), 0644);
    if (!written) fault = written.error();
  }
  Report report = Report::of(summary.to_json(), std::move(text));
  if (!fault) return report;
  report.result.outcome = fault->outcome == Outcome::cancelled ? Outcome::cancelled : Outcome::failed;
  report.result.message = fault->message;
  report.result.hint = fault->hint;
  return report;
}

Result<Report> run_eval(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  Strings arms;
  eval::Resampling resampling;
  const auto seed = [](std::string_view text) {
    return parse_count(text, std::numeric_limits<std::uint32_t>::max());
  };
  const auto usable = refuse_mixed_sources(line)
                          .and_then([&] { return read_value(line, "--arms", parse_arms, arms); })
                          .and_then([&] { return read_value(line, "--seed", seed, resampling.seed); })
                          .and_then([&] { return check_page_path(line); });
  if (!usable) return fail(usable.error());
  const auto report = [&](eval::Evaluation evaluation) {
    if (!arms.empty()) evaluation.arms = arms;
    return eval::summarise(std::move(evaluation), resampling).map([&](const eval::Summary& summary) {
      return report_summary(summary, line);
    });
  };
  if (line.has("--results") || line.has("--transcripts"))
    return evaluate_recorded(invocation).and_then(report);

  if (!line.has("--base-url") && !line.has("--model") && !line.has("--dry-run")) {
    return fail(Outcome::unavailable, "a live evaluation needs a model, and none is named",
                "give --base-url and --model, or grade what is recorded with --transcripts or --results");
  }
  const auto catalog = invocation.catalog();
  if (!catalog) return fail(catalog.error());
  const Toolbox toolbox = *invocation.toolbox();
  auto experiment = read_experiment(line, context_of(toolbox), arms);
  if (!experiment) return fail(experiment.error());
  if (auto sound = eval::check_against(experiment->cases, **catalog); !sound) return fail(sound.error());
  const auto folder = line.value("--skill");
  auto skill = folder ? eval::read_skill(*folder) : eval::generated_skill(**catalog);
  if (!skill) return fail(skill.error());
  if (line.has("--dry-run")) return experiment_plan(*experiment);
  const eval::Equipment equipment{toolbox, model_command_lines(toolbox), std::move(*skill)};
  return evaluate_live(invocation, std::move(*experiment), equipment).and_then(report);
}

}  // namespace

Command eval_command() {
  return {
      .details =
          "Runs the same cases through the CLI without the skill, the CLI with it, and native tools, each "
          "in\n"
          "a fresh copy of the workspace, and compares them by case. The same command resumes after an\n"
          "interruption. --transcripts and --results need no model. A case in evals.toml:\n\n"
          "  [[case]]\n  name = \"vegan\"\n  task = \"Which pub is vegan?\"\n"
          "  calls = [{ op = \"search\" }]\n  answer.contains = \"Albanach\"",
      .positionals = {{.name = "CASES",
                       .help = "The file of cases (default: the workspace's evals.toml)",
                       .optional = true}},
      .flags = live_eval_flags() +
               Flags{{"--transcripts", "PATH", "Grade recorded transcripts, named ARM/CASE.jsonl", true},
                     {"--results", "FILE", "Compare runs that are graded already, as JSON Lines"},
                     {"--case", "NAME", "Only this case", true},
                     {"--arms", "A,B", "Only these arms, each compared with those before it"},
                     {"--html", "FILE", "Also write the report as one page with a plot"},
                     {"--seed", "N", "For the bootstrap (default 1)"},
                     {"--dry-run", "", "Check the cases and count the runs; ask no model and write nothing"}},
      .examples = {"opkit eval --base-url http://localhost:8080/v1 --model qwen3 --html report.html",
                   "opkit eval --transcripts recorded/",
                   "opkit eval --results results.jsonl --arms cli,native"},
      .handler = run_eval};
}

}  // namespace opkit::cli
