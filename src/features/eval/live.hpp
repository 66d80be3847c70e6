#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "features/eval/arms.hpp"
#include "features/eval/cases.hpp"
#include "features/eval/runs.hpp"

namespace opkit::eval {

struct Experiment {
  Cases cases;
  Strings arms;
  std::uint64_t repeats = 3;
  Model model;
  Json endpoint;  ///< Whatever else decides how the model answers.
  std::string system = AgentOptions().system;
  Budget budget;
  Strings left_out;  ///< Of the workspace's copies.
  bool fresh = false;
  std::stop_token stop;
  std::function<void(const std::string& line)> progress;  ///< Not yet printable.
};

/// Runs every case in every arm. It goes on with an unfinished evaluation that is the same in every respect.
Result<Evaluation> run_experiment(const Experiment& experiment, const Equipment& equipment);

}  // namespace opkit::eval
