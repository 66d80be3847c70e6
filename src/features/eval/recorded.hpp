#pragma once

#include "features/eval/cases.hpp"
#include "features/eval/command_line.hpp"
#include "features/eval/runs.hpp"

// Evaluations of what has happened already. They need no model and run nothing.
namespace opkit::eval {

/// Grades the runs in transcripts by the cases. A folder stands for the `.jsonl` files in and below it.
Result<Evaluation> grade_transcripts(const Strings& paths, const Cases& cases, const Catalog& catalog,
                                     const CommandLines& lines);

/// Runs that were graded elsewhere, as JSON Lines.
Result<Evaluation> read_results(const std::string& path);

}  // namespace opkit::eval
