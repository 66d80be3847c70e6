#include "base/json.hpp"
#include "cli/commands/commands.hpp"
#include "cli/layout.hpp"
#include "store/records.hpp"

namespace opkit::cli {
namespace {

Result<std::uint64_t> parse_record_limit(std::string_view text) {
  constexpr std::uint64_t most_records = 10'000;
  return parse_count(text, most_records);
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
  RecordQuery query;
  if (auto read = read_value(invocation.line, "--limit", parse_record_limit, query.limit); !read) {
    return fail(read.error());
  }
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  auto records = read_records(toolbox->site(), query);
  if (!records) return fail(records.error());
  Rows rows;
  for (const auto& record : *records) rows.push_back(record_row(record));
  Report report = Report::of({{"records", std::move(*records)}}, columns(rows),
                             rows.empty() ? Outcome::empty : Outcome::ok);
  if (rows.empty()) report.result.message = "no calls are recorded for this workspace";
  return report;
}

}  // namespace

Command log_command() {
  return {.details = "The calls made in this workspace from every surface, refusals too, newest first.",
          .flags = {{"--limit", "COUNT", "Show this many (default 20, at most 10000)"}},
          .examples = {"opkit log", "opkit log --limit 1 --json"},
          .handler = show_log};
}

}  // namespace opkit::cli
