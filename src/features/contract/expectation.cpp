#include "features/contract/expectation.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "call/result.hpp"
#include "core/base/json.hpp"
#include "core/base/json_subset.hpp"
#include "core/base/scanning.hpp"
#include "core/op/arguments.hpp"
#include "core/output/diff.hpp"

namespace opkit::contract {
namespace {

std::string seen_text(std::string_view text) {
  constexpr std::size_t each_end = 600;
  if (text.empty()) return "(empty)";
  if (text.size() <= 2 * each_end) return std::string(text);
  return fmt::format("{}\n[... {} in all]\n{}", utf8_head(text, each_end), counted(text.size(), "byte"),
                     utf8_tail(text, each_end));
}

// A long line is cut around `column`, where the two texts first differ.
std::string shown_line(DiffLine line, std::size_t column) {
  constexpr std::size_t widest = 200;
  std::string_view text = line.text;
  const bool ended = text.ends_with('\n');
  if (ended) text.remove_suffix(1);
  const bool has_return = text.ends_with('\r');
  if (has_return) text.remove_suffix(1);
  const bool starts_late = column > widest / 2 && text.size() > std::max(column - 1, widest);
  if (starts_late) text = utf8_tail(text, text.size() - column + (widest / 2));
  return fmt::format("{}{}{}{}{}\n{}", line.mark, starts_late ? "..." : "", utf8_head(text, widest),
                     text.size() > widest ? "..." : "", has_return ? "\\r" : "",
                     ended ? "" : "\\ no line end\n");
}

// Takes the lines that are compared off the start of `text`.
std::string_view take_compared_lines(std::string_view& text) {
  constexpr std::size_t compared_lines = 300;
  const std::string_view all = text;
  for (std::size_t line = 0; line < compared_lines; ++line) take_until(text, '\n');
  return all.substr(0, all.size() - text.size());
}

// The first differences, short enough for a test's report.
std::string line_diff(std::string_view expected, std::string_view actual) {
  constexpr std::size_t context = 2;
  constexpr std::size_t most_shown = 60;
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(expected, actual).in1 - expected.begin());
  const auto line_start = [&](std::size_t at) { return expected.substr(0, at).rfind('\n') + 1; };
  std::size_t start = line_start(same);
  const std::size_t column = same - start;
  for (std::size_t i = 0; i < context && start > 0; ++i) start = line_start(start - 1);
  std::string diff = fmt::format("--- expected\n+++ actual\n@@ line {} @@\n",
                                 std::ranges::count(expected.substr(0, start), '\n') + 1);
  expected.remove_prefix(start);
  actual.remove_prefix(start);
  std::size_t shown = 0;
  for (const auto& hunk : find_hunks(take_compared_lines(expected), take_compared_lines(actual), context)) {
    if (shown > 0) diff += "@@\n";
    for (const auto& line : hunk.lines) {
      if (++shown > most_shown) return diff + "[more differences]\n";
      diff += shown_line(line, column);
    }
  }
  return expected == actual ? diff : diff + "[later lines are not compared]\n";
}

Json with_sorted_keys(const Json& value) {
  if (value.is_array()) {
    Json items = Json::array();
    for (const auto& item : value) items.push_back(with_sorted_keys(item));
    return items;
  }
  if (!value.is_object()) return value;
  std::map<std::string, Json> sorted;
  for (const auto& entry : value.items()) sorted.emplace(entry.key(), with_sorted_keys(entry.value()));
  Json::object_t members;
  members.reserve(sorted.size());
  for (auto& [key, item] : sorted) members.emplace_back(key, std::move(item));
  return members;
}

void check_json(std::string_view subject, const Json& expect, std::string_view text, Mismatches& found) {
  const auto parsed = parse_exact_json(text);
  if (!parsed) {
    found.push_back(
        {fmt::format("{} is not one JSON value: {}", subject, parsed.error().message), seen_text(text)});
    return;
  }
  if (!*parsed) {
    found.push_back({fmt::format("{} holds an integer beyond 64 bits", subject), seen_text(text)});
    return;
  }
  if (expect.contains("json_contains")) {
    if (const auto departure = find_departure(**parsed, member(expect, "json_contains")))
      found.push_back({fmt::format("{}: {}", subject, *departure), seen_text(text)});
  }
  const Json& expected = member(expect, "json");
  if (expected.is_null() || same_json(expected, **parsed)) return;
  const auto shown = [](const Json& value) { return dump_json(with_sorted_keys(value), 2) + '\n'; };
  found.push_back({fmt::format("{} is other JSON", subject), line_diff(shown(expected), shown(**parsed))});
}

// Only `true` passes: to jq, a count of 0 or a misspelt key's empty list would be true too.
std::optional<std::string> find_jq_fault(const Jq& jq, const std::string& filter, std::string_view text) {
  const auto answer = jq(filter, text);
  if (!answer) return "failed: " + answer.error().message;
  const auto values = split(*answer, '\n');
  if (values.empty()) return "gave nothing, not true";
  const auto other = std::ranges::find_if(values, [](std::string_view value) { return value != "true"; });
  if (other == values.end()) return std::nullopt;
  return fmt::format("gave {}, not true", utf8_head(*other, longest_quote));
}

std::vector<const Json*> text_checks_in(const Json& expect) {
  std::vector<const Json*> texts{&member(expect, "stdout"), &member(expect, "stderr")};
  for (const auto& file : member(expect, "content")) texts.push_back(&file);
  return texts;
}

std::string ending_in_words(const CallResult& result) {
  return fmt::format("{}{}{}", traits(result.outcome).name, result.message.empty() ? "" : ": ",
                     result.message);
}

// A program can trap a timeout's signal and exit 0, and 127 may stand for one that never started.
bool exited_by_itself(const CallResult& result) {
  return result.sandbox && result.exit_code && result.outcome != Outcome::timeout &&
         result.outcome != Outcome::killed && result.outcome != Outcome::cancelled;
}

Mismatches check_ending(const Json& expect, const Observation& seen) {
  const CallResult& result = seen.result;
  const std::string& outcome = text_member(expect, "outcome");
  const Json& code = member(expect, "exit_code");
  const std::string detail = seen.err.empty() ? "" : "stderr: " + seen_text(seen.err);
  Mismatches found;
  if (outcome.empty() ? code.is_null() && !result.ok() : outcome != traits(result.outcome).name) {
    found.push_back({fmt::format("outcome: expected {}, got {}", outcome.empty() ? "ok or empty" : outcome,
                                 ending_in_words(result)),
                     detail});
  }
  if (code.is_null()) return found;
  const bool has_code = result.exit_code && (exited_by_itself(result) || !outcome.empty());
  if (!has_code || code != result.exit_code.value_or(0)) {
    found.push_back(
        {fmt::format("exit_code: expected {}, got {}", dump_json(code),
                     has_code ? std::to_string(result.exit_code.value_or(0)) : ending_in_words(result)),
         found.empty() ? detail : ""});
  }
  return found;
}

using Listing = std::set<std::pair<std::string, std::string>>;  // Paths, and how each changed.

Listing expected_changes(const Json& expect) {
  Listing listing;
  for (const auto& kind : expect.items()) {
    for (const auto& item : kind.value()) {
      const auto path = item.get<std::string>();
      listing.emplace(path.substr(path.starts_with("./") ? 2 : 0), kind.key());
    }
  }
  return listing;
}

Listing listing_of(const std::vector<FileChange>& changes) {
  Listing listing;
  for (const auto& change : changes) listing.emplace(change.path, name_of(change.kind));
  return listing;
}

}  // namespace

Mismatches check_text(std::string_view subject, const Json& expect, std::string_view text, const Jq& jq) {
  if (expect.is_null()) return {};
  if (text.size() > max_judged_bytes)
    return {{fmt::format("{} is over {}, too long to judge", subject, format_size(max_judged_bytes))}};
  Mismatches found;
  if (expect.contains("equals") && text_member(expect, "equals") != text)
    found.push_back({fmt::format("{} differs", subject), line_diff(text_member(expect, "equals"), text)});
  // Iterating over a single value visits that value.
  for (const auto& item : member(expect, "contains")) {
    if (const auto part = item.get<std::string>(); !contains(text, part))
      found.push_back({fmt::format("{} does not contain {}", subject, in_quotes(part)), seen_text(text)});
  }
  for (const auto& item : member(expect, "lacks")) {
    const auto part = item.get<std::string>();
    const auto at = text.find(part);
    if (at == std::string_view::npos) continue;
    found.push_back({fmt::format("{} contains {} on line {}", subject, in_quotes(part),
                                 std::ranges::count(text.substr(0, at), '\n') + 1),
                     seen_text(text.substr(text.substr(0, at).rfind('\n') + 1))});
  }
  for (const auto& item : member(expect, "matches")) {
    const auto pattern = item.get<std::string>();
    if (!RE2::PartialMatch({text.data(), text.size()}, RE2("(?m)" + pattern, RE2::Quiet)))
      found.push_back({fmt::format("{} does not match {}", subject, in_quotes(pattern)), seen_text(text)});
  }
  if (expect.contains("json") || expect.contains("json_contains")) check_json(subject, expect, text, found);
  for (const auto& item : member(expect, "jq")) {
    const auto filter = item.get<std::string>();
    if (const auto fault = find_jq_fault(jq, filter, text))
      found.push_back({fmt::format("{}: jq {} {}", subject, in_quotes(filter), *fault), seen_text(text)});
  }
  return found;
}

Mismatches check_changes(std::string_view subject, const Json& expect,
                         const std::vector<FileChange>& changes) {
  const Listing wanted = expected_changes(expect);
  const Listing got = listing_of(changes);
  if (wanted == got) return {};
  const auto as_text = [](const Listing& listing) {
    std::string text;
    for (const auto& [path, kind] : listing) text += fmt::format("{} {}\n", kind, path);
    return text;
  };
  return {{fmt::format("{}: {}", subject, wanted.empty() ? "files changed" : "not the expected ones"),
           line_diff(as_text(wanted), as_text(got))}};
}

std::string differing_paths(const Json& expect, const std::vector<FileChange>& changes,
                            const Masker& masker) {
  constexpr std::size_t most_named = 10;
  Strings named;
  std::size_t count = 0;
  const auto name_missing = [&](const Listing& some, const Listing& others, std::string_view prefix) {
    for (const auto& [path, kind] : some) {
      if (!others.contains({path, kind}) && ++count <= most_named)
        named.push_back(fmt::format("{}{} {}", prefix, kind, in_quotes(masker.mask(path))));
    }
  };
  const Listing wanted = expected_changes(expect);
  const Listing got = listing_of(changes);
  name_missing(got, wanted, "");
  name_missing(wanted, got, "not ");
  if (count > most_named) named.push_back(fmt::format("and {} more", count - most_named));
  return join(named, ", ");
}

Mismatches check(const Json& expect, const Observation& seen) {
  Mismatches found = check_ending(expect, seen);
  const auto add = [&](const Mismatches& more) { found.insert(found.end(), more.begin(), more.end()); };
  add(check_text("stdout", member(expect, "stdout"), seen.out, seen.jq));
  add(check_text("stderr", member(expect, "stderr"), seen.err, seen.jq));
  if (expect.contains("changes")) add(check_changes("changes", member(expect, "changes"), seen.changes));
  for (const auto& file : member(expect, "content").items()) {
    const std::string subject = "content of " + in_quotes(file.key());
    const auto content = seen.read_file(file.key());
    add(content ? check_text(subject, file.value(), *content, seen.jq)
                : Mismatches{{subject + ": " + content.error().message}});
  }
  return found;
}

bool needs_jq(const Json& expect) {
  return std::ranges::any_of(text_checks_in(expect), [](const Json* text) { return text->contains("jq"); });
}

std::string pattern_flaw(const Json& expect) {
  for (const auto* text : text_checks_in(expect)) {
    for (const auto& pattern : member(*text, "matches")) {
      if (auto problem = pattern_problem(pattern.get<std::string>()); !problem.empty()) return problem;
    }
  }
  return {};
}

}  // namespace opkit::contract
