#include "features/jobs/slurm.hpp"

#include <gtest/gtest.h>

namespace opkit {
namespace {

Outcome outcome_by_slurm(const std::optional<Error>& ending) {
  return ending ? ending->outcome : Outcome::running;
}

TEST(SlurmTerms, MapsEveryState) {
  const std::vector<std::pair<Outcome, Strings>> table{
      {Outcome::running, {"PENDING", "CONFIGURING", "RUNNING", "SUSPENDED", "COMPLETING", "A_NEW_STATE"}},
      {Outcome::cancelled, {"CANCELLED"}},
      {Outcome::timeout, {"TIMEOUT", "DEADLINE"}},
      {Outcome::killed, {"OUT_OF_MEMORY", "PREEMPTED"}},
      {Outcome::lost, {"NODE_FAIL", "BOOT_FAIL", "COMPLETED", "FAILED", ""}}};
  for (const auto& [outcome, states] : table) {
    for (const auto& state : states) EXPECT_EQ(outcome_by_slurm(slurm_ending(state)), outcome) << state;
  }
}

TEST(SlurmTerms, ReadsWhyAJobIsStopped) {
  const auto stopped = [](const std::string& why) {
    return outcome_by_slurm(
        slurm_stop_notice("error: *** JOB 7 ON a CANCELLED AT 10:00:00 " + why + "***\n"));
  };
  EXPECT_EQ(stopped(""), Outcome::cancelled);
  EXPECT_EQ(stopped("DUE TO TIME LIMIT "), Outcome::timeout);
  EXPECT_EQ(stopped("DUE TO PREEMPTION "), Outcome::killed);
  EXPECT_EQ(stopped("DUE TO NODE FAILURE "), Outcome::lost);
  EXPECT_FALSE(slurm_stop_notice("error: Unable to create TMPDIR\n"));
}

TEST(SlurmTerms, NeverRoundsDownToNoLimit) {
  EXPECT_EQ(sbatch_options({.memory = 1, .time = Duration(1)}), (Strings{"--mem=1M", "--time=1"}));
  EXPECT_EQ(sbatch_options({.memory = gib, .time = std::chrono::hours(2)}),
            (Strings{"--mem=1024M", "--time=120"}));
}

TEST(SlurmTerms, TellsABadRequestFromASilentCluster) {
  EXPECT_EQ(sbatch_refusal("Invalid partition name specified"), Outcome::invalid);
  EXPECT_EQ(sbatch_refusal("Unable to contact slurm controller"), Outcome::unavailable);
}

}  // namespace
}  // namespace opkit
