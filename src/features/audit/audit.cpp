#include "features/audit/audit.hpp"

#include <algorithm>

#include "features/audit/checks.hpp"
#include "features/audit/help_text.hpp"
#include "features/audit/reach.hpp"

namespace opkit::audit {
namespace {

constexpr const char* unknown_flag = "--zz-no-such-flag";

class Auditor {
 public:
  explicit Auditor(Lab& lab) : lab_(lab), subject_(lab.subject), cases_(lab.subject.cases.cases) {}

  Result<Findings> run() {
    // The help comes first, as it names the variables that get the made-up secret.
    const Observation first = lab_.call(lab_.new_room(), {"--help"});
    if (auto started = lab_.health().and_then([&] { return require_start(first); }); !started)
      return fail(started.error());
    const std::string help = first.out + first.err;
    for (auto& name : secret_variables_in(help)) {
      if (std::ranges::count(lab_.secret_variables, name) == 0)
        lab_.secret_variables.push_back(std::move(name));
    }
    plan_surveys();
    plan_secret_flags(help);
    if (subject_.strict) plan_abbreviations();
    plan_cases();
    lab_.run_all(tasks_);
    return lab_.health().map([&] {
      Findings findings{judge(), subcommands_left_out(first, cases_)};
      withdraw_unreached(surveys_, with_secret_flag_, findings.verdicts);
      return findings;
    });
  }

 private:
  // The loader, `env` and shells exit with these codes when a program cannot start.
  static Result<void> require_start(const Observation& call) {
    constexpr int cannot_execute = 126;
    constexpr int not_found = 127;
    if (!call.exited() || (call.code != cannot_execute && call.code != not_found)) return {};
    return fail(Outcome::unavailable, fmt::format("cannot start {}: {}", call.argv[0], call.summary()),
                "if it needs files outside the workspace, name them with --read");
  }

  // Each call has a room of its own, so that none sees what another did.
  void plan_call(Observation& seen, const Case& use, Strings args, Wiring wiring = Wiring::pipes) {
    tasks_.emplace_back([this, &seen, &use, args = std::move(args), wiring] {
      if (const auto room = prepare_room(lab_, use)) seen = lab_.call(*room, args, wiring, use.input);
    });
  }

  void plan_surveys() {
    surveys_ = {{.args = {"--help"}, .may_filter = false}, {.args = {unknown_flag}, .may_filter = false}, {}};
    for (const auto& use : cases_)
      uses_.push_back(use.check == "hostile" ? with_text(use, harmless_text) : use);
    for (const auto& use : uses_) surveys_.push_back({.args = use.args, .use = &use});
    for (auto& survey : surveys_) {
      const Case& use = survey.use != nullptr ? *survey.use : no_case_;
      plan_call(survey.piped, use, survey.args);
      plan_call(survey.closed, use, survey.args, Wiring::closed_output);
      if (use.input) continue;
      plan_call(survey.silent, use, survey.args, Wiring::silent_input);
      plan_call(survey.terminal, use, survey.args, Wiring::terminal);
    }
  }

  // The lab itself notices a secret in any output.
  void plan_secret_flags(std::string_view help) {
    const auto flags = secret_flags_in(help);
    with_secret_flag_.resize(flags.size());
    for (std::size_t i = 0; i < flags.size(); ++i)
      plan_call(with_secret_flag_[i], no_case_, flags[i].given(lab_.secret));
  }

  void plan_abbreviations() {
    struct Place {
      const Case* use;
      Strings args;
      std::size_t index;
    };
    std::vector<Place> places{{&no_case_, {"--help"}, 0}, {&no_case_, {"--version"}, 0}};
    for (const auto& use : uses_) {
      const auto flag =
          std::ranges::find_if(use.args, [](const auto& word) { return word.starts_with("--"); });
      if (flag != use.args.end() && flag->size() > std::string_view("--ab").size() && !contains(*flag, "="))
        places.push_back({&use, use.args, static_cast<std::size_t>(flag - use.args.begin())});
    }
    abbreviations_.resize(places.size());
    for (std::size_t i = 0; i < places.size(); ++i) {
      auto& [use, args, index] = places[i];
      plan_call(abbreviations_[i].whole, *use, args);
      args[index].pop_back();
      plan_call(abbreviations_[i].cut, *use, args);
    }
  }

  void plan_cases() {
    case_verdicts_.resize(cases_.size());
    for (std::size_t i = 0; i < cases_.size(); ++i)
      tasks_.emplace_back([this, i] { case_verdicts_[i] = check_case(lab_, cases_[i]); });
  }

  std::vector<Verdict> judge() {
    std::vector<Verdict> verdicts;
    const auto add = [&](std::string_view name, Verdict verdict) {
      verdicts.emplace_back(std::move(verdict)).check = name;
    };
    const Observation& help = surveys_[0].piped;
    const Observation& misuse = surveys_[1].piped;
    add("help", check_help(help));
    add("bad_usage", check_bad_usage(misuse));
    add("prompt", check_prompts(surveys_));
    add("pager", check_pagers(surveys_));
    add("hang", check_hangs(surveys_, lab_.deadline()));
    add("colour", check_colour(surveys_));
    add("secret_flag", check_secret_flags(help));
    add("secret_echo", check_secret_echo(lab_, help));
    add("closed_pipe", check_closed_pipes(surveys_));
    for (const auto name : case_checks) {
      for (std::size_t i = 0; i < cases_.size(); ++i) {
        if (cases_[i].check == name) add(name, case_verdicts_[i]);
      }
      if (verdicts.back().check != name)
        add(name, {.seen = "no case", .fix = fmt::format(R"(supply --cases with check = "{}")", name)});
    }
    for (std::size_t i = 0; i < cases_.size(); ++i) {
      if (cases_[i].check.empty() && case_verdicts_[i].status != Status::pass)
        add("setup", case_verdicts_[i]);
    }
    if (!subject_.strict) return verdicts;
    add("usage_code", check_usage_code(misuse));
    add("abbreviation", check_abbreviations(abbreviations_, misuse));
    add("examples", check_examples(help, subject_.command));
    return verdicts;
  }

  Lab& lab_;
  const Subject& subject_;
  const std::vector<Case>& cases_;
  const Case no_case_;
  std::vector<Case> uses_;  ///< The cases, each as a call that can be made as it stands.
  // The tasks point into these, which therefore keep their size once planned.
  Surveys surveys_;
  std::vector<Observation> with_secret_flag_;
  std::vector<Abbreviation> abbreviations_;
  std::vector<Verdict> case_verdicts_;
  std::vector<std::function<void()>> tasks_;
};

}  // namespace

Result<Findings> run_audit(const Context& context, const Subject& subject, const std::stop_token& stop) {
  Lab lab(context, subject, stop);
  return lab.open().and_then([&] { return Auditor(lab).run(); });
}

}  // namespace opkit::audit
