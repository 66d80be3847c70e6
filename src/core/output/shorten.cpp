#include "core/output/shorten.hpp"

#include <algorithm>
#include <iterator>

#include "core/output/error_kinds.hpp"
#include "core/output/outline.hpp"
#include "core/output/places.hpp"
#include "core/output/run_summary.hpp"
#include "core/output/selection.hpp"

namespace opkit {
namespace {

using LineOrder = std::vector<std::uint32_t>;

// A preface leaves room for the marker that would hide everything.
constexpr std::size_t longest_gap_marker = 44;

// The indexes of those lines of the span that were kept.
LineOrder lines_within(const std::vector<Line>& lines, LineSpan span) {
  LineOrder order;
  for (auto line = std::ranges::lower_bound(lines, span.first, {}, &Line::number);
       line != lines.end() && line->number <= span.last; ++line)
    order.push_back(static_cast<std::uint32_t>(line - lines.begin()));
  return order;
}

// Part of a file's diff says little, so the budget goes to as many whole ones as it holds.
void take_whole_files(Selection& selection, const std::vector<Line>& lines, const Outline& outline,
                      std::size_t budget) {
  std::vector<std::pair<std::size_t, LineOrder>> files;
  for (const auto& [path, file] : files_in_order(outline)) {
    auto& [size, order] = files.emplace_back(longest_gap_marker, lines_within(lines, file->lines));
    for (const auto index : order) size += lines[index].text.size() + 1;
  }
  std::ranges::sort(files);
  for (const auto& [size, order] : files) {
    if (selection.size() + size <= budget) selection.fill(order);
  }
}

// Each file gets its first hit before any gets its second, and before any context.
LineOrder hits_in_turn(const std::vector<Line>& lines, const Outline& outline) {
  std::vector<std::pair<std::size_t, std::uint32_t>> turns;
  for (const auto& [path, file] : files_in_order(outline)) {
    std::size_t turn = 0;
    for (const auto index : lines_within(lines, file->lines)) {
      const std::string_view text = lines[index].text;
      if (text == path) turns.emplace_back(0, index);
      if (starts_numbered(text, ':') || (text.starts_with(path) && text.substr(path.size()).starts_with(':')))
        turns.emplace_back(turn++, index);
    }
  }
  std::ranges::sort(turns);
  LineOrder order;
  for (const auto& [turn, index] : turns) order.push_back(index);
  return order;
}

std::string outlined(const std::vector<Line>& lines, const Outline& outline, std::size_t budget) {
  Selection selection(lines, budget, outline_text(outline, budget - std::min(budget, longest_gap_marker)));
  LineOrder others;
  for (const auto number : outline.other_lines)
    std::ranges::copy(lines_within(lines, {number, number}), std::back_inserter(others));
  // A single commit's message comes before its diff.
  if (const auto files = files_in_order(outline); outline.commit_count == 1 && !files.empty())
    std::ranges::copy(lines_within(lines, {1, files[0].second->lines.first - 1}), std::back_inserter(others));
  selection.fill(others, selection.size() + (budget / 3));
  if (outline.shape == Outline::Shape::diff && outline.commit_count <= 1)
    take_whole_files(selection, lines, outline, budget);
  if (outline.shape == Outline::Shape::search) selection.fill(hits_in_turn(lines, outline));
  selection.fill(rank_lines(lines, Focus::start, budget));
  return selection.text();
}

std::string summarised(const std::vector<Line>& lines, const RunSummary& run, std::size_t budget) {
  Selection selection(lines, budget, run.counts);
  selection.fill(run.lines);
  return selection.text();
}

// The first report of each kind gets an equal share, a few names follow, and the other reports are left out.
void take_first_reports(Selection& selection, const ErrorKinds& errors, const LineOrder& ranked,
                        std::size_t budget) {
  LineOrder others;
  LineOrder names;
  for (const auto line : ranked) {
    const ErrorRole role = errors.roles[line];
    if (role == ErrorRole::none || role == ErrorRole::error) others.push_back(line);
    if (role == ErrorRole::name && line > errors.kinds[0].lines[0]) names.push_back(line);
  }
  LineOrder in_turn;
  constexpr std::size_t most_turns = 24;
  for (std::size_t turn = 0; turn < most_turns; ++turn) {
    for (const auto& kind : errors.kinds) {
      if (turn < kind.lines.size()) in_turn.push_back(kind.lines[turn]);
    }
  }
  std::ranges::sort(names);
  selection.fill(others, selection.size() + (budget / 6));
  selection.fill(in_turn, budget * 7 / 8);
  selection.fill(names, selection.size() + (budget / 8));
  selection.fill(others);
}

std::string around_causes(const Lines& stream, std::size_t budget) {
  const LineOrder ranked = rank_lines(stream.lines, Focus::cause, budget);
  Selection plain(stream.lines, budget);
  plain.fill_to_the_brim(ranked);
  const ErrorKinds errors = find_error_kinds(stream.lines);
  bool hides_errors = false;
  std::int64_t hidden_less_shown_repeats = 0;
  for (std::uint32_t i = 0; i < stream.lines.size(); ++i) {
    if (errors.roles[i] == ErrorRole::error && !plain.has(i)) hides_errors = true;
    if (errors.roles[i] == ErrorRole::repeat) hidden_less_shown_repeats += plain.has(i) ? -1 : 1;
  }
  constexpr std::uint64_t many_errors = 10;
  const bool many = errors.count >= many_errors;
  // The ranking already favours the first of like lines. Where it shows most reports, or the errors have no
  // reports, only their counts are missing.
  const bool by_kind = errors.of_tests && (hides_errors || (many && hidden_less_shown_repeats > 0));
  const bool with_counts =
      many && errors.count >= 2 * errors.kinds.size() && (hides_errors || errors.of_tests);
  if (!by_kind && !with_counts) return plain.text();
  Selection selection(stream.lines, budget,
                      error_index(errors, stream.lines, stream.complete, budget / (by_kind ? 3 : 8)));
  if (by_kind) {
    take_first_reports(selection, errors, ranked, budget);
  } else {
    selection.fill_to_the_brim(ranked);
  }
  return selection.text();
}

}  // namespace

std::optional<std::size_t> whole_size(const Lines& stream) {
  if (!stream.complete) return std::nullopt;
  std::size_t size = 0;
  for (const auto& line : stream.lines) size += (line.text.size() + (line.crlf ? 2 : 1)) * line.count;
  return stream.final_newline ? size : size - 1;
}

std::string shorten(const Lines& stream, Focus focus, std::size_t budget) {
  if (const auto size = whole_size(stream); size && *size <= budget) {
    std::string text;
    for (const auto& line : stream.lines) {
      for (std::uint64_t i = 0; i < line.count; ++i) text.append(line.text).append(line.crlf ? "\r\n" : "\n");
    }
    text.resize(*size);
    return text;
  }
  if (const Outline* outline = stream.outline.get()) {
    // `diff` fails when it finds a difference.
    const bool only_a_diff = !outline->is_partial && outline->shape == Outline::Shape::diff &&
                             outline->other_count * 50 < outline->line_count;
    if (focus == Focus::start || only_a_diff) return outlined(stream.lines, *outline, budget);
  }
  if (focus == Focus::cause) return around_causes(stream, budget);
  if (const auto run = summarise_run(stream))
    return run->failed ? around_causes(stream, budget) : summarised(stream.lines, *run, budget);
  Selection selection(stream.lines, budget);
  selection.fill(rank_lines(stream.lines, focus, budget));
  return selection.text();
}

std::optional<std::string> shorten_passing_run(const Lines& stream, std::size_t budget) {
  const auto run = stream.outline ? std::nullopt : summarise_run(stream);
  if (!run || run->failed) return std::nullopt;
  return summarised(stream.lines, *run, budget);
}

}  // namespace opkit
