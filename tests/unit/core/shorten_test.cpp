#include "core/output/shorten.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/output/causes.hpp"
#include "core/output/data.hpp"

namespace opkit::shorten_testing {
namespace {

std::string shortened(std::string_view text, Focus focus, std::size_t budget, std::size_t piece) {
  Excerpt excerpt(budget);
  for (std::size_t at = 0; at < text.size(); at += piece) excerpt.add(text.substr(at, piece));
  return shorten(read_lines(excerpt.finish(), Masker({})), focus, budget);
}

// Puts back what the markers stand for. Right markers and true lines give the original again.
Strings restored(std::string_view shown, const Strings& original) {
  Strings lines;
  for (const auto line : split(shown, '\n')) {
    const auto words = split(line, ' ');
    if (lines.empty() && line.starts_with("[... ") && !line.starts_with("[... line")) continue;
    if (line.starts_with("[... the line above ")) {
      lines.resize(lines.size() + parse_number<std::size_t>(words.at(4)).value(), std::string(lines.back()));
    } else if (line.starts_with("[... line")) {
      const auto ends = split(words.at(2), '-');
      const auto last = parse_number<std::size_t>(ends.back()).value();
      for (auto n = parse_number<std::size_t>(ends[0]).value(); n <= last; ++n)
        lines.push_back(original.at(n - 1));
    } else {
      lines.emplace_back(line);
    }
  }
  return lines;
}

TEST(Shorten, KeepsTrueLinesInOrderAndNamesEveryGap) {
  EXPECT_TRUE(rc::check([] {
    const Strings kinds{"x", "error: no", "  at f (a.js:1)", "2 failed", "überall", std::string(90, 'w')};
    Strings lines;
    for (int left = *rc::gen::inRange(1, 300); left > 0; --left) {
      const auto line = *rc::gen::elementOf(kinds) + *rc::gen::element(std::string(), std::to_string(left));
      lines.resize(lines.size() + *rc::gen::element<std::size_t>(1, 1, 1, 2, 3, 40), line);
    }
    const std::string text = join(lines, "\n") + '\n';
    const auto budget = *rc::gen::inRange<std::size_t>(256, 4000);
    const auto shown =
        shortened(text, *rc::gen::element(Focus::start, Focus::start_and_errors, Focus::cause), budget, 1000);
    RC_ASSERT(shown.size() <= budget);
    RC_ASSERT(restored(shown, lines) == lines);
    RC_ASSERT(text.size() > budget || shown == text);
  }));
}

TEST(Shorten, AnyBytesGiveCleanTextWithinTheBudget) {
  EXPECT_TRUE(rc::check([] {
    const Strings parts{"\n",
                        "\r",
                        "\x1b",
                        "[31m",
                        "]",
                        "\b",
                        "\xff",
                        "\xe2\x82",
                        "€",
                        "error: ",
                        " | ",
                        "\t",
                        "12:00:00 ",
                        std::string(1, '\0'),
                        std::string(400, 'a')};
    const auto text = join(*rc::gen::container<Strings>(rc::gen::elementOf(parts)), "");
    const auto budget = *rc::gen::inRange<std::size_t>(128, 1000);
    const auto shown = shortened(text, Focus::cause, budget, *rc::gen::inRange<std::size_t>(1, 50));
    RC_ASSERT(shown.size() <= budget);
    RC_ASSERT(is_utf8(shown) && !contains(shown, "\x1b"));
    RC_ASSERT(shown == shortened(text, Focus::cause, budget, text.size()));
  }));
}

Json any_json(int depth) {
  const int kind = *rc::gen::resize(100, rc::gen::inRange(0, depth == 0 ? 2 : 6));
  if (kind == 0) return *rc::gen::arbitrary<int>();
  if (kind == 1) return std::string(*rc::gen::inRange<std::size_t>(0, 200), '"');
  Json value = kind % 2 == 0 ? Json::array() : Json::object();
  for (int left = *rc::gen::inRange(0, 12); left > 0; --left)
    (value.is_array() ? value.emplace_back() : value[std::to_string(left)]) = any_json(depth - 1);
  return value;
}

// How many elements `part` lacks; what it has must be unchanged.
std::size_t lacking(const Json& part, const Json& whole) {
  if (!part.is_structured()) {
    RC_ASSERT(dump_json(part) == dump_json(whole));
    return 0;
  }
  std::size_t count = whole.size() - part.size();
  std::size_t index = 0;
  for (const auto& item : part.items())
    count += lacking(item.value(), part.is_array() ? whole.at(index++) : whole.at(item.key()));
  return count;
}

TEST(CutData, FitsChangesNothingAndCountsWhatItLeavesOut) {
  EXPECT_TRUE(rc::check([] {
    const Json whole = Json::array({any_json(3), any_json(1)});
    const auto budget = *rc::gen::inRange<std::size_t>(64, 3000);
    Json part = whole;
    const DataCut cut = cut_data(part, budget);
    RC_ASSERT(dump_json(part).size() <= budget);
    RC_ASSERT(cut.omitted == lacking(part, whole));
    RC_ASSERT((cut.omitted == 0) == (dump_json(whole).size() <= budget));
  }));
}

TEST(Causes, HarmlessWordsAreNoCause) {
  for (const auto* line :
       {"Building error_handler.cpp", "cc -Werror a.c", "0 errors, 0 failed", "failures: 0",
        "std::error::source", "12:00:01 ok 3 - reports an error", "[test] PASS a.js"})
    EXPECT_EQ(cause_of(line), Cause::none) << line;
}

}  // namespace
}  // namespace opkit::shorten_testing
