#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "core/op/names.hpp"
#include "core/store/records.hpp"
#include "core/store/retention.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/layout.hpp"

namespace opkit::cli {
namespace {

Result<std::uint64_t> parse_record_limit(std::string_view text) {
  constexpr std::uint64_t most_records = 10'000;
  return parse_count(text, most_records);
}

Result<Outcome> parse_outcome(std::string_view text) {
  if (const auto outcome = outcome_named(text)) return *outcome;
  return fail(Outcome::invalid, in_quotes(text) + " is not an outcome",
              name_hint(text, outcome_names(), "outcomes"));
}

Strings record_row(const Json& record) {
  constexpr std::size_t longest = 100;
  const Json& argv = member(record, "argv");
  std::string detail = argv.is_array() ? in_words(argv) : text_member(record, "message");
  if (detail.size() > longest) detail = std::string(utf8_head(detail, longest)) + "...";
  return {text_member(record, "time"),
          text_member(record, "id"),
          text_member(record, "op"),
          text_member(record, "outcome"),
          in_words(member(record, "duration_ms")) + "ms",
          detail};
}

Result<Report> show_log(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  RecordQuery query{.op = line.value("--op").value_or("")};
  for (const auto& read : {read_value(line, "--limit", parse_record_limit, query.limit),
                           read_value(line, "--outcome", parse_outcome, query.outcome),
                           read_value(line, "--since", parse_time, query.since),
                           read_value(line, "--until", parse_time, query.until)}) {
    if (!read) return fail(read.error());
  }
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  if (const auto expired = expire_saved_output(site_of(*toolbox)); !expired) return fail(expired.error());
  auto records = read_records(site_of(*toolbox), query);
  if (!records) return fail(records.error());
  Rows rows;
  for (const auto& record : *records) rows.push_back(record_row(record));
  Report report = Report::of({{"records", std::move(*records)}}, columns(rows),
                             rows.empty() ? Outcome::empty : Outcome::ok);
  if (rows.empty()) report.result.message = "no such calls are recorded for this workspace";
  return report;
}

}  // namespace

Command log_command() {
  return {.details = "The calls made in this workspace from every surface, refusals too, newest first.",
          .flags = {{"--limit", "COUNT", "Show this many (default 20, at most 10000)"},
                    {"--op", "NAME", "Only calls of this op; ad hoc commands are named exec"},
                    {"--outcome", "NAME", "Only calls that ended so"},
                    {"--since", "TIME",
                     "Only calls from this time on: 2h (ago), 2027-01-02 or 2027-01-02T09:30Z"},
                    {"--until", "TIME",
                     "Only calls before this time; the oldest time shown gives the next page"}},
          .examples = {"opkit log", "opkit log --outcome failed --since 1h", "opkit log --limit 1 --json"},
          .handler = show_log};
}

}  // namespace opkit::cli
