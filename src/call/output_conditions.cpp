#include "call/output_conditions.hpp"

#include <re2/re2.h>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/op/definition.hpp"
#include "core/output/clean.hpp"

namespace opkit {

Result<OutputConditions> OutputConditions::of(const Op& op) {
  if (const auto flaw = find_condition_flaw(op))
    return fail(Outcome::bad_config, fmt::format("{}: {}", op.origin, flaw->message), flaw->hint);
  OutputConditions conditions;
  if (!op.must_print.empty()) conditions.required_ = std::make_shared<const RE2>(op.must_print);
  if (!op.must_not_print.empty()) conditions.forbidden_ = std::make_shared<const RE2>(op.must_not_print);
  return conditions;
}

void OutputConditions::add(Stream stream, std::string_view bytes) {
  constexpr std::size_t longest_line = 4 * kib;
  std::string& line = open_lines_.at(static_cast<std::size_t>(stream));
  while (!bytes.empty() && ((required_ && !saw_required_) || (forbidden_ && !saw_forbidden_))) {
    const std::size_t left = bytes.size();
    const auto part = take_until(bytes, '\n');
    line += part.substr(0, longest_line - line.size());
    if (part.size() < left) end_line(line);
  }
}

void OutputConditions::end_line(std::string& line) {
  const std::string text = clean_line(line).text;
  line.clear();
  saw_required_ = saw_required_ || (required_ && RE2::PartialMatch(text, *required_));
  saw_forbidden_ = saw_forbidden_ || (forbidden_ && RE2::PartialMatch(text, *forbidden_));
}

void OutputConditions::judge(const std::string& program, CallResult& result) {
  for (auto& line : open_lines_) {
    if (!line.empty()) end_line(line);
  }
  if (!result.ok() || (!saw_forbidden_ && (saw_required_ || !required_))) return;
  result.outcome = Outcome::failed;
  result.message =
      fmt::format("{} exited with code {}, but printed {} {}", program, result.exit_code.value_or(0),
                  saw_forbidden_ ? "a line that matches the op's must_not_print"
                                 : "no line that matches the op's must_print",
                  in_quotes((saw_forbidden_ ? forbidden_ : required_)->pattern()));
}

}  // namespace opkit
