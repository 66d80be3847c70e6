#include "features/contract/diff.hpp"

#include <algorithm>
#include <vector>

#include "core/base/text.hpp"

namespace opkit::contract {
namespace {

constexpr std::size_t context_lines = 2;
constexpr std::size_t compared_lines = 300;
constexpr std::size_t most_diff_lines = 60;
constexpr std::size_t widest_diff_line = 200;

using LineList = std::vector<std::string_view>;

struct DiffLine {
  char mark;
  std::string_view text;
};

// Each with its line end. Takes them off `text`.
LineList take_lines(std::string_view& text) {
  LineList lines;
  while (!text.empty() && lines.size() < compared_lines) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

// By the longest common subsequence.
std::vector<DiffLine> aligned(const LineList& left, const LineList& right) {
  std::vector common(left.size() + 1, std::vector<int>(right.size() + 1));
  for (auto i = left.size(); i-- > 0;) {
    for (auto j = right.size(); j-- > 0;)
      common[i][j] =
          left[i] == right[j] ? common[i + 1][j + 1] + 1 : std::max(common[i + 1][j], common[i][j + 1]);
  }
  std::vector<DiffLine> lines;
  for (std::size_t i = 0, j = 0; i < left.size() || j < right.size();) {
    if (i < left.size() && j < right.size() && left[i] == right[j]) {
      lines.push_back({' ', left[i++]});
      ++j;
    } else if (j == right.size() || (i < left.size() && common[i + 1][j] >= common[i][j + 1])) {
      lines.push_back({'-', left[i++]});
    } else {
      lines.push_back({'+', right[j++]});
    }
  }
  return lines;
}

std::string shown_line(const DiffLine& line, std::size_t column) {
  std::string_view text = line.text;
  const bool ended = text.ends_with('\n');
  if (ended) text.remove_suffix(1);
  const bool has_return = text.ends_with('\r');
  if (has_return) text.remove_suffix(1);
  const bool starts_late =
      column > widest_diff_line / 2 && text.size() > std::max(column - 1, widest_diff_line);
  if (starts_late) text = utf8_tail(text, text.size() - column + (widest_diff_line / 2));
  return fmt::format("{}{}{}{}{}\n{}", line.mark, starts_late ? "..." : "", utf8_head(text, widest_diff_line),
                     text.size() > widest_diff_line ? "..." : "", has_return ? "\\r" : "",
                     ended ? "" : "\\ no line end\n");
}

}  // namespace

std::string line_diff(std::string_view expected, std::string_view actual) {
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(expected, actual).in1 - expected.begin());
  const auto line_start = [&](std::size_t at) { return expected.substr(0, at).rfind('\n') + 1; };
  std::size_t start = line_start(same);
  const std::size_t column = same - start;
  for (std::size_t i = 0; i < context_lines && start > 0; ++i) start = line_start(start - 1);
  std::string diff = fmt::format("--- expected\n+++ actual\n@@ line {} @@\n",
                                 std::ranges::count(expected.substr(0, start), '\n') + 1);
  expected.remove_prefix(start);
  actual.remove_prefix(start);
  const auto lines = aligned(take_lines(expected), take_lines(actual));
  const auto is_near_change = [&](std::size_t at) {
    for (auto i = at - std::min(at, context_lines); i < std::min(lines.size(), at + context_lines + 1); ++i) {
      if (lines[i].mark != ' ') return true;
    }
    return false;
  };
  std::size_t shown = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (!is_near_change(i)) continue;
    if (++shown > most_diff_lines) return diff + "[more differences]\n";
    if (i > 0 && !is_near_change(i - 1)) diff += "@@\n";
    diff += shown_line(lines[i], column);
  }
  return expected == actual ? diff : diff + "[later lines are not compared]\n";
}

}  // namespace opkit::contract
