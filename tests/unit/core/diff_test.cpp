#include "core/output/diff.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <sys/stat.h>

#include <algorithm>
#include <random>

#include "core/base/text.hpp"

namespace opkit {
namespace {

Strings diff_test_lines(std::string_view text) {
  Strings lines;
  for (const char c : text) {
    if (lines.empty() || lines.back().ends_with('\n')) lines.emplace_back();
    lines.back() += c;
  }
  return lines;
}

// Nothing where a hunk does not fit.
std::optional<std::string> patched(std::string_view before, const std::vector<Hunk>& hunks) {
  const Strings old = diff_test_lines(before);
  Strings made;
  std::size_t at = 0;
  for (const auto& hunk : hunks) {
    while (at < hunk.old_start) made.push_back(old.at(at++));
    if (at != hunk.old_start || made.size() != hunk.new_start) return std::nullopt;
    for (const auto& [mark, text] : hunk.lines) {
      if (mark != '+' && old.at(at++) != text) return std::nullopt;
      if (mark != '-') made.emplace_back(text);
    }
  }
  while (at < old.size()) made.push_back(old[at++]);
  return join(made, "");
}

std::size_t fewest_edits(const Strings& left, const Strings& right) {
  std::vector common(left.size() + 1, std::vector<std::size_t>(right.size() + 1));
  for (std::size_t i = 0; i < left.size(); ++i) {
    for (std::size_t j = 0; j < right.size(); ++j)
      common[i + 1][j + 1] =
          left[i] == right[j] ? common[i][j] + 1 : std::max(common[i][j + 1], common[i + 1][j]);
  }
  return left.size() + right.size() - (2 * common.back().back());
}

TEST(Diff, HunksAreShortestAndTurnOneTextIntoTheOther) {
  EXPECT_TRUE(rc::check([] {
    const auto text = rc::gen::container<std::string>(rc::gen::element('x', 'y', '\n', '\n'));
    const std::string before = *text;
    const std::string after = *text;
    const auto hunks = find_hunks(before, after, *rc::gen::element<std::size_t>(0, 1, 3));
    RC_ASSERT(patched(before, hunks) == std::optional(after));
    std::size_t edits = 0;
    for (const auto& hunk : hunks) {
      for (const auto& line : hunk.lines) edits += line.mark == ' ' ? 0 : 1;
    }
    RC_ASSERT(edits == fewest_edits(diff_test_lines(before), diff_test_lines(after)));
  }));
}

TEST(Diff, TextsTooCostlyToMatchStillGiveARightDiff) {
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same texts on every run
  std::string before;
  std::string after;
  for (int line = 0; line < 30'000; ++line) {
    before += std::to_string(random() % 1000) + '\n';
    after += std::to_string(random() % 1000) + '\n';
  }
  EXPECT_TRUE(patched(before, find_hunks(before, after, 3)) == after);
}

TEST(Diff, WritesTheUnifiedFormat) {
  EXPECT_EQ(unified_diff("a\n", "a\n"), "");
  EXPECT_EQ(unified_diff("", "a\nb"), "@@ -0,0 +1,2 @@\n+a\n+b\n\\ No newline at end of file\n");
  EXPECT_EQ(unified_diff("1\n2\n3\n4\n5\n6\n7\n8\n9\n", "x\n2\n3\n4\n5\n6\n7\n8\n"),
            "@@ -1,4 +1,4 @@\n-1\n+x\n 2\n 3\n 4\n@@ -6,4 +6,3 @@\n 6\n 7\n 8\n-9\n");
}

TEST(Diff, DescribesEachKindOfFile) {
  const Masker masker(Secrets{{"KEY", "first half\nsecond half"}});
  const auto file = [](std::string content) { return FileVersion{S_IFREG | 0644, std::move(content)}; };
  EXPECT_EQ(file_diff("f", file("a\n"), {}, masker), "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n");
  EXPECT_EQ(file_diff("f", file("a"), {S_IFREG | 0755, "a"}, masker), "b/f: mode 644 becomes 755\n");
  EXPECT_EQ(file_diff("f", {}, {S_IFLNK | 0777, "g"}, masker), "b/f: link to \"g\"\n");
  EXPECT_EQ(file_diff("f", file("a"), file({'a', '\0'}), masker), "Binary files a/f and b/f differ\n");
  EXPECT_TRUE(
      file_diff("f", {}, file(std::string(max_diffed_size + 1, 'a')), masker).starts_with("b/f: no diff"));
  const std::string masked = file_diff("f", {}, file("key first half\nsecond half\n"), masker);
  EXPECT_TRUE(contains(masked, "+key ") && !contains(masked, "half")) << masked;
}

}  // namespace
}  // namespace opkit
