#pragma once

#include <string>
#include <vector>

#include "core/base/files.hpp"
#include "core/store/context.hpp"
#include "features/eval/runs.hpp"

namespace opkit::eval {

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

}  // namespace opkit::eval
