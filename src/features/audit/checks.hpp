#pragma once

#include <vector>

#include "features/audit/lab.hpp"

// The caller fills in the check's name in each verdict that these functions give.
namespace opkit::audit {

/// One command line in every setting.
struct Survey {
  Strings args;
  const Case* use = nullptr;
  bool may_filter = true;  ///< Whether reading standard input could be its job.
  Observation piped;       ///< Standard input is at its end.
  Observation silent;
  Observation terminal;
  Observation closed;
};

using Surveys = std::vector<Survey>;

/// A flag cut short, beside the call that spells it out.
struct Abbreviation {
  Observation whole;
  Observation cut;
};

// Of the help and of a wrong flag.
Verdict check_help(const Observation& help);
Verdict check_bad_usage(const Observation& misuse);
Verdict check_usage_code(const Observation& misuse);
Verdict check_abbreviations(const std::vector<Abbreviation>& tried, const Observation& misuse);
Verdict check_examples(const Observation& help, const Strings& command);
Verdict check_secret_flags(const Observation& help);
Verdict check_secret_echo(const Lab& lab, const Observation& help);

// Of the streams in every survey. The first survey is that of the help.
Verdict check_prompts(const Surveys& surveys);
Verdict check_pagers(const Surveys& surveys);
Verdict check_hangs(const Surveys& surveys, Duration deadline);
Verdict check_colour(const Surveys& surveys);
Verdict check_closed_pipes(const Surveys& surveys);

// Of the cases.

/// A room with a case's files, after its setup calls; or the call that failed.
tl::expected<std::string, Observation> prepare_room(Lab& lab, const Case& use);
/// Makes the calls of a case's own check.
Verdict check_case(Lab& lab, const Case& use);
/// A hostile case's arguments and input with `text` in place.
Case with_text(Case use, std::string_view text);

inline constexpr std::string_view harmless_text = "plainwords";

}  // namespace opkit::audit
