#include "core/output/selection.hpp"

#include <algorithm>
#include <utility>

#include "core/base/text.hpp"
#include "core/output/alarm.hpp"

namespace opkit {
namespace {

std::string gap_marker(std::uint64_t first, std::uint64_t last) {
  if (first > last) return {};
  return first == last ? fmt::format("[... line {} hidden]\n", first)
                       : fmt::format("[... lines {}-{} hidden]\n", first, last);
}

// Keeps both ends of a line, and an error in between.
std::string clipped(std::string_view text, std::size_t width) {
  if (text.size() <= std::max(width, 2 * cut_marker.size())) return std::string(text);
  const std::size_t room = width - std::min(width, 2 * cut_marker.size());
  const auto end = utf8_tail(text, room / 3);
  const auto start = utf8_head(text, room / 3);
  auto middle = text.substr(start.size(), text.size() - start.size() - end.size());
  const auto alarm = find_alarm(middle);
  constexpr std::size_t lead = 20;
  if (alarm == std::string_view::npos || alarm <= lead + cut_marker.size())
    return fmt::format("{}{}{}{}", start, utf8_head(middle, room / 3), cut_marker, end);
  middle = utf8_tail(middle, middle.size() - alarm + lead);
  if (middle.size() <= (room / 3) + cut_marker.size())
    return fmt::format("{}{}{}{}", start, cut_marker, middle, end);
  return fmt::format("{}{}{}{}{}", start, cut_marker, utf8_head(middle, room / 3), cut_marker, end);
}

// No line may crowd the others out, but a few long ones may share what the short ones leave.
std::size_t width_for(const std::vector<Line>& lines, std::size_t budget, std::size_t others) {
  constexpr std::size_t for_markers = 40;
  const std::size_t usual = std::min(std::max<std::size_t>(budget / 4, 300), budget / 2);

  std::size_t long_lines = 0;
  for (const auto& line : lines) {
    if (line.text.size() > usual) ++long_lines;
    others += (line.text.size() > usual || line.count > 1 ? for_markers : 0) +
              (line.text.size() > usual ? 0 : line.text.size() + 1);
  }
  return std::max(usual, (budget - std::min(budget, others)) / std::max<std::size_t>(long_lines, 1));
}

}  // namespace

Selection::Selection(const std::vector<Line>& lines, std::size_t budget, std::string preface)
    : lines_(lines),
      budget_(budget),
      preface_(std::move(preface)),
      width_(width_for(lines, budget, preface_.size())) {
  size_ = gap(none, none).size();
  if (size_ + preface_.size() > budget) preface_.clear();
  size_ += preface_.size();
}

bool Selection::take(std::uint32_t index) {
  const auto next = chosen_.lower_bound(index);
  if (next != chosen_.end() && *next == index) return true;
  const auto before = next == chosen_.begin() ? none : *std::prev(next);
  const auto after = next == chosen_.end() ? none : *next;
  const auto size = size_ - gap(before, after).size() + gap(before, index).size() + shown(index).size() +
                    gap(index, after).size();
  if (size > budget_) return false;
  size_ = size;
  chosen_.insert(next, index);
  return true;
}

void Selection::fill(const std::vector<std::uint32_t>& order, std::size_t most) {
  // A few misses may be long lines; more mean that the budget is spent.
  int misses_left = 3;
  for (const auto index : order) {
    if (size_ >= most || (!take(index) && --misses_left == 0)) return;
  }
}

void Selection::fill_to_the_brim(const std::vector<std::uint32_t>& order) {
  int misses_left = 200;
  for (const auto index : order) {
    if (!take(index) && --misses_left == 0) return;
  }
}

std::string Selection::text() const {
  std::string text = preface_;
  std::uint32_t before = none;
  for (const auto index : chosen_) text += gap(std::exchange(before, index), index) + shown(index);
  text += gap(before, none);
  return text.size() <= budget_ ? text : std::string();
}

std::string Selection::shown(std::uint32_t index) const {
  const Line& line = lines_[index];
  std::string once = clipped(line.text, width_) + '\n';
  if (line.count == 1) return once;
  const std::string marker = fmt::format("[... the line above {} more times]\n", line.count - 1);
  if (line.count > 2 && once.size() * (line.count - 1) > marker.size()) return once + marker;
  std::string all;
  for (std::uint64_t i = 0; i < line.count; ++i) all += once;
  return all;
}

// Between two chosen lines. A gap that is shorter than its marker is shown instead.
std::string Selection::gap(std::uint32_t before, std::uint32_t after) const {
  const auto end_of = [](const Line& line) { return line.number + line.count; };
  std::uint64_t number = before == none ? 1 : end_of(lines_[before]);
  const std::uint64_t end = after == none ? end_of(lines_.back()) : lines_[after].number;
  std::string marker = gap_marker(number, end - 1);
  std::string text;
  for (std::uint32_t index = before + 1; number < end; number = end_of(lines_[index++])) {
    if (lines_[index].number != number || text.size() + lines_[index].text.size() >= marker.size())
      return marker;
    text += shown(index);
  }
  return text.size() <= marker.size() ? text : marker;
}

}  // namespace opkit
