#include "core/output/outline.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/output/error_kinds.hpp"
#include "core/output/outliner.hpp"
#include "core/output/shorten.hpp"

namespace opkit::outline_testing {
namespace {

std::string shortened(std::string_view text, std::size_t budget, std::size_t piece,
                      Focus focus = Focus::start) {
  Excerpt excerpt(budget);
  Outliner outliner(budget);
  for (std::size_t at = 0; at < text.size(); at += piece) {
    excerpt.add(text.substr(at, piece));
    outliner.add(text.substr(at, piece));
  }
  Lines lines = read_lines(excerpt.finish(), Masker({}));
  lines.outline = outliner.finish();
  return shorten(lines, focus, budget);
}

// After the preface, each line is the program's own at the place that the markers imply, and each gap is
// longer than its marker.
void check_lines(std::string_view shown, std::string_view text) {
  while (shown.starts_with("[... ") && !shown.starts_with("[... line")) take_until(shown, '\n');
  std::size_t number = 1;
  std::string_view last;
  while (!shown.empty()) {
    const auto line = take_until(shown, '\n');
    const auto words = split(line, ' ');
    const std::size_t before = text.size();
    if (line.starts_with("[... line")) {
      const auto ends = split(words.at(2), '-');
      RC_ASSERT(parse_number<std::size_t>(ends[0]).value() == number);
      for (; number <= parse_number<std::size_t>(ends.back()).value(); ++number) take_until(text, '\n');
    } else if (line.starts_with("[... the line above")) {
      for (auto left = parse_number<std::size_t>(words.at(4)).value(); left > 0; --left, ++number)
        RC_ASSERT(take_until(text, '\n') == last);
    } else {
      RC_ASSERT(line == take_until(text, '\n'));
      last = line;
      ++number;
    }
    RC_ASSERT(before - text.size() > line.size());
  }
  RC_ASSERT(text.empty());
}

std::string any_path(int number) {
  return fmt::format("{}f{}{}", *rc::gen::element<std::string>("", "src/", "src/a-1-b/", "my docs/x/"),
                     number, *rc::gen::element<std::string>(".c", ".test.js"));
}

void check_outline(const std::string& text, const std::string& title, const Strings& entries) {
  const auto budget = *rc::gen::element<std::size_t>(256, 700, 2000, 8192);
  const auto shown = shortened(text, budget, *rc::gen::inRange<std::size_t>(1, 300));
  RC_ASSERT(shown.size() <= budget);
  RC_ASSERT(shown == shortened(text, budget, text.size()));
  check_lines(shown, text);
  if (text.size() <= budget) return;
  RC_ASSERT(shown.substr(0, shown.find('\n')) == "[... outline: " + title + ']');
  for (const auto& entry : entries) RC_ASSERT(budget < 8192 || contains(shown, "[... " + entry));
}

TEST(Outline, CountsADiffWhateverItsLinesLookLike) {
  EXPECT_TRUE(rc::check([] {
    const Strings bodies{"-- a/x",          "++ b/x", "@@ -1 +1 @@", "diff --git a/x b/x",
                         "commit 1234567a", "",       "plain"};
    const bool of_git = *rc::gen::arbitrary<bool>();
    std::string text;
    Strings entries;
    PathCounts total;
    for (int left = *rc::gen::inRange(1, 61); left > 0; --left) {
      const auto path = any_path(left);
      const PathCounts counts{1, *rc::gen::inRange(1U, 12U), *rc::gen::inRange(0U, 12U)};
      if (of_git) text += fmt::format("diff --git a/{0} b/{0}\nindex 1..2 100644\n", path);
      text += fmt::format("--- a/{0}\t\n+++ b/{0}\t\n@@ -1,{1} +1,{2} @@\n same\n", path, counts.removed + 1,
                          counts.added + 1);
      for (std::uint64_t i = 0; i < counts.removed + counts.added; ++i)
        text += (i < counts.removed ? '-' : '+') + *rc::gen::elementOf(bodies) + '\n';
      entries.push_back(fmt::format("{} +{} -{}", path, counts.added, counts.removed));
      total += counts;
    }
    check_outline(text,
                  fmt::format("a diff, {} +{} -{}", counted(total.items, "file"), total.added, total.removed),
                  entries);
  }));
}

TEST(Outline, CountsHitsAndNotContext) {
  EXPECT_TRUE(rc::check([] {
    const Strings bodies{"else:", "see b.c:3: x", "12:30:00", "a-1-b", "plain text"};
    const bool context = *rc::gen::arbitrary<bool>();
    const bool headed = *rc::gen::arbitrary<bool>();
    const bool numbered = headed || *rc::gen::arbitrary<bool>();
    const int files = *rc::gen::inRange(20, 61);
    std::string text;
    Strings entries;
    std::uint64_t total = 0;
    for (int file = 0; file < files; ++file) {
      const auto path = fmt::format("src/a-1-b/f{}.c", file);
      const auto add = [&](char mark) {
        text += (headed ? "" : path + mark) + (numbered ? fmt::format("{}{}", text.size(), mark) : "") +
                *rc::gen::elementOf(bodies) + '\n';
      };
      if (headed) text += (file > 0 ? "\n" : "") + path + '\n';
      const auto hits = *rc::gen::inRange(2U, 9U);
      for (unsigned hit = 0; hit < hits; ++hit) {
        if (context && (hit > 0 || (file > 0 && !headed))) text += "--\n";
        for (const char mark : std::string_view(context ? "-:-" : ":")) add(mark);
      }
      entries.push_back(fmt::format("{} ({} hits)", path, hits));
      total += hits;
    }
    check_outline(text, fmt::format("a search, {} hits in {} files", total, files), entries);
  }));
}

TEST(Outline, FoldersStayExactWhenNamesAreLost) {
  PathTally paths(256);
  for (int i = 0; i < 6000; ++i) {
    paths.add(fmt::format("flat/f{}", i), {1}, {});
    paths.add(fmt::format("wide/d{}/f", i % 3000), {2}, {});
  }
  paths.add("late/f", {5}, {});
  paths.finish();
  EXPECT_LT(paths.folders().size(), 1100U);
  const auto text =
      outline_text({.shape = Outline::Shape::search, .paths = paths, .title = "a search"}, 1000);
  EXPECT_TRUE(
      text.starts_with("[... outline: a search, 18005 hits]\n"
                       "[... ./: wide/ (12000 hits), flat/ (6000 hits), late/ (5 hits"))
      << text;
}

TEST(Outline, AnyMixOfShapesKeepsTrueLinesWithinTheBudget) {
  EXPECT_TRUE(rc::check([] {
    const Strings kinds{"src/a.c:1:x",
                        "src/b.c",
                        "--- FAIL: TestA",
                        "    a_test.go:3: no",
                        "--- PASS: TestB",
                        "12 passed",
                        "warning: old",
                        "a.c:1:2: error: no",
                        "├── a",
                        "abcdef1 Add",
                        "",
                        "?? new.c",
                        "diff --git a/x b/x",
                        "@@ -1 +1 @@",
                        "+x"};
    const auto some = *rc::gen::container<Strings>(3, rc::gen::elementOf(kinds));
    std::string text;
    for (int left = *rc::gen::inRange(1, 400); left > 0; --left)
      text += *rc::gen::elementOf(some) + *rc::gen::element(std::string(), std::to_string(left)) + '\n';
    const auto budget = *rc::gen::inRange<std::size_t>(128, 3000);
    const auto shown = shortened(text, budget, 77, *rc::gen::element(Focus::start, Focus::cause));
    RC_ASSERT(shown.size() <= budget);
    check_lines(shown, text);
  }));
}

TEST(Outline, OtherTextHasNoShape) {
  for (const auto* form : {"{}", "key{}: value", "12:30:{} started", "2027-01-02T03:04:{}.5Z GET /a.html",
                           "INFO:root:step {}", "a{},b.c,3", "  int x{} = f();", "0123abcd  file{}.txt",
                           "abcdef12 (Ann 2027-01-02 03:04:05 +0000 {}) x", "[{}/999] loss 0.5"}) {
    std::string text;
    for (int i = 0; i < 900; ++i) text += fmt::format(fmt::runtime(form), i) + '\n';
    const auto shown = shortened(text, 1000, text.size());
    EXPECT_TRUE(shown.size() > 900 && text.starts_with(shown.substr(0, 300))) << shown;
  }
}

TEST(ErrorKinds, JestsSecondPrintingIsNotCounted) {
  std::string reports;
  for (int i = 0; i < 3; ++i)
    reports += fmt::format("  ● case {0}\n\n    no row {0}\n\n      at f (a.js:{0}:1)\n\n", i + 1);
  const Lines stream = read_lines({{0, 1, reports + "Summary of all failing tests\n" + reports}}, Masker({}));
  EXPECT_EQ(error_index(find_error_kinds(stream.lines), stream.lines, true, 1000),
            "[... 3 times, first in line 3, at a.js:1:1: no row 1]\n");
}

}  // namespace
}  // namespace opkit::outline_testing
