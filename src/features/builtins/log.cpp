#include "core/base/columns.hpp"
#include "core/base/json.hpp"
#include "core/op/names.hpp"
#include "core/store/records.hpp"
#include "core/store/retention.hpp"
#include "features/builtins/table.hpp"

namespace opkit {
namespace {

Result<Outcome> parse_outcome(std::string_view text) {
  if (const auto outcome = outcome_named(text)) return *outcome;
  return fail(Outcome::invalid, in_quotes(text) + " is not an outcome",
              name_hint(text, outcome_names(), "outcomes"));
}

Result<CallResult> read_log(const BuiltinCall& call) {
  RecordQuery query{.limit = call.arguments["limit"].get<std::size_t>(), .op = call.text("op").value_or("")};
  auto records = call.read("outcome", parse_outcome, query.outcome)
                     .and_then([&] { return call.read("since", parse_time, query.since); })
                     .and_then([&] { return call.read("until", parse_time, query.until); })
                     .and_then([&] { return expire_saved_output(call.context()); })
                     .and_then([&] { return read_records(call.context(), query); });
  if (!records) return fail(records.error());
  CallResult result;
  if (records->empty()) {
    result.outcome = Outcome::empty;
    result.message = "no such calls are recorded for this workspace";
  }
  result.data = Json{{"records", std::move(*records)}};
  return fit_list(call, std::move(result), "records");
}

std::string render_log(CallResult& result) {
  constexpr std::size_t longest = 100;
  Rows rows;
  for (const Json& record : member(*result.data, "records")) {
    const Json& argv = member(record, "argv");
    std::string detail = argv.is_array() ? in_words(argv) : text_member(record, "message");
    if (detail.size() > longest) detail = std::string(utf8_head(detail, longest)) + "...";
    for (const Json& failure : member(record, "pipe_failures")) {
      detail += fmt::format(" (a pipe hid code {} of {})", in_words(member(failure, "exit_code")),
                            failure.contains("command") ? text_member(failure, "command")
                                                        : "stage " + in_words(member(failure, "stage")));
    }
    // Neither changed anything, whatever the command says.
    if (const std::string& mode = text_member(record, "mode"); !mode.empty())
      detail.insert(0, mode == "preview" ? "(preview) " : "(dry run) ");
    rows.push_back({text_member(record, "time"), text_member(record, "id"), text_member(record, "op"),
                    text_member(record, "outcome"), in_words(member(record, "duration_ms")) + "ms", detail});
  }
  return columns(std::move(rows));
}

}  // namespace

Builtin log_builtin() {
  return {
      .details = "The calls made in this workspace from every surface, refusals too, newest first.",
      .parameters = {limit_parameter(),
                     text_option("op", "NAME", "Only calls of this op; ad hoc commands are named exec"),
                     text_option("outcome", "NAME", "Only calls that ended so"),
                     text_option("since", "TIME",
                                 "Only calls from this time on: 2h (ago), 2027-01-02 or 2027-01-02T09:30Z"),
                     text_option("until", "TIME",
                                 "Only calls before this time; the oldest time shown gives the next page")},
      .examples = {"opkit log", "opkit log --outcome failed --since 1h", "opkit log --limit 1 --json"},
      .run = read_log,
      .render = render_log};
}

}  // namespace opkit
