#include "core/output/outliner.hpp"

#include <algorithm>
#include <utility>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"

namespace opkit {
namespace {

constexpr std::size_t outlined_line_size = 1024;
// A host may leave a result less than its budget.
constexpr std::size_t most_without_outline = 2048;
constexpr std::size_t other_lines_noted = 200;
// So many lines of something else may come before a shape starts.
constexpr std::uint64_t lines_on_trial = 1024;
// Reading each line of a flood would hold up the command.
constexpr std::uint64_t most_outlined_lines = 500'000;

void copy_without_colours(std::string_view line, std::string& plain) {
  plain.clear();
  while (!line.empty()) {
    plain += take_until(line, '\x1b');
    if (!line.starts_with('[')) continue;
    const auto* last = std::find_if(line.begin() + 1, line.end(), is_letter);
    line.remove_prefix(std::min<std::size_t>(last - line.begin() + 1, line.size()));
  }
}

}  // namespace

void Outliner::add(std::string_view bytes) {
  if (!started_) {
    if (held_.size() + bytes.size() <= std::min(budget_ / 2, most_without_outline)) {
      held_ += bytes;
      return;
    }
    started_ = true;
    ShapeReaders readers;
    add_history_reader(readers, budget_);
    add_listing_readers(readers, budget_);
    add_search_readers(readers, budget_);
    for (auto& reader : readers) candidates_.push_back({std::move(reader)});
    split_lines(std::exchange(held_, {}));
  }
  split_lines(bytes);
}

void Outliner::split_lines(std::string_view bytes) {
  if (candidates_.empty() || is_partial_) return;
  const bool coloured = contains(bytes, "\x1b");
  while (!bytes.empty() && !candidates_.empty()) {
    is_partial_ = lines_ == most_outlined_lines;
    if (is_partial_) return;
    const auto end = bytes.find('\n');
    const auto part = bytes.substr(0, std::min(end, outlined_line_size - held_.size()));
    if (end == std::string_view::npos) {
      held_ += part;
      return;
    }
    if (held_.empty()) {
      read_line(part, coloured);
    } else {
      read_line(held_.append(part), true);
      held_.clear();
    }
    bytes.remove_prefix(end + 1);
  }
}

void Outliner::read_line(std::string_view line, bool may_have_colours) {
  if (++lines_ == 1) line.remove_prefix(mark_size(line));
  if (may_have_colours) {
    copy_without_colours(line, plain_);
    line = plain_;
  }
  if (line.ends_with('\r')) line.remove_suffix(1);
  for (auto& candidate : candidates_) {
    const Fit fit = candidate.reader->read(line, lines_);
    if (fit == Fit::typical) ++candidate.typical;
    if (fit == Fit::possible) ++candidate.possible;
    if (fit != Fit::foreign || line.empty()) continue;
    Outline& outline = candidate.reader->outline;
    if (++outline.other_count <= other_lines_noted) outline.other_lines.push_back(lines_);
  }
  if (lines_ % lines_on_trial == 0)
    std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.typical * 8 < lines_; });
}

std::shared_ptr<const Outline> Outliner::finish() {
  if (started_ && !held_.empty()) read_line(held_, true);
  Candidate* best = nullptr;
  for (auto& candidate : candidates_) {
    const Outline& outline = candidate.reader->outline;
    // Nothing looks like a diff by chance, so it may stand among more of other text.
    const std::uint64_t own_for_each_other = outline.shape == Outline::Shape::diff ? 1 : 4;
    const bool fits = candidate.reader->finish() && candidate.typical > candidate.possible &&
                      candidate.typical + candidate.possible >= outline.other_count * own_for_each_other;
    if (fits && (best == nullptr || outline.other_count < best->reader->outline.other_count))
      best = &candidate;
  }
  if (best == nullptr) return nullptr;
  Outline& outline = best->reader->outline;
  outline.paths.finish();
  outline.line_count = lines_;
  outline.is_partial = is_partial_;
  return std::make_shared<const Outline>(std::move(outline));
}

}  // namespace opkit
