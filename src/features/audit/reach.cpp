#include "features/audit/reach.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <span>

#include "core/base/scanning.hpp"
#include "features/audit/help_text.hpp"

namespace opkit::audit {
namespace {

// Without what differs from call to call: times, process ids and the names of rooms.
std::string answer_of(const Observation& call) {
  std::string text = call.out + call.err;
  std::erase_if(text, is_digit);
  return std::string(trim(text));
}

bool same_answer(const Observation& a, const Observation& b) {
  return a.exited() && b.exited() && a.code == b.code && answer_of(a) == answer_of(b);
}

bool tells_usage(const Observation& call) {
  static const RE2 usage(R"((?i)usage|options|--[a-z]|\[-)", RE2::Latin1);
  return RE2::PartialMatch(answer_of(call), usage);
}

// Whether the program got as far as its job. A filter that found nothing has, as it read its input.
bool did_work(const Survey& survey, const Observation& help) {
  const Observation& call = survey.piped;
  if (call.end == End::flooded || survey.silent.end == End::waiting) return true;
  const bool answers_absence = survey.use != nullptr && survey.use->check == "absence" && call.exited();
  const std::string answer = answer_of(call);
  const bool only_helps =
      lower_case(answer).starts_with("usage") || (tells_usage(call) && answer == answer_of(help));
  return (call.succeeded() || answers_absence) && !only_helps;
}

void withdraw(Verdict& verdict, std::string why, const Observation& call, std::string fix) {
  const std::string check = verdict.check;
  verdict = call.settles_nothing(std::move(why), std::move(fix));
  verdict.check = check;
}

}  // namespace

void withdraw_unreached(const Surveys& surveys, const std::vector<Observation>& with_secret_flag,
                        std::vector<Verdict>& verdicts) {
  const Observation& help = surveys[0].piped;
  const Observation& misuse = surveys[1].piped;
  const Observation& alone = surveys[2].piped;
  const bool one_answer =
      std::ranges::all_of(surveys, [&](const Survey& survey) { return same_answer(survey.piped, help); });
  const bool worked =
      !one_answer && std::ranges::any_of(std::span(surveys).subspan(2),
                                         [&](const Survey& survey) { return did_work(survey, help); });
  const bool flag_unread = !misuse.succeeded() && same_answer(misuse, alone) && !tells_usage(misuse);
  const bool secret_used = worked || std::ranges::any_of(with_secret_flag, &Observation::succeeded);
  constexpr const char* supply = "give it what it needs with --read or --cases, or name a subcommand";
  for (Verdict& verdict : verdicts) {
    const bool passed = verdict.status == Status::pass;
    const auto is = [&](std::initializer_list<std::string_view> names) {
      return is_one_of(verdict.check, names);
    };
    if (flag_unread && (is({"usage_code"}) || (passed && is({"bad_usage", "abbreviation"})))) {
      withdraw(verdict, "it says the same without the wrong flag", misuse, supply);
    } else if (!passed || is({"bad_usage", "usage_code"})) {
      continue;
    } else if (is({"secret_echo"})) {
      if (!secret_used) withdraw(verdict, "no call that had the made-up secret got to work", alone, supply);
    } else if (one_answer && !(tells_usage(help) && is({"help", "secret_flag", "examples", "closed_pipe"}))) {
      withdraw(verdict, "every call gave " + help.summary(), help, supply);
    } else if (!worked && is({"prompt", "pager", "hang", "colour"})) {
      withdraw(verdict, "no call got past the help or an error", alone, supply);
    }
  }
}

Strings subcommands_left_out(const Observation& help, const std::vector<Case>& cases) {
  Strings names = subcommands_in(help.out + help.err);
  std::erase_if(names, [&](const std::string& name) {
    const auto words = split(name, ' ');
    return std::ranges::any_of(
        cases, [&](const Case& use) { return !std::ranges::search(use.args, words).empty(); });
  });
  return names;
}

}  // namespace opkit::audit
