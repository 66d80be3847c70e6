#include "core/output/causes.hpp"

#include <algorithm>
#include <string>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"

namespace opkit {
namespace {

constexpr std::size_t longest_line_read = 400;

bool is_word_character(char c) { return is_letter(c) || is_digit(c); }

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

// One word of a line, in lower case, with what stands around it.
struct Word {
  std::string_view text;
  std::string_view before;
  std::string_view after;
  std::string_view spelled;

  [[nodiscard]] bool in_name() const {
    const bool extension_follows = after.size() > 1 && after[0] == '.' && is_letter(after[1]);
    const bool scoped = after.starts_with("::") && before != "::";
    return extension_follows || scoped ||
           (!before.empty() && contains("/_-\\=$", before.substr(before.size() - 1))) ||
           (!after.empty() && contains("/_-\\=(", after.substr(0, 1)));
  }
  [[nodiscard]] bool capitals() const { return spelled[0] <= 'Z' && spelled.back() <= 'Z'; }
  [[nodiscard]] bool labels() const {
    return after.starts_with(':') || after.starts_with('[') || after.starts_with(']') ||
           after.starts_with('!') || before.ends_with("***");
  }
  // As in "a.ts(3,5): error TS2322: " and in a linter's column, "3:5  error  ".
  [[nodiscard]] bool grades() const {
    const auto code = after.substr(0, after.find(' ', 1));
    return (code.size() > 3 && code[0] == ' ' && code.back() == ':' && is_digit(code[code.size() - 2])) ||
           (before.ends_with("  ") && after.starts_with("  "));
  }
  [[nodiscard]] bool counted() const {
    if (after.starts_with(' ') && parse_number<unsigned>(after.substr(1))) return true;
    return before.size() > 1 && before.back() == ' ' && is_digit(before[before.size() - 2]);
  }
  [[nodiscard]] bool negated() const {
    const bool zero_before = before.ends_with(" 0 ") || before == "0 " || before.ends_with("(0 ") ||
                             before.ends_with("no ") || before.ends_with("without ");
    const auto figure = trim(after.substr(after.starts_with(':') ? 1 : 0));
    return zero_before ||
           (figure.starts_with('0') && (figure.size() == 1 || contains(" ,;)", figure.substr(1, 1))));
  }
};

Cause cause_of_word(const Word& word) {
  const auto text = word.text;
  if (text.size() < 3) return Cause::none;
  if (is_one_of(text, {"error", "errors", "err", "fail", "failed", "failure", "failures", "failing", "fatal",
                       "panic", "exception", "offenses", "problems"})) {
    if (word.in_name() || word.negated()) return Cause::none;
    if (word.counted() && !word.labels()) return Cause::verdict;
    if (word.capitals() || word.labels() || word.grades()) return Cause::strong;
    return text == "err" ? Cause::none : Cause::likely;
  }
  if (text.size() > 8 &&
      (text.ends_with("error") || text.ends_with("exception") || text.ends_with("failure"))) {
    if (word.in_name()) return Cause::none;
    return word.after.starts_with(": ") || word.after.empty() ? Cause::strong : Cause::faint;
  }
  if (word.in_name()) return Cause::none;
  if (is_one_of(text, {"traceback", "panicked", "segfault", "segmentation", "sigsegv", "sigabrt"}))
    return Cause::strong;
  if (is_one_of(text, {"assertion", "aborted", "aborting", "killed", "expected", "actual", "unexpected",
                       "mismatch", "crashed", "terminated"}))
    return Cause::likely;
  if (is_one_of(text, {"warning", "cannot", "unable", "missing", "invalid", "denied", "refused", "undefined",
                       "unknown", "timeout", "conflict"}))
    return Cause::faint;
  return Cause::none;
}

Cause cause_of_words(std::string_view lower, std::string_view spelled) {
  Cause most = Cause::none;
  for (std::size_t start = 0; start < lower.size() && most != Cause::strong; ++start) {
    std::size_t end = start;
    while (end < lower.size() && is_word_character(lower[end])) ++end;
    const Word word{lower.substr(start, end - start), lower.substr(0, start), lower.substr(end),
                    spelled.substr(start, end - start)};
    most = std::max(most, cause_of_word(word));
    start = end;
  }
  return most;
}

// As in "src/main.c:12:5: ", with which compilers and linters start a finding.
bool starts_with_place(std::string_view line) {
  const auto place = line.substr(0, line.find(' '));
  const auto colon = place.find(':');
  return colon != std::string_view::npos && colon + 1 < place.size() && is_digit(place[colon + 1]) &&
         place.size() < line.size() && contains(place.substr(0, colon), ".") && is_letter(place[colon - 1]);
}

bool reports_bad_exit(std::string_view lower) {
  const auto at = lower.rfind("exit");
  if (at == std::string_view::npos) return false;
  const auto rest = lower.substr(at, 24);
  const auto figure = rest.find_first_of("0123456789");
  return figure != std::string_view::npos && rest[figure] != '0' &&
         has_any(rest, {"exited", "code", "status"});
}

bool reports_a_pass(std::string_view lower) {
  return lower.starts_with("ok ") || lower.starts_with("pass") || lower.starts_with("--- pass") ||
         lower.starts_with("# subtest") || lower.ends_with(" ok") ||
         (lower.ends_with(" passed") && !contains(lower, ",")) || has_any(lower, {"✓", "✔", "√"});
}

// A date, a time of day or an elapsed time, perhaps in brackets.
bool is_stamp(std::string_view word) {
  return word.find_first_not_of("0123456789-:.,/+TZ[]") == std::string_view::npos &&
         std::ranges::count_if(word, is_digit) >= 6;
}

bool is_tag(std::string_view word) {
  return word.size() > 2 && word[0] == '[' && (word.ends_with(']') || word.ends_with("]:"));
}

}  // namespace

std::string_view message_of(std::string_view line) {
  constexpr std::size_t longest_prefix = 120;
  // A runner may put the names of job and step in columns before the time, or a service's name before a bar.
  const auto tab = line.substr(0, longest_prefix).rfind('\t');
  const auto first_word = [](std::string_view text) { return text.substr(0, text.find(' ')); };
  if (tab != std::string_view::npos && is_stamp(first_word(line.substr(tab + 1))))
    line.remove_prefix(tab + 1);
  if (const auto bar = line.find_first_not_of(' ', first_word(line).size());
      bar < longest_prefix && is_letter(line[0]) && line.substr(bar).starts_with("| "))
    line.remove_prefix(bar + 2);
  for (auto word = first_word(line); is_stamp(word) || is_tag(word); word = first_word(line))
    line.remove_prefix(std::min(word.size() + 1, line.size()));
  return line;
}

Cause cause_of(std::string_view line) {
  line = trim(line).substr(0, longest_line_read);
  const std::string lower = lower_case(line);
  const auto spelled = trim(message_of(line));
  const auto message = std::string_view(lower).substr(spelled.empty() ? 0 : spelled.data() - line.data());
  if (message.starts_with("not ok") || spelled.starts_with("E   ") ||
      (message.starts_with("● ") && contains(message, "›")) ||
      has_any(lower, {"✗", "✖", "✘", "✕", "❌", "undefined reference", "core dumped", "failure/error:"}))
    return Cause::strong;
  if (reports_a_pass(message)) return Cause::none;
  const Cause by_words = cause_of_words(lower, line);
  if (reports_bad_exit(lower)) return Cause::verdict;
  if (by_words > Cause::faint || contains(lower, "warning")) return by_words;
  if (starts_with_place(message) || has_any(lower, {"timed out", "no such file", "not found"}))
    return Cause::likely;
  return has_any(lower, {"could not", "couldn't", "can't"}) ? Cause::faint : by_words;
}

bool is_warning(std::string_view line) {
  line = trim(line).substr(0, longest_line_read);
  const std::string lower = lower_case(line);
  for (auto at = lower.find("warn"); at != std::string::npos; at = lower.find("warn", at + 1)) {
    std::size_t end = at;
    while (end < lower.size() && is_word_character(lower[end])) ++end;
    const std::string_view text = lower;
    const Word word{text.substr(at, end - at), text.substr(0, at), text.substr(end),
                    line.substr(at, end - at)};
    if (!is_one_of(word.text, {"warn", "warning"}) || word.in_name()) continue;
    if (word.labels() || word.capitals() || word.grades() || at == 0 || word.before == "npm " ||
        word.before == "cmake ")
      return true;
  }
  return false;
}

std::uint64_t shape_of(std::string_view line) {
  std::string shape;
  std::size_t word_start = 0;
  bool numeric = false;
  for (const char c : line.substr(0, longest_line_read)) {
    if (!is_word_character(c)) {
      if (c != ' ' && static_cast<unsigned char>(c) < 0x80 && !shape.ends_with(c)) shape += c;
      word_start = shape.size();
      numeric = false;
    } else if (is_digit(c)) {
      shape.resize(word_start);
      numeric = true;
    } else if (!numeric) {
      shape += c;
    }
  }
  return std::hash<std::string>{}(shape);
}

}  // namespace opkit
