#pragma once

#include <vector>

#include "features/audit/checks.hpp"

// A program that stops early has no prompt, pager or colour, and has not thereby passed.
namespace opkit::audit {

/// Makes `untested` of each verdict whose calls stopped before what the check is about. The first three
/// surveys are those of the help, of a wrong flag and of the command alone.
void withdraw_unreached(const Surveys& surveys, const std::vector<Observation>& with_secret_flag,
                        std::vector<Verdict>& verdicts);

/// The subcommands that the help lists and no case calls.
Strings subcommands_left_out(const Observation& help, const std::vector<Case>& cases);

}  // namespace opkit::audit
