#include "features/recall/pager.hpp"

#include <re2/re2.h>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/output/clean.hpp"
#include "core/output/lines.hpp"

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
  // Most of those before the range, many at a time. Gives the number of the line that then comes first.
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

}  // namespace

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

Result<CallResult> page_bytes(const std::vector<SavedPassage>& passages, const OutputQuery& query) {
  const Range range = query.bytes.value_or(Range());
  CallResult result{.outcome = Outcome::empty};
  for (const auto& passage : passages) {
    const std::uint64_t from = std::max(range.first - 1, passage.offset);
    const std::uint64_t to = std::min(range.last, passage.offset + passage.bytes.size());
    if (from >= to) continue;
    auto bytes = passage.bytes.substr(from - passage.offset, to - from);
    result.outcome = Outcome::ok;
    if (query.sink) {
      query.sink(bytes);
      continue;
    }
    if (looks_binary(bytes)) return fail(binary_refusal(query));
    // An invalid byte takes three to show.
    const auto whole = utf8_head(bytes, query.max_output);
    bytes = is_utf8(whole) && !whole.empty() ? whole : bytes.substr(0, query.max_output / 3);
    result.stdout_text = to_utf8(bytes);
    result.stdout_bytes = bytes.size();
    const std::uint64_t end = from + bytes.size();
    result.truncated = end < std::min(range.last, passages.back().offset + passages.back().bytes.size());
    if (result.truncated) {
      result.data = Json{{"next", range_from(end + 1, range)}};
      result.hint = "the next page: bytes " + range_from(end + 1, range);
    }
    break;
  }
  return result;
}

}  // namespace opkit
