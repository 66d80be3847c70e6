#include "output/causes.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string>

#include "base/text.hpp"

namespace opkit {
namespace {

constexpr std::size_t longest_line_read = 400;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c | ' ') >= 'a' && (c | ' ') <= 'z'; }
bool is_word_character(char c) { return is_letter(c) || is_digit(c); }

bool among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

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
    return extension_follows || (!before.empty() && contains("/_-\\=$", before.substr(before.size() - 1))) ||
           (!after.empty() && contains("/_-\\=(", after.substr(0, 1)));
  }
  [[nodiscard]] bool capitals() const { return spelled[0] <= 'Z' && spelled.back() <= 'Z'; }
  [[nodiscard]] bool labels() const {
    return after.starts_with(':') || after.starts_with('[') || after.starts_with(']') ||
           after.starts_with('!');
  }
  [[nodiscard]] bool counted() const {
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
  if (among(text, {"error", "errors", "err", "fail", "failed", "failure", "failures", "failing", "fatal",
                   "panic", "exception", "offenses", "problems"})) {
    if (word.in_name() || word.negated()) return Cause::none;
    if (word.counted() && !word.labels()) return Cause::verdict;
    if (word.capitals() || word.labels()) return Cause::strong;
    return text == "err" ? Cause::none : Cause::likely;
  }
  if (text.size() > 8 &&
      (text.ends_with("error") || text.ends_with("exception") || text.ends_with("failure"))) {
    if (word.in_name()) return Cause::none;
    return word.after.starts_with(": ") || word.after.empty() ? Cause::strong : Cause::faint;
  }
  if (word.in_name()) return Cause::none;
  if (among(text, {"traceback", "panicked", "segfault", "segmentation", "sigsegv", "sigabrt"}))
    return Cause::strong;
  if (among(text, {"assertion", "aborted", "aborting", "killed", "expected", "actual", "unexpected",
                   "mismatch", "crashed", "terminated"}))
    return Cause::likely;
  if (among(text, {"warning", "cannot", "unable", "missing", "invalid", "denied", "refused", "undefined",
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

}  // namespace

Cause cause_of(std::string_view line) {
  line = trim(line).substr(0, longest_line_read);
  const std::string lower = lower_case(line);
  if (lower.starts_with("not ok") || line.starts_with("E   ") ||
      has_any(lower, {"✗", "✖", "✘", "✕", "❌", "undefined reference", "core dumped"}))
    return Cause::strong;
  if (reports_a_pass(lower)) return Cause::none;
  const Cause by_words = cause_of_words(lower, line);
  if (by_words == Cause::strong) return by_words;
  if (reports_bad_exit(lower)) return Cause::verdict;
  if (by_words > Cause::faint || contains(lower, "warning")) return by_words;
  if (starts_with_place(lower) || has_any(lower, {"timed out", "no such file", "not found"}))
    return Cause::likely;
  return has_any(lower, {"could not", "couldn't", "can't"}) ? Cause::faint : by_words;
}

std::uint64_t shape_of(std::string_view line) {
  std::string shape;
  std::size_t word_start = 0;
  bool numeric = false;
  for (const char c : line.substr(0, longest_line_read)) {
    if (!is_word_character(c)) {
      if (c != ' ') shape += c;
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

std::size_t find_alarm(std::string_view bytes) {
  using Lanes = char __attribute__((vector_size(16)));
  const auto folded = [&](std::size_t at) {
    Lanes lanes;
    std::memcpy(&lanes, bytes.data() + at, sizeof lanes);
    return lanes | ' ';
  };
  for (std::size_t at = 0; at + sizeof(Lanes) + 2 <= bytes.size(); at += sizeof(Lanes)) {
    const Lanes one = folded(at);
    const Lanes two = folded(at + 1);
    const Lanes three = folded(at + 2);
    // eRROr, FAIl and FATal, PANic, EXCeption, "noT Ok"
    const auto hits =
        ((one == 'r') & (two == 'r') & (three == 'o')) |
        ((two == 'a') &
         (((one == 'f') & ((three == 'i') | (three == 't'))) | ((one == 'p') & (three == 'n')))) |
        ((one == 'e') & (two == 'x') & (three == 'c')) | ((one == 't') & (two == ' ') & (three == 'o'));
    std::array<std::uint64_t, 2> halves{};
    std::memcpy(halves.data(), &hits, sizeof halves);
    if ((halves[0] | halves[1]) == 0) continue;
    return at + (halves[0] != 0 ? std::countr_zero(halves[0]) / 8 : 8 + (std::countr_zero(halves[1]) / 8));
  }
  return std::string_view::npos;
}

}  // namespace opkit
