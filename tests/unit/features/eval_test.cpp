#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "features/eval/command_line.hpp"
#include "features/eval/statistics.hpp"

namespace opkit::eval {
namespace {

class Simulation {
 public:
  double uniform() { return static_cast<double>((dice_() >> 11U) + 1) / static_cast<double>(1ULL << 53U); }

  // Skewed, and each case has a scale of its own, as costs do.
  double cost_difference(double saving) {
    const double scale = std::exp(2 * uniform());
    const double first = -std::log(uniform());
    return scale * (first + std::log(uniform()) - saving);
  }

  // Of five repeats in each arm.
  double success_difference() {
    const double chance = uniform();
    int lead = 0;
    for (int repeat = 0; repeat < 5; ++repeat) {
      lead += uniform() < chance ? 1 : 0;
      lead -= uniform() < chance ? 1 : 0;
    }
    return lead / 5.0;
  }

  template <class Draw>
  double claim_rate(std::size_t cases, std::size_t trials, Draw draw) {
    double claims = 0;
    for (std::size_t trial = 0; trial < trials; ++trial) {
      std::vector<double> differences(cases);
      for (auto& difference : differences) difference = draw();
      if (estimate_difference(differences, {.seed = trial, .rounds = 400}).verdict != Verdict::inconclusive)
        ++claims;
    }
    return claims / static_cast<double>(trials);
  }

 private:
  std::mt19937_64 dice_{20270102};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
};

// 1,500 trials put a true 5% within 1.1 points, 19 times in 20.
TEST(EvalStatistics, IdenticalArmsClaimADifferenceAboutOneTimeInTwenty) {
  Simulation simulation;
  for (const std::size_t cases : {6, 8, 17, 40}) {
    const double cost = simulation.claim_rate(cases, 1500, [&] { return simulation.cost_difference(0); });
    const double success =
        simulation.claim_rate(cases, 1500, [&] { return simulation.success_difference(); });
    RecordProperty(fmt::format("rates_of_{}_cases", cases), fmt::format("{:.3f} {:.3f}", cost, success));
    EXPECT_LE(cost, 0.061) << cases;
    EXPECT_LE(success, 0.061) << cases;
    EXPECT_GE(cost, cases < 17 ? 0.015 : 0.03) << cases;
  }
}

TEST(EvalStatistics, ARealDifferenceIsFound) {
  Simulation simulation;
  EXPECT_GT(simulation.claim_rate(17, 200, [&] { return simulation.cost_difference(1.5); }), 0.85);
}

TEST(EvalStatistics, FewCasesAreInconclusiveHoweverWellTheyAgree) {
  const Estimate five = estimate_difference(std::vector(5, 1.0), {});
  EXPECT_EQ(five.verdict, Verdict::inconclusive);
  EXPECT_FALSE(five.interval);
  EXPECT_EQ(estimate_difference(std::vector(6, 1.0), {}).verdict, Verdict::higher);
  EXPECT_EQ(estimate_difference(std::vector(6, -1.0), {}).verdict, Verdict::lower);
  EXPECT_EQ(estimate_difference(std::vector(60, 0.0), {}).verdict, Verdict::inconclusive);

  std::vector<double> mostly_tied(40, 0.0);
  std::fill_n(mostly_tied.begin(), 5, 1.0);
  EXPECT_EQ(estimate_difference(mostly_tied, {}).reason, "5 better, 0 worse, 35 tied");
}

TEST(EvalStatistics, TheIntervalOfEvenValuesIsStudents) {
  std::vector<double> values;
  for (int value = 1; value <= 20; ++value) values.push_back(value);
  const Interval interval = estimate_difference(values, {}).interval.value_or(Interval());
  EXPECT_NEAR(interval.low, 7.73, 0.15);
  EXPECT_NEAR(interval.high, 13.27, 0.15);
}

TEST(EvalCommandWords, ReadsQuotesAndExpandsNothing) {
  EXPECT_EQ(command_words(R"(opkit run say 'a b' "c \"d\" \n" e\ f '' $HOME * ';')").value(),
            (Strings{"run", "say", "a b", R"(c "d" \n)", "e f", "", "$HOME", "*", ";"}));
  const Strings words{"run", "it's", "two\nlines", "\\", "\"", "é"};
  EXPECT_EQ(command_words(shell_words(words)).value(), words);
}

TEST(EvalCommandWords, RefusesWhatNeedsAShell) {
  for (const char* line :
       {"list | head", "list; list", "list\nlist", "list > out", "run say $(id)", "run 'say"})
    EXPECT_FALSE(command_words(line)) << line;
}

}  // namespace
}  // namespace opkit::eval
