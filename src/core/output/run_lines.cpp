#include "core/output/run_lines.hpp"

#include <algorithm>
#include <optional>

#include "core/base/text.hpp"
#include "core/output/causes.hpp"
#include "core/output/places.hpp"

namespace opkit {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

// The number that stands before `words`, as in "12 passed".
std::optional<std::uint64_t> count_before(std::string_view line, std::string_view words) {
  const auto end = line.find(words);
  if (end == std::string_view::npos) return std::nullopt;
  const auto before = line.substr(0, end);
  return parse_number<std::uint64_t>(before.substr(before.rfind(' ') + 1));
}

bool heads_a_failure(std::string_view line) {
  if (line.starts_with("_") && line.ends_with("_")) return contains(line, "_ ") && !line.starts_with("_ _");
  if (line.starts_with("---- ")) return line.ends_with(" stdout ----");
  if (line.starts_with("● ")) return line != "● Console";
  if (starts_with_any(line, {"FAIL: ", "ERROR: "})) return line.ends_with(')') && contains(line, "test");
  return starts_with_any(line, {"--- FAIL: ", "not ok "}) ||
         (contains(line, " Test ") && contains(line, "***") && !contains(line, "***Skipped") &&
          !contains(line, "Disabled"));
}

bool names_a_failure(std::string_view line) {
  if (starts_with_any(line, {"FAILED ", "ERROR "})) return contains(line, "::");
  if (starts_numbered(line, ' ') && contains(line, " - "))
    return line.ends_with("(Failed)") || line.ends_with("(Timeout)") || line.ends_with("(SEGFAULT)");
  return line.ends_with(" ... FAILED") || line.ends_with(" ... FAIL") || line.ends_with(" ... ERROR") ||
         line.starts_with("✕ ") || (contains(line, "::") && contains(line, " FAILED"));
}

RunLine summary_in(std::string_view line) {
  for (const auto* words : {" failed", " tests failed", " failing", " failure"}) {
    if (count_before(line, words).value_or(0) > 0) return RunLine::failed_summary;
  }
  if (starts_with_any(line, {"FAIL\t", "FAILED (", "BUILD FAIL"})) return RunLine::failed_summary;
  const bool counts = count_before(line, " passed") || count_before(line, " passing") ||
                      count_before(line, " tests failed") || count_before(line, " examples, ");
  const bool known = starts_with_any(line, {"ok  \t", "BUILD SUCCESS", "Tests run: ", "Total Test time",
                                            "# pass ", "ℹ pass ", "Successfully installed", "OK ("}) ||
                     (line.starts_with("Ran ") && contains(line, " test")) ||
                     (line.starts_with("Finished ") && contains(line, "target(s)"));
  return counts || known ? RunLine::summary : RunLine::other;
}

bool reports_one_pass(std::string_view line) {
  return starts_with_any(line, {"--- PASS: ", "✓ ", "✔ ", "√ ", "[       OK ]"}) ||
         line.ends_with(" ... ok") || (line.starts_with("ok ") && leading_digits(line.substr(3)) > 0) ||
         (contains(line, "::") && contains(line, "PASSED")) ||
         (contains(line, " Test ") && contains(line, " Passed "));
}

bool reports_progress(std::string_view line, std::string_view message) {
  if (starts_with_any(
          line, {"=== RUN ", "=== PAUSE ", "=== CONT ", "=== NAME ", "--- SKIP: ", "PASS ", "[ RUN ", "○ ",
                 "make[", "# Subtest: ", "?   \t", "Test project ", "Requirement already "}) ||
      line == "PASS" || line.ends_with("%]") || line.ends_with(" ... ignored") ||
      contains(line, "= test session starts =") ||
      (line.starts_with("....") && line.find_first_not_of(".sxi/0123456789 ") == std::string_view::npos))
    return true;
  // As in "[12/99] Building" and "[ 12%] Linking".
  if (message.starts_with('[')) message = trim(message.substr(message.find(']') + 1));
  if (message.starts_with("-- ")) message.remove_prefix(3);
  const auto word = take_until(message, ' ');
  if (word == "Start") return starts_numbered(trim(message), ':');
  if (word == "running") return starts_numbered(message, ' ');
  return !message.empty() && !message.ends_with('.') &&
         is_one_of(
             word,
             {"Compiling",  "Checking",   "Building",   "Built",       "Linking", "Generating", "Downloading",
              "Downloaded", "Collecting", "Installing", "Installing:", "Fresh",   "Running",    "Doc-tests",
              "CC",         "CXX",        "LD",         "AR",          "CCLD",    "cc",         "c++",
              "gcc",        "g++",        "clang",      "clang++",     "libtool:"});
}

}  // namespace

RunLine run_line_of(std::string_view line) {
  line = trim(line).substr(0, 400);
  if (line.empty()) return RunLine::other;
  if (reports_one_pass(line)) return RunLine::passed;
  if (heads_a_failure(line)) return RunLine::failure_report;
  if (names_a_failure(line)) return RunLine::failed_name;
  const auto message = trim(message_of(line));
  if (const RunLine summary = summary_in(message); summary != RunLine::other) return summary;
  if (line.starts_with("[  PASSED  ]")) return RunLine::summary;
  return reports_progress(line, message) ? RunLine::progress : RunLine::other;
}

}  // namespace opkit
