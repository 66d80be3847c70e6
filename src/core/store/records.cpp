#include "core/store/records.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <set>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/store/log_files.hpp"
#include "core/store/log_lines.hpp"

namespace opkit {
namespace {

// A place in the log is a file's number and, in these low bits, an offset. Rotation moves none.
constexpr unsigned offset_bits = 36;

// Looks at records as they are stored, since parsing a whole log would take seconds.
class WordFilter {
 public:
  explicit WordFilter(std::string_view words) {
    for (const auto word : split(words, ' ')) {
      const std::string quoted = dump_json(word);
      patterns_.emplace_back(
          fmt::format(R"re((?i)(?:"op":|"argv":\[(?:"(?:[^"\\]|\\.)*",)*)"(?:[^"\\]|\\.)*{})re",
                      RE2::QuoteMeta(quoted.substr(1, quoted.size() - 2))),
          RE2::Quiet);
    }
  }

  [[nodiscard]] bool admits(std::string_view text) const {
    return std::ranges::all_of(patterns_, [&](const RE2& pattern) {
      return RE2::PartialMatch(re2::StringPiece(text.data(), text.size()), pattern);
    });
  }

 private:
  std::deque<RE2> patterns_;
};

class RecordFilter {
 public:
  explicit RecordFilter(const RecordQuery& query)
      : since_(query.since ? format_time(*query.since) : ""),
        until_(query.until ? format_time(*query.until) : ""),
        words_(query.words),
        query_(query) {
    const auto field = [&](std::string_view key, std::string_view value) {
      if (!value.empty()) fields_.push_back(fmt::format("\"{}\":{},", key, dump_json(value)));
    };
    field("id", query.id);
    field("op", query.op);
    field("outcome", query.outcome ? traits(*query.outcome).name : "");
  }

  [[nodiscard]] bool has_fields(std::string_view text) const {
    const auto is_there = [&](const std::string& field) {
      return memmem(text.data(), text.size(), field.data(), field.size()) != nullptr;
    };
    return std::ranges::all_of(fields_, is_there) && words_.admits(text);
  }

  [[nodiscard]] bool matches(std::string_view line) const {
    const auto time = time_in(line);
    return time >= since_ && (until_.empty() || time < until_) && has_fields(line);
  }

  // Records are written as calls end, so all before one that ended before `since` are too old as well.
  [[nodiscard]] bool starts_too_early(std::string_view lines) const {
    if (!query_.since || time_in(lines) >= since_) return false;
    const auto record = parse_json(lines.substr(0, lines.find('\n'))).value_or(Json());
    const Json& duration = member(record, "duration_ms");
    return duration.is_number_integer() &&
           time_in(lines) <
               format_time(*query_.since - std::chrono::milliseconds(duration.get<std::int64_t>() + 1000));
  }

 private:
  Strings fields_;
  std::string since_;
  std::string until_;
  WordFilter words_;
  const RecordQuery& query_;
};

struct PlacedRecords {
  std::vector<Json> records;
  std::vector<std::uint64_t> places;
};

Result<PlacedRecords> find_records(const Context& context, const RecordQuery& query,
                                   std::optional<std::uint64_t> before) {
  const auto files = require_state(context).and_then([&] { return open_log_files(context); });
  if (!files) return fail(files.error());
  const RecordFilter filter(query);
  PlacedRecords found;
  std::set<std::string> seen;  // Of two records of one call, the later counts.
  bool goes_on = true;
  for (const LogFile& file : *files) {
    const std::uint64_t first = file.number << offset_bits;
    if (!goes_on || (before && *before <= first)) continue;
    const auto take = [&](std::string_view run, std::uint64_t offset) {
      const auto lines = filter.has_fields(run) ? split(run, '\n') : std::vector<std::string_view>();
      for (auto line = lines.rbegin(); line != lines.rend() && found.records.size() < query.limit; ++line) {
        if (!filter.matches(*line)) continue;
        if (auto record = parse_json(*line);
            record && record->is_object() && seen.insert(text_member(*record, "id")).second) {
          found.records.push_back(std::move(*record));
          found.places.push_back(first + offset + (line->data() - run.data()));
        }
      }
      goes_on = found.records.size() < query.limit && !filter.starts_too_early(run);
      return goes_on;
    };
    if (!visit_backwards(file.fd, before ? std::min(*before - first, file.size) : file.size, take))
      return fail(Outcome::unavailable, fmt::format("cannot read {}: {}", file.path, error_text(errno)));
  }
  return found;
}

}  // namespace

bool has_words(const Json& call, std::string_view words) { return WordFilter(words).admits(dump_json(call)); }

Result<void> append_record(const Context& context, const Json& record) {
  return require_state(context).and_then([&] { return append_to_log(context, dump_json(record) + '\n'); });
}

Result<std::vector<Json>> read_records(const Context& context, const RecordQuery& query) {
  return find_records(context, query, std::nullopt).map([](PlacedRecords found) {
    return std::move(found.records);
  });
}

Result<RecordPage> read_record_page(const Context& context, const RecordQuery& query,
                                    std::optional<std::uint64_t> before) {
  RecordQuery one_more = query;
  ++one_more.limit;
  return find_records(context, one_more, before).map([&](PlacedRecords found) {
    RecordPage page{std::move(found.records)};
    if (page.records.size() > query.limit && query.limit > 0) {
      page.records.pop_back();
      page.older = found.places[query.limit - 1];
    }
    return page;
  });
}

std::uint64_t log_size(const Context& context) {
  const auto status = status_of(log_path(context));
  return status ? status->st_size : 0;
}

}  // namespace opkit
