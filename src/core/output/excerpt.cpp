#include "core/output/excerpt.hpp"

#include <algorithm>
#include <cstring>

#include "core/base/units.hpp"
#include "core/output/alarm.hpp"
#include "core/output/clean.hpp"

namespace opkit {
namespace {

constexpr std::size_t bytes_at_each_end = mib;
constexpr std::size_t lines_at_each_end = 25'000;
constexpr std::size_t before_an_error = kib;
constexpr std::size_t after_an_error = 3 * kib;
constexpr std::size_t lines_after_an_error = 200;
// Bounds how many lines are examined, so that a flood of error words cannot slow the capture down.
constexpr std::size_t first_alarm_reads = 50'000;
constexpr std::size_t bytes_per_alarm_read = 16 * kib;

// Each kind has its own allowance, so that a run of errors leaves room for its summary.
std::size_t most_skimmed(Cause cause) {
  if (cause == Cause::none) return 0;
  return cause == Cause::strong ? 192 * kib : 48 * kib;
}

// The start of the line that holds `at`, or `at` less `reach` where the line starts before that.
std::size_t line_start(std::string_view bytes, std::size_t at, std::size_t reach) {
  const auto from = at - std::min(at, reach);
  const auto newline = bytes.substr(from, at - from).rfind('\n');
  return newline == std::string_view::npos ? from : from + newline + 1;
}

std::size_t line_end(std::string_view bytes, std::size_t at, std::size_t reach) {
  at = std::min(at, bytes.size());
  const auto ahead = bytes.substr(at, reach);
  return at + std::min(ahead.find('\n'), ahead.size() - 1) + 1;
}

std::size_t after_lines(std::string_view bytes, std::uint64_t count) {
  std::size_t at = 0;
  for (; count > 0 && at < bytes.size(); --count) at = line_end(bytes, at, bytes.size());
  return at;
}

}  // namespace

std::uint64_t count_newlines(std::string_view bytes) {
  using Lanes = signed char __attribute__((vector_size(16)));
  constexpr std::size_t block = 127 * sizeof(Lanes);  // No lane can overflow.
  std::uint64_t count = 0;
  for (; bytes.size() >= block; bytes.remove_prefix(block)) {
    Lanes counts{};
    for (std::size_t at = 0; at < block; at += sizeof(Lanes)) {
      Lanes lanes;
      std::memcpy(&lanes, bytes.data() + at, sizeof lanes);
      counts -= lanes == '\n';
    }
    for (std::size_t lane = 0; lane < sizeof(Lanes); ++lane) count += counts[lane];
  }
  return count + std::ranges::count(bytes, '\n');
}

Excerpt::Excerpt(std::size_t budget)
    : end_bytes_(std::max(budget, bytes_at_each_end)),
      end_lines_(std::max(budget / 4, lines_at_each_end)),
      reads_left_(first_alarm_reads) {}

void Excerpt::add(std::string_view bytes) {
  recent_.bytes += bytes;
  if (recent_.bytes.size() > 3 * end_bytes_)
    retire(line_start(recent_.bytes, recent_.bytes.size() - end_bytes_, after_an_error));
}

std::vector<Passage> Excerpt::finish() {
  const bool small = recent_.offset == 0 && recent_.bytes.size() <= 4 * end_lines_;
  // Later steps need memory for each line, so the kept start and end are bounded in lines too.
  const auto lines = small ? 0 : count_newlines(recent_.bytes);
  if (lines > (recent_.offset == 0 ? 2 : 1) * end_lines_)
    retire(after_lines(recent_.bytes, lines - end_lines_));
  keep(0, recent_.bytes.size());
  std::string().swap(recent_.bytes);
  return std::move(kept_);
}

// Drops the oldest `count` bytes, less what is worth keeping.
void Excerpt::retire(std::size_t count) {
  const auto leaving = std::string_view(recent_.bytes).substr(0, count);
  if (recent_.offset == 0)
    keep(0, after_lines(leaving.substr(0, line_end(leaving, end_bytes_, after_an_error)), end_lines_));
  skim(count);
  recent_.first_line += count_newlines(leaving);
  recent_.offset += count;
  recent_.bytes.erase(0, count);
}

// Gives the number of bytes that were not kept before.
std::size_t Excerpt::keep(std::size_t from, std::size_t to) {
  const std::string_view bytes = recent_.bytes;
  const std::uint64_t kept_end = kept_.empty() ? 0 : kept_.back().offset + kept_.back().bytes.size();
  if (kept_.empty() || recent_.offset + from > kept_end) {
    kept_.push_back({recent_.offset + from, recent_.first_line + count_newlines(bytes.substr(0, from)), {}});
  } else {
    from = kept_end - recent_.offset;
  }
  if (to <= from) return 0;
  kept_.back().bytes += bytes.substr(from, to - from);
  return to - from;
}

void Excerpt::skim(std::size_t count) {
  const std::string_view bytes = recent_.bytes;
  reads_left_ += count / bytes_per_alarm_read;
  for (std::size_t at = 0; at < count && reads_left_ > 0; --reads_left_) {
    const auto found = find_alarm(bytes.substr(at, count + 32 - at));
    if (found == std::string_view::npos) return;
    const auto start = line_start(bytes, at + found, 200);
    at = line_end(bytes, at + found, 200);
    const std::string line = clean_line(bytes.substr(start, at - start)).text;
    Cause cause = cause_of(line);
    if (cause < Cause::likely) cause = is_warning(line) ? Cause::faint : Cause::none;
    std::size_t& skimmed = skimmed_bytes_[cause];
    if (skimmed >= most_skimmed(cause) || !shapes_seen_.insert(shape_of(message_of(line))).second) continue;
    const bool warns = cause == Cause::faint;
    const auto from = warns ? start : line_start(bytes, start - std::min(start, before_an_error), kib);
    const auto after = bytes.substr(at, line_end(bytes, at + (warns ? 0 : after_an_error), kib) - at);
    skimmed += line.size() + keep(from, at + after_lines(after, lines_after_an_error));
  }
}

}  // namespace opkit
