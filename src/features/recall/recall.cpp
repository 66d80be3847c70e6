#include "features/recall/recall.hpp"

#include <re2/re2.h>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/op/definition.hpp"
#include "core/output/clean.hpp"
#include "core/output/lines.hpp"
#include "core/output/shorten.hpp"
#include "core/store/records.hpp"
#include "core/store/retention.hpp"
#include "core/store/running_calls.hpp"
#include "core/store/saved_output.hpp"
#include "sandbox/policy/helper.hpp"

namespace opkit {
namespace {

std::string range_from(std::uint64_t next, const Range& range) {
  return range.last == Range().last ? fmt::format("{}:", next) : fmt::format("{}:{}", next, range.last);
}

class LinePager {
 public:
  LinePager(const OutputQuery& query, const RE2* pattern, bool binary)
      : query_(query), range_(query.lines.value_or(Range())), pattern_(pattern), binary_(binary) {}

  // False once nothing more is wanted.
  bool add(const SavedPassage& passage) {
    std::string_view rest = passage.bytes;
    for (auto number = skip_early_lines(rest, passage.first_line); !rest.empty(); ++number) {
      const auto raw = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
      const auto offset = passage.offset + (passage.bytes.size() - rest.size());
      rest.remove_prefix(raw.size());
      if (number > range_.last || (number >= range_.first && !add_line(number, offset, raw))) return false;
    }
    return true;
  }

  CallResult finish() && {
    if (query_.sink) flush();
    result_.stdout_text = std::move(page_);
    if (!any_) result_.outcome = Outcome::empty;
    return std::move(result_);
  }

 private:
  // Skips whole blocks of lines that lie before the range. Gives the number of the first line left in `rest`.
  std::uint64_t skip_early_lines(std::string_view& rest, std::uint64_t number) const {
    while (true) {
      const auto lines = rest.substr(0, rest.find('\n', 64 * kib) + 1);
      const auto count = count_newlines(lines);
      if (count == 0 || number + count > range_.first) return number;
      number += count;
      rest.remove_prefix(lines.size());
    }
  }

  bool add_line(std::uint64_t number, std::uint64_t offset, std::string_view raw) {
    const auto bare = raw.ends_with('\n') ? raw.substr(0, raw.size() - 1) : raw;
    if (pattern_ == nullptr && query_.sink) return pass_on(raw);
    std::string text = clean_line(bare).text;
    re2::StringPiece match(text.data(), 0);
    if (pattern_ != nullptr && !pattern_->Match(text, 0, text.size(), RE2::UNANCHORED, &match,
                                                text.size() > query_.max_output / 4 ? 1 : 0))
      return true;
    const std::string prefix = pattern_ != nullptr ? fmt::format("{}:", number) : "";
    if (query_.sink) return pass_on(prefix + std::string(bare) + '\n');
    auto match_at = static_cast<std::size_t>(match.data() - text.data());
    if (const auto end = binary_ ? text_at_end(bare) : bare; end.size() < bare.size()) {
      text = "[binary]" + clean_line(end).text;
      match_at = 0;
    }

    const std::size_t width =
        (pattern_ != nullptr ? query_.max_output / 4 : query_.max_output - 1) - prefix.size();
    const std::string shown = prefix + (text.size() > width ? around(text, match_at, width) : text) + '\n';
    if (page_.size() + shown.size() > query_.max_output) {
      result_.truncated = true;
      result_.data = Json{{"next", range_from(number, range_)}};
      result_.hint = "the next page: lines " + range_from(number, range_);
      return false;
    }
    if (text.size() > width && result_.notes.empty()) {
      result_.truncated = true;
      result_.notes.push_back(fmt::format("line {} is cut; the whole of it is bytes {}:{}", number,
                                          offset + 1, offset + bare.size()));
    }
    any_ = true;
    result_.stdout_bytes += raw.size();
    page_ += shown;
    return true;
  }

  static std::string around(std::string_view text, std::size_t match, std::size_t width) {
    const std::size_t room = width - (2 * cut_marker.size());
    const auto rest = utf8_tail(text, text.size() - (match - std::min(match, room / 3)));
    return fmt::format("{}{}{}", rest.size() < text.size() ? cut_marker : "", utf8_head(rest, room),
                       rest.size() > room ? cut_marker : "");
  }

  bool pass_on(std::string_view bytes) {
    any_ = true;
    page_ += bytes;
    return page_.size() < 64 * kib || flush();
  }

  bool flush() {
    const bool wanted = query_.sink(page_);
    page_.clear();
    return wanted;
  }

  const OutputQuery& query_;
  Range range_;
  const RE2* pattern_;
  bool binary_;
  CallResult result_;
  std::string page_;
  bool any_ = false;
};

Error binary_refusal(const OutputQuery& query) {
  return {Outcome::invalid, "this output is binary, so it is not shown as text",
          fmt::format("grep finds text in it; for its bytes: opkit output {} --stream {} > FILE", query.id,
                      name_of(query.stream))};
}

Result<CallResult> page_lines(const std::vector<SavedPassage>& passages, const OutputQuery& query) {
  std::optional<RE2> pattern;
  if (query.grep && !pattern.emplace(*query.grep, RE2::Quiet).ok()) {
    return fail(Outcome::invalid, "grep: " + pattern->error(),
                "it takes a regular expression in RE2's syntax; start it with (?i) to ignore case");
  }
  const bool binary = looks_binary(passages[0].bytes);
  if (binary && !query.sink && !query.grep && !query.lines) return fail(binary_refusal(query));
  LinePager pager(query, pattern ? &*pattern : nullptr, binary);
  for (const auto& passage : passages) {
    if (!pager.add(passage)) break;
  }
  return std::move(pager).finish();
}

// The parts of the passages that lie in the range.
std::vector<SavedPassage> clip(const std::vector<SavedPassage>& passages, const Range& range) {
  std::vector<SavedPassage> parts;
  for (const auto& passage : passages) {
    const std::uint64_t from = std::max(range.first - 1, passage.offset);
    const std::uint64_t to = std::min(range.last, passage.offset + passage.bytes.size());
    if (from < to)
      parts.push_back({.offset = from, .bytes = passage.bytes.substr(from - passage.offset, to - from)});
  }
  return parts;
}

// As much of one end of `parts` as fits a page. A window breaks between lines, unless one line fills it.
SavedPassage fit_page(const std::vector<SavedPassage>& parts, const OutputQuery& query) {
  if (query.window == Window::end) {
    const SavedPassage& part = parts.back();
    auto bytes = utf8_tail(part.bytes, query.max_output);
    if (const auto end = bytes.find('\n'); bytes.size() < part.bytes.size() && end < bytes.size() - 1)
      bytes.remove_prefix(end + 1);
    return {.offset = part.offset + part.bytes.size() - bytes.size(), .bytes = bytes};
  }
  const SavedPassage& part = parts.front();
  auto bytes = utf8_head(part.bytes, query.max_output);
  // An invalid byte takes three to show.
  if (!is_utf8(bytes) || bytes.empty()) bytes = part.bytes.substr(0, query.max_output / 3);
  if (const auto end = bytes.rfind('\n');
      query.window && bytes.size() < part.bytes.size() && end < bytes.size())
    bytes = bytes.substr(0, end + 1);
  return {.offset = part.offset, .bytes = bytes};
}

// The number of the line that holds the byte at `offset`.
std::uint64_t line_at(const SavedStream& saved, std::uint64_t offset) {
  const SavedPassage& passage =
      offset >= saved.passages.back().offset ? saved.passages.back() : saved.passages.front();
  return passage.first_line + count_newlines(passage.bytes.substr(0, offset - passage.offset));
}

// Where a line starts, or else the next that is saved.
std::uint64_t offset_of_line(const SavedStream& saved, std::uint64_t line) {
  const SavedPassage& passage =
      line >= saved.passages.back().first_line ? saved.passages.back() : saved.passages.front();
  std::string_view rest = passage.bytes;
  for (auto number = passage.first_line; number < line && !rest.empty(); ++number) take_until(rest, '\n');
  return passage.offset + passage.bytes.size() - rest.size();
}

Json place_of_window(const SavedStream& saved, const SavedPassage& page, std::uint64_t total) {
  const std::uint64_t end = page.offset + page.bytes.size();
  const std::uint64_t first = line_at(saved, page.offset);
  const std::uint64_t last = first + count_newlines(page.bytes.substr(0, page.bytes.size() - 1));
  const bool ends_it = end == total && !page.bytes.empty();
  return {{"from", page.offset},
          {"to", end},
          {"total", total},
          {"first_line", first},
          {"last_line", last},
          {"lines", ends_it ? last : (total == 0 ? 0 : line_at(saved, total - 1))},
          {"binary", looks_binary(page.bytes)},
          {"middle_lost", saved.passages.size() > 1},
          {"end_lost", saved.broken_off}};
}

Result<CallResult> page_bytes(const SavedStream& saved, const OutputQuery& query) {
  Range range = query.bytes.value_or(Range());
  if (query.lines) range.first = offset_of_line(saved, query.lines->first) + 1;
  if (query.lines && query.lines->last != Range().last)
    range.last = offset_of_line(saved, query.lines->last + 1);
  const auto parts = clip(saved.passages, range);
  CallResult result{.outcome = parts.empty() ? Outcome::empty : Outcome::ok};
  if (query.sink) {
    for (const auto& part : parts) query.sink(part.bytes);
    return result;
  }
  const std::uint64_t total = saved.passages.back().offset + saved.passages.back().bytes.size();
  const SavedPassage page = parts.empty() ? SavedPassage{.offset = total} : fit_page(parts, query);
  const std::uint64_t end = page.offset + page.bytes.size();
  const bool binary = looks_binary(page.bytes);
  if (query.window) {
    for (auto rest = page.bytes; !binary && !rest.empty();)
      result.stdout_text += clean_line(take_until(rest, '\n')).text + '\n';
    result.data = place_of_window(saved, page, total);
    return result;
  }
  if (binary) return fail(binary_refusal(query));
  result.stdout_text = to_utf8(page.bytes);
  result.stdout_bytes = page.bytes.size();
  result.truncated = end < std::min(range.last, total);
  if (result.truncated) {
    result.data = Json{{"next", range_from(end + 1, range)}};
    result.hint = "the next page: bytes " + range_from(end + 1, range);
  }
  return result;
}

// The record says why nothing is saved.
std::string why_no_output(const Json& record) {
  if (!record.contains("sandbox")) return "nothing ran, so there is no output";
  if (member(record, "output_saved") == true)
    return "its output was saved, and has since expired or been cleaned";
  if (!record.contains("output_bytes")) return "none of its output is saved";
  if (member(record, "output_bytes") == 0) return "it printed nothing";
  const auto outcome = outcome_named(text_member(record, "outcome")).value_or(Outcome::internal);
  return CallResult{.outcome = outcome}.ok()
             ? "its output was not saved, as it succeeded while no page was open"
             : "its output could not be saved";
}

Error explain_missing(const Context& context, const std::string& id, Error error) {
  if (error.outcome != Outcome::not_found) return error;
  if (running_account(context, id).is_object())
    return {Outcome::not_found, "call " + id + " still runs, and none of its output is saved yet"};
  const auto records = read_records(context, {.limit = 1, .id = id});
  if (!records) return records.error();
  if (records->empty())
    return {Outcome::not_found, "no call in this workspace has the id " + id, "`opkit log` lists them"};
  return {Outcome::not_found, why_no_output(records->front()),
          "output is saved only for a time, of a failure, a gate or a shortened result; run the call again"};
}

Result<CallResult> filter_with_jq(const Context& context, const OutputQuery& query,
                                  const SavedStream& saved) {
  if (saved.passages.size() > 1 || saved.broken_off) {
    return fail(Outcome::unavailable, "only part of this output was saved, so jq would give a wrong answer",
                "search it with grep");
  }
  // The space keeps a filter from reading as an option.
  const auto run = run_helper(context, {.argv = {"jq", "-c", ' ' + *query.jq},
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

}  // namespace

Result<CallResult> recall_output(const Context& context, const OutputQuery& query) {
  const bool by_line = query.lines || query.grep;
  if ((query.jq && (by_line || query.bytes)) || (query.bytes && by_line)) {
    return fail(Outcome::invalid, "jq and bytes each go alone; only lines and grep go together");
  }
  if (query.window && (query.grep || query.jq || query.sink))
    return fail(Outcome::invalid, "a window is one page of bytes or lines",
                "give it with --json or --brief, and no filter");
  if (const auto expired = expire_saved_output(context); !expired) return fail(expired.error());
  auto saved = read_saved_output(context, query.id, query.stream);
  if (!saved) return fail(explain_missing(context, query.id, saved.error()));
  if (query.window) return page_bytes(*saved, query);
  if (query.jq) return filter_with_jq(context, query, *saved);
  auto result = query.bytes ? page_bytes(*saved, query) : page_lines(saved->passages, query);
  if (result && saved->passages.size() > 1) {
    const SavedPassage& start = saved->passages[0];
    result->notes.push_back(fmt::format("the middle was not saved: from within line {} to within line {}",
                                        count_newlines(start.bytes) + 1, saved->passages[1].first_line));
  }
  if (result && saved->broken_off)
    result->notes.emplace_back("the end was not saved, as the disk refused it");
  return result;
}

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

Result<std::uint64_t> parse_output_budget(std::string_view text) {
  auto size = parse_size(text);
  if (!size || (*size >= min_max_output && *size <= max_max_output)) return size;
  return fail(Outcome::invalid, fmt::format("{} is not from {} to {}", in_quotes(text),
                                            format_size(min_max_output), format_size(max_max_output)));
}

}  // namespace opkit
