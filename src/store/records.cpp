#include "store/records.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "store/log_index.hpp"

namespace opkit {
namespace {

std::string log_path(const Site& site) { return site.workspace_state + "/log.jsonl"; }

// A writer that met a full disk leaves a line without its end, which must not swallow the next record.
bool ends_mid_line(const Fd& log) {
  char last = '\n';
  const auto size = lseek(log.get(), 0, SEEK_END);
  return size > 0 && pread(log.get(), &last, 1, size - 1) == 1 && last != '\n';
}

class RecordFilter {
 public:
  explicit RecordFilter(const RecordQuery& query)
      : since_(query.since ? format_time(*query.since) : ""),
        until_(query.until ? format_time(*query.until) : ""),
        query_(query) {
    const auto field = [&](std::string_view key, std::string_view value) {
      if (!value.empty()) fields_.push_back(fmt::format("\"{}\":{},", key, dump_json(value)));
    };
    field("id", query.id);
    field("op", query.op);
    field("outcome", query.outcome ? traits(*query.outcome).name : "");
  }

  [[nodiscard]] bool has_fields(std::string_view text) const {
    return std::ranges::all_of(fields_, [&](const std::string& field) {
      return memmem(text.data(), text.size(), field.data(), field.size()) != nullptr;
    });
  }

  [[nodiscard]] bool matches(std::string_view line) const {
    const auto time = time_in(line);
    return time >= since_ && (until_.empty() || time < until_) && has_fields(line);
  }

  [[nodiscard]] bool is_selective() const { return !fields_.empty() || !until_.empty(); }

  [[nodiscard]] std::vector<LogRange> likely_ranges(const std::vector<LogStretch>& stretches) const {
    const std::string fields = join(fields_, "");
    LogKeys keys = LogKeys::in(fields);
    keys.since = since_;
    keys.until = until_;
    std::vector<LogRange> ranges;
    for (const auto& stretch : stretches) {
      if (stretch.may_hold(keys)) ranges.push_back(stretch.range());
    }
    return ranges;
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
  const RecordQuery& query_;
};

// Visits the lines before `end` that can match. The latest usually have the answer, so they need no index.
void search_backwards(const Site& site, const Fd& log, std::uint64_t end, const RecordFilter& filter,
                      const LinesVisitor& visit) {
  std::uint64_t unread = 0;
  visit_backwards(log, {0, end}, [&](std::string_view lines, std::uint64_t offset) {
    if (!visit(lines, offset)) return false;
    if (filter.is_selective() && end - offset >= mib) unread = offset;
    return unread == 0;
  });
  if (unread == 0) return;
  const auto stretches = index_log(log, unread, site.workspace_state + "/log.index");
  std::vector<LogRange> ranges = filter.likely_ranges(stretches);
  ranges.push_back({stretches.empty() ? 0 : stretches.back().range().end, unread});
  std::ranges::reverse(ranges);
  for (const auto& range : ranges) {
    if (!visit_backwards(log, {range.start, std::min(range.end, unread)}, visit)) return;
  }
}

struct PlacedRecords {
  std::vector<Json> records;
  std::vector<std::uint64_t> offsets;
};

Result<PlacedRecords> find_records(const Site& site, const RecordQuery& query,
                                   std::optional<std::uint64_t> before) {
  if (auto usable = require_state(site); !usable) return fail(usable.error());
  PlacedRecords found;
  const Fd log = Fd::open(log_path(site), O_RDONLY);
  if (!log && errno == ENOENT) return found;
  if (!log)
    return fail(Outcome::unavailable, fmt::format("cannot read {}: {}", log_path(site), error_text(errno)));
  const RecordFilter filter(query);
  const std::uint64_t size = std::max<off_t>(lseek(log.get(), 0, SEEK_END), 0);
  search_backwards(
      site, log, std::min(before.value_or(size), size), filter,
      [&](std::string_view run, std::uint64_t offset) {
        const auto lines = filter.has_fields(run) ? split(run, '\n') : std::vector<std::string_view>();
        for (auto line = lines.rbegin(); line != lines.rend() && found.records.size() < query.limit; ++line) {
          if (!filter.matches(*line)) continue;
          if (auto record = parse_json(*line); record && record->is_object()) {
            found.records.push_back(std::move(*record));
            found.offsets.push_back(offset + (line->data() - run.data()));
          }
        }
        return found.records.size() < query.limit && !filter.starts_too_early(run);
      });
  return found;
}

}  // namespace

Result<void> append_record(const Site& site, const Json& record) {
  if (auto usable = require_state(site); !usable) return usable;
  constexpr int flags = O_RDWR | O_APPEND | O_CREAT;
  Fd log = Fd::open(log_path(site), flags);
  if (!log) {
    if (auto made = make_folders(site.workspace_state); !made) return made;
    log = Fd::open(log_path(site), flags);
  }
  // One write, which the kernel keeps whole among other appends.
  if (log && write_all(log.get(), (ends_mid_line(log) ? "\n" : "") + dump_json(record) + '\n')) return {};
  return fail(Outcome::unavailable, fmt::format("cannot write {}: {}", log_path(site), error_text(errno)));
}

Result<std::vector<Json>> read_records(const Site& site, const RecordQuery& query) {
  return find_records(site, query, std::nullopt).map([](PlacedRecords found) {
    return std::move(found.records);
  });
}

Result<RecordPage> read_record_page(const Site& site, const RecordQuery& query,
                                    std::optional<std::uint64_t> before) {
  RecordQuery one_more = query;
  ++one_more.limit;
  return find_records(site, one_more, before).map([&](PlacedRecords found) {
    RecordPage page{std::move(found.records)};
    if (page.records.size() > query.limit && query.limit > 0) {
      page.records.pop_back();
      page.older = found.offsets[query.limit - 1];
    }
    return page;
  });
}

std::uint64_t log_size(const Site& site) {
  const auto status = status_of(log_path(site));
  return status ? status->st_size : 0;
}

}  // namespace opkit
