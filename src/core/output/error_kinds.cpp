#include "core/output/error_kinds.hpp"

#include <algorithm>
#include <optional>

#include <unordered_map>
#include <unordered_set>

#include "core/base/text.hpp"
#include "core/output/causes.hpp"
#include "core/output/places.hpp"
#include "core/output/run_lines.hpp"

namespace opkit {
namespace {

constexpr std::uint32_t most_lines_of_an_error = 60;

// As in "KeyError: 'a'" and "java.io.IOException: closed".
bool states_exception(std::string_view text) {
  const auto name = text.substr(0, text.find(": "));
  return !contains(name, " ") && (name.ends_with("Error") || name.ends_with("Exception"));
}

// A compiler's or a linter's finding, or an error with a label.
bool states_error(std::string_view line) {
  const auto text = trim(message_of(line));
  const auto message = without_place(text);
  if (message.starts_with("error: could not compile") || message.starts_with("error: aborting")) return false;
  if (states_exception(message) && contains(message, ": ")) return true;
  for (const auto* label :
       {"error: ", "error[", "error TS", "fatal error: ", "fatal: ", "ERROR: ", "panic: "}) {
    if (message.starts_with(label)) return true;
  }
  // Without a column, it may as well be a line of a log or of a stack.
  const bool has_column = std::ranges::count(text.substr(0, text.size() - message.size()), ':') > 2;
  if (!has_column && cause_of(message) < Cause::likely) return false;
  return message.size() < text.size() && !message.empty() && !message.starts_with("in ") &&
         !message.starts_with("note") && !message.starts_with("required ") && cause_of(text) >= Cause::likely;
}

class KindFinder {
 public:
  explicit KindFinder(const std::vector<Line>& lines) : lines_(lines) {
    found_.roles.resize(lines.size());
    for (const auto& line : lines) runs_.push_back(run_line_of(line.text));
  }

  ErrorKinds find() && {
    const auto size = static_cast<std::uint32_t>(lines_.size());
    bool in_names = false;
    for (std::uint32_t i = 0; i < size; ++i) {
      // cargo ends with a bare list of names.
      in_names = lines_[i].text == "failures:" || (in_names && lines_[i].text.starts_with("    "));
      if (in_names || runs_[i] == RunLine::failed_name) found_.roles[i] = ErrorRole::name;
      if (runs_[i] == RunLine::passed || runs_[i] == RunLine::progress) found_.roles[i] = ErrorRole::progress;
    }
    for (std::uint32_t i = 0; i < size; ++i) {
      // jest prints every report a second time.
      again_ =
          (again_ || lines_[i].text == "Summary of all failing tests") && runs_[i] != RunLine::failed_summary;
      if (runs_[i] == RunLine::failure_report) read_report(i);
    }
    found_.of_tests = found_.count > 0;
    for (std::uint32_t i = 0; i < size && !found_.of_tests; ++i) read_single_line(i);
    put_unlike_first();
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::string_view text(std::uint32_t index) const { return trim(lines_[index].text); }

  [[nodiscard]] bool continues_report(std::uint32_t index) const {
    return runs_[index] == RunLine::other && found_.roles[index] == ErrorRole::none &&
           !(text(index).starts_with("====") && contains(text(index), " ")) &&
           lines_[index].number == lines_[index - 1].number + lines_[index - 1].count;
  }

  void read_report(std::uint32_t heading) {
    std::uint32_t from = heading + 1;
    std::uint32_t to = from;
    const bool of_go = text(heading).starts_with("--- FAIL");
    const auto indented = [&](std::uint32_t index) { return lines_[index].text.starts_with("    "); };
    while (to < lines_.size() && continues_report(to) && (!of_go || indented(to))) ++to;
    // With -v, go prints a test's messages before its verdict.
    if (of_go && from == to) {
      for (from = to = heading; from > 1 && indented(from - 1) && continues_report(from - 1);) --from;
    }
    const auto message = message_in(heading, from, to);
    if (!message) {
      found_.roles[heading] = ErrorRole::name;
      return;
    }
    auto words = text(*message);
    if (words.starts_with("E ")) words = trim(words.substr(1));
    ErrorKind* kind = again_ ? nullptr : count(without_place(words), 1);
    if (kind == nullptr) {
      std::fill(found_.roles.begin() + from, found_.roles.begin() + to, ErrorRole::repeat);
      found_.roles[heading] = ErrorRole::repeat;
    } else {
      describe(*kind, *message, from, to, heading);
    }
    if (kind != nullptr) found_.roles[*message] = ErrorRole::error;
  }

  // The line of a report that says what went wrong.
  [[nodiscard]] std::optional<std::uint32_t> message_in(std::uint32_t heading, std::uint32_t from,
                                                        std::uint32_t to) const {
    std::optional<std::uint32_t> best;
    int best_weight = -1;
    for (auto i = from; i < to; ++i) {
      const auto line = text(i);
      if (std::ranges::none_of(line, is_letter)) continue;
      if (text(heading).starts_with("● ")) return i;
      if (contains(line, " panicked at ")) return line.ends_with(':') && i + 1 < to ? i + 1 : i;
      // Of chained exceptions the last counts, and of plain messages too.
      constexpr int exception = 10;
      const bool marked = lines_[i].text.starts_with("E  ");
      int weight = static_cast<int>(cause_of(without_place(line)));
      if (marked && !lines_[i - 1].text.starts_with("E ")) weight = exception + 1;
      if (!marked && states_exception(line)) weight = exception;
      if (weight > best_weight || (weight == best_weight && (weight == 0 || weight >= exception))) {
        best = i;
        best_weight = weight;
      }
    }
    return best;
  }

  void read_single_line(std::uint32_t index) {
    auto line = trim(message_of(text(index)));
    // Without tracebacks, pytest gives the message only after the name.
    const auto dash = line.starts_with("FAILED ") ? line.find(" - ") : std::string_view::npos;
    if (dash == std::string_view::npos &&
        (runs_[index] != RunLine::other || !states_error(lines_[index].text)))
      return;
    // Each unit that includes a broken header prints its error again.
    if (without_place(line).size() < line.size() && !placed_.insert(line).second) return;
    found_.roles[index] = ErrorRole::error;
    ErrorKind* kind = count(dash == std::string_view::npos ? without_place(line) : line.substr(dash + 3),
                            lines_[index].count);
    if (kind == nullptr) return;
    constexpr std::uint32_t lines_of_a_finding = 5;
    std::uint32_t to = index + 1;
    while (to < std::min<std::size_t>(lines_.size(), index + lines_of_a_finding) &&
           lines_[to].text.starts_with(' ') && !states_error(lines_[to].text))
      ++to;
    describe(*kind, index, index, to, index);
  }

  // The kind, if this is its first error.
  ErrorKind* count(std::string_view message, std::uint64_t times) {
    found_.count += times;
    const auto [known, added] = by_shape_.emplace(shape_of(message), found_.kinds.size());
    if (added) found_.kinds.push_back({.message = message});
    found_.kinds[known->second].count += times;
    return added ? &found_.kinds.back() : nullptr;
  }

  void describe(ErrorKind& kind, std::uint32_t message, std::uint32_t from, std::uint32_t to,
                std::uint32_t heading) const {
    std::vector<std::uint32_t> around;
    for (std::uint32_t distance = 0; distance < most_lines_of_an_error; ++distance) {
      if (message >= from + distance) around.push_back(message - distance);
      if (message + distance + 1 < to) around.push_back(message + distance + 1);
    }
    kind.lines = {message, heading};
    // A frame in a library says less than one in the project.
    for (const auto index : around) {
      const auto place = find_place(lines_[index].text);
      if (place.empty() || contains(place, "node_modules") || contains(place, "site-packages")) continue;
      kind.place = place;
      kind.lines.push_back(index);
      break;
    }
    kind.lines.insert(kind.lines.end(), around.begin(), around.end());
  }

  // Kinds that start with the same words take turns with the others.
  void put_unlike_first() {
    const auto by_count = [](const ErrorKind& kind) { return std::pair(~kind.count, kind.lines[0]); };
    std::ranges::sort(found_.kinds, {}, by_count);
    std::unordered_map<std::uint64_t, std::size_t> families;
    std::vector<std::pair<std::size_t, ErrorKind>> turns;
    for (auto& kind : found_.kinds) {
      constexpr std::size_t family_size = 24;
      const auto start =
          kind.message.substr(0, std::min(kind.message.find_first_of("'\"`\xe2"), family_size));
      turns.emplace_back(families[shape_of(start)]++, std::move(kind));
    }
    std::ranges::sort(turns, {},
                      [&](const auto& turn) { return std::pair(turn.first, by_count(turn.second)); });
    for (std::size_t i = 0; i < turns.size(); ++i) found_.kinds[i] = std::move(turns[i].second);
  }

  const std::vector<Line>& lines_;
  std::vector<RunLine> runs_;
  ErrorKinds found_;
  std::unordered_map<std::uint64_t, std::size_t> by_shape_;
  std::unordered_set<std::string_view> placed_;
  bool again_ = false;
};

}  // namespace

ErrorKinds find_error_kinds(const std::vector<Line>& lines) { return KindFinder(lines).find(); }

std::string error_index(const ErrorKinds& errors, const std::vector<Line>& lines, bool exact,
                        std::size_t budget) {
  constexpr std::size_t longest_message = 120;
  const auto rest = [&](std::size_t shown) {
    const auto count = errors.kinds.size() - shown;
    return count == 0 ? std::string() : marker_line("and another " + counted(count, "kind") + " of error");
  };
  std::string text;
  std::size_t shown = 0;
  for (const auto& kind : errors.kinds) {
    const std::string line = marker_line(
        fmt::format("{}{}, {}line {}{}{}: {}{}", exact ? "" : "at least ", counted(kind.count, "time"),
                    kind.count > 1 ? "first in " : "in ", lines[kind.lines[0]].number,
                    kind.place.empty() ? "" : ", at ", kind.place, utf8_head(kind.message, longest_message),
                    kind.message.size() > longest_message ? "..." : ""));
    if (text.size() + line.size() + rest(shown + 1).size() > budget) break;
    text += line;
    ++shown;
  }
  return shown == 0 ? text : text + rest(shown);
}

}  // namespace opkit
