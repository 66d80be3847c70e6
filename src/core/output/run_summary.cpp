#include "core/output/run_summary.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/base/text.hpp"
#include "core/output/causes.hpp"
#include "core/output/places.hpp"
#include "core/output/run_lines.hpp"

namespace opkit {
namespace {

constexpr std::size_t lines_at_a_runs_end = 12;

bool is_summary(RunLine line) { return line == RunLine::summary || line == RunLine::failed_summary; }

// jest heads what a test prints with the function that it called.
bool heads_a_print(std::string_view line) {
  return is_one_of(trim(line),
                   {"console.log", "console.info", "console.debug", "console.warn", "console.error"});
}

// A run is mostly its steps, or else it starts with one and ends in a summary.
bool is_run(const std::vector<Line>& lines, const std::vector<RunLine>& kinds) {
  std::uint64_t steps = 0;
  std::uint64_t others = 0;
  bool in_step = false;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string& text = lines[i].text;
    if (text.empty()) continue;
    const bool warns = !find_place(text).empty() && without_place(text).starts_with("warning: ");
    in_step = kinds[i] != RunLine::other || heads_a_print(text) || warns || text.starts_with("warning: ") ||
              (in_step && text[0] == ' ');
    (in_step ? steps : others) += lines[i].count;
  }
  const auto is_step = [](RunLine kind) { return kind != RunLine::other; };
  const auto ends = static_cast<std::ptrdiff_t>(std::min(lines_at_a_runs_end, kinds.size()));
  const bool opens =
      std::any_of(kinds.begin(), kinds.begin() + ends, is_step) || heads_a_print(lines[0].text);
  if (opens && std::ranges::count(kinds, RunLine::failure_report) > 2) return true;
  if (std::any_of(kinds.end() - ends, kinds.end(), is_summary)) return opens || steps * 4 > others;
  // Indented text alone, such as a source file's, is no sign of a run.
  const auto marked = static_cast<std::uint64_t>(std::ranges::count_if(kinds, is_step));
  return steps > 2 * others && (marked * 10 > steps || heads_a_print(lines[0].text));
}

class RunReader {
 public:
  RunReader(const Lines& stream, const std::vector<RunLine>& kinds)
      : stream_(stream), lines_(stream.lines), kinds_(kinds) {}

  RunSummary read() && {
    for (std::uint32_t i = 0; i < lines_.size(); ++i) {
      const RunLine kind = kinds_[i];
      if (kind >= RunLine::failed_summary) summary_.failed = true;
      if (kind == RunLine::passed) passed_ += lines_[i].count;
      if (kind == RunLine::summary) read_summary(i);
      if (kind == RunLine::other) read_warning(i);
    }
    constexpr std::size_t most_summaries = 4;
    const std::size_t kept = std::min(summaries_.size(), most_summaries);
    summary_.lines.insert(summary_.lines.end(), summaries_.rbegin(),
                          summaries_.rbegin() + static_cast<std::ptrdiff_t>(kept));
    for (const auto* part : {&first_warnings_, &like_warnings_})
      summary_.lines.insert(summary_.lines.end(), part->begin(), part->end());
    keep_the_end();
    add_counts(kept < summaries_.size());
    return std::move(summary_);
  }

 private:
  void read_summary(std::uint32_t index) {
    auto text = trim(lines_[index].text);
    if (text.starts_with("ok  \t")) ++packages_;
    if (constexpr std::string_view cargo = "test result: ok. "; text.starts_with(cargo)) {
      text.remove_prefix(cargo.size());
      const auto count = parse_number<std::uint64_t>(take_until(text, ' ')).value_or(0);
      stated_passes_ += count;
      ++results_;
      // Each target without tests has such a line.
      if (count == 0 && results_ > 1) return;
    }
    summaries_.push_back(index);
  }

  void read_warning(std::uint32_t index) {
    const auto text = trim(lines_[index].text);
    const bool headed = is_one_of(text, {"console.warn", "console.error"});
    const Cause cause = cause_of(text);
    if (cause == Cause::strong && without_place(text).starts_with("error")) summary_.failed = true;
    if (!headed && cause != Cause::strong && !is_warning(text)) return;
    // cargo counts the warnings that it has just printed.
    if (text.starts_with("warning: `") && contains(text, ") generated ")) return;
    const bool has_next = index + 1 < lines_.size();
    const auto message = headed && has_next ? std::string_view(lines_[index + 1].text) : without_place(text);
    warnings_ += lines_[index].count;
    constexpr std::size_t most_alike = 3;
    std::size_t& alike = alike_[shape_of(message_of(message))];
    if (alike == most_alike || !seen_.insert(headed ? message : text).second) return;
    auto& kept = alike++ == 0 ? first_warnings_ : like_warnings_;
    ++warnings_kept_;
    kept.push_back(index);
    // The next line may hold the message, or the place.
    if (has_next && (headed || text.ends_with(':') || trim(lines_[index + 1].text).starts_with("--> ")))
      kept.push_back(index + 1);
  }

  // What follows the last step may be another command's answer.
  void keep_the_end() {
    auto end = static_cast<std::uint32_t>(lines_.size());
    while (end > 0 && kinds_[end - 1] == RunLine::other && !heads_a_print(lines_[end - 1].text)) --end;
    if (end > 0 && summaries_.empty() && kinds_[end - 1] != RunLine::other) summary_.lines.push_back(end - 1);
    while (end < lines_.size() && (lines_[end].text.empty() || lines_[end].text[0] == ' ')) ++end;
    for (; end < lines_.size(); ++end) summary_.lines.push_back(end);
  }

  void add_counts(bool summaries_left_out) {
    Strings counts;
    const std::uint64_t passes = std::max(passed_, stated_passes_);
    if (passes > 0 && (packages_ > 0 || results_ > 1 || summaries_.empty() || summaries_left_out))
      counts.push_back(counted(passes, "test") + " passed");
    if (packages_ > 1) counts.push_back(counted(packages_, "package") + " ok");
    if (warnings_ > warnings_kept_) counts.push_back(counted(warnings_, "warning"));
    if (!counts.empty())
      summary_.counts = marker_line((stream_.complete ? "in all: " : "at least: ") + join(counts, ", "));
  }

  const Lines& stream_;
  const std::vector<Line>& lines_;
  const std::vector<RunLine>& kinds_;
  RunSummary summary_;
  std::vector<std::uint32_t> summaries_;
  std::vector<std::uint32_t> first_warnings_;
  std::vector<std::uint32_t> like_warnings_;
  std::unordered_map<std::uint64_t, std::size_t> alike_;
  std::unordered_set<std::string_view> seen_;
  std::uint64_t passed_ = 0;
  std::uint64_t stated_passes_ = 0;
  std::uint64_t results_ = 0;
  std::uint64_t packages_ = 0;
  std::uint64_t warnings_ = 0;
  std::uint64_t warnings_kept_ = 0;
};

}  // namespace

std::optional<RunSummary> summarise_run(const Lines& stream) {
  std::vector<RunLine> kinds;
  kinds.reserve(stream.lines.size());
  for (const auto& line : stream.lines) kinds.push_back(run_line_of(line.text));
  if (kinds.empty() || !is_run(stream.lines, kinds)) return std::nullopt;
  return RunReader(stream, kinds).read();
}

}  // namespace opkit
