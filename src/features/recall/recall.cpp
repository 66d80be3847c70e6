#include "features/recall/recall.hpp"

#include "core/base/text.hpp"
#include "core/output/shorten.hpp"
#include "core/store/records.hpp"
#include "core/store/retention.hpp"
#include "core/store/saved_output.hpp"
#include "features/recall/pager.hpp"
#include "sandbox/policy/helper.hpp"

namespace opkit {
namespace {

Error explain_missing(const Site& site, const std::string& id, Error error) {
  if (error.outcome != Outcome::not_found) return error;
  const auto records = read_records(site, {.limit = 1, .id = id});
  if (!records || records->empty())
    return {Outcome::not_found, "no call in this workspace has the id " + id, "`opkit log` lists them"};
  error.hint = "output is saved only where a result left some out, and only for a time; run the call again";
  return error;
}

Result<CallResult> filter_with_jq(const Site& site, const OutputQuery& query, const SavedStream& saved) {
  if (saved.passages.size() > 1 || saved.broken_off) {
    return fail(Outcome::unavailable, "only part of this output was saved, so jq would give a wrong answer",
                "search it with grep");
  }
  // The space keeps a filter from reading as an option.
  const auto run = run_helper(site, {.argv = {"jq", "-c", ' ' + *query.jq},
                                     .input = std::string(saved.passages[0].bytes),
                                     .max_output = 2 * max_saved_per_run,
                                     .stop = query.stop});
  if (!run) return fail(run.error());
  constexpr int does_not_compile = 3;
  if (run->exit_code != 0) {
    return fail(run->exit_code == does_not_compile ? Outcome::invalid : Outcome::failed,
                to_utf8(trim(utf8_head(run->err, query.max_output / 2))));
  }
  CallResult result{.outcome = run->out.empty() ? Outcome::empty : Outcome::ok,
                    .stdout_bytes = run->out.size()};
  if (query.sink) {
    query.sink(run->out);
    return result;
  }
  Excerpt excerpt(query.max_output);
  excerpt.add(run->out);
  result.stdout_text = shorten(read_lines(excerpt.finish(), Masker({})), Focus::start, query.max_output);
  result.truncated = run->out.size() > query.max_output;
  if (result.truncated) result.hint = "narrow the filter, as in .[100:200]";
  return result;
}

Result<CallResult> recall(const Site& site, const OutputQuery& query) {
  const bool by_line = query.lines || query.grep;
  if ((query.jq && (by_line || query.bytes)) || (query.bytes && by_line)) {
    return fail(Outcome::invalid, "jq and bytes each go alone; only lines and grep go together");
  }
  if (const auto expired = expire_saved_output(site); !expired) return fail(expired.error());
  auto saved = read_saved_output(site, query.id, query.stream);
  if (!saved) return fail(explain_missing(site, query.id, saved.error()));
  if (query.jq) return filter_with_jq(site, query, *saved);
  auto result = query.bytes ? page_bytes(saved->passages, query) : page_lines(saved->passages, query);
  if (result && saved->passages.size() > 1) {
    const SavedPassage& start = saved->passages[0];
    result->notes.push_back(fmt::format("the middle was not saved: from within line {} to within line {}",
                                        count_newlines(start.bytes) + 1, saved->passages[1].first_line));
  }
  if (result && saved->broken_off)
    result->notes.emplace_back("the end was not saved, as the disk refused it");
  return result;
}

}  // namespace

Result<Range> parse_range(std::string_view text) {
  const auto colon = text.find(':');
  const auto end = [](std::string_view part, std::uint64_t open) {
    return part.empty() ? open : parse_number<std::uint64_t>(part).value_or(0);
  };
  const Range range{end(text.substr(0, colon), 1),
                    end(colon == std::string_view::npos ? text : text.substr(colon + 1), Range().last)};
  if (!text.empty() && range.first >= 1 && range.first <= range.last) return range;
  return fail(Outcome::invalid, in_quotes(text) + " is not a range",
              "write it as 10:20, 10: or 10, counting from 1");
}

CallResult recall_output(const Site& site, const OutputQuery& query) {
  auto result = recall(site, query);
  if (!result) return CallResult::from(result.error(), "output");
  result->op = "output";
  return std::move(*result);
}

}  // namespace opkit
