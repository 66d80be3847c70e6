#include "store/log_index.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "base/units.hpp"

namespace opkit {
namespace {

constexpr std::uint64_t stretch_bytes = 128 * kib;
constexpr std::uint64_t longest_unindexed = mib;

static_assert(std::has_unique_object_representations_v<LogStretch>, "it is stored as its bytes");

std::size_t quick_hash(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

std::array<std::size_t, 4> bits_for(std::string_view one, std::string_view other, std::size_t bits) {
  const std::uint64_t hash = (quick_hash(one) * 3) + quick_hash(other);
  return {hash % bits, (hash >> 16U) % bits, (hash >> 32U) % bits, (hash >> 48U) % bits};
}

std::uint64_t indexed_bytes(const std::vector<LogStretch>& stretches) {
  return stretches.empty() ? 0 : stretches.back().range().end;
}

std::string_view bytes_of(const std::vector<LogStretch>& stretches) {
  return {reinterpret_cast<const char*>(stretches.data()), stretches.size() * sizeof(LogStretch)};
}

// The index's first line. It differs if the index is damaged, or the log was replaced or cut.
std::string index_heading(const Fd& log, const std::vector<LogStretch>& stretches) {
  FileStatus status{};
  fstat(log.get(), &status);
  const std::uint64_t end = indexed_bytes(stretches);
  std::string last(std::min<std::uint64_t>(end, 4 * kib), '\0');
  std::ignore = pread(log.get(), last.data(), last.size(), static_cast<off_t>(end - last.size()));
  return fmt::format("opkit-log-index 1 {} {} {}\n", status.st_ino, quick_hash(last),
                     quick_hash(bytes_of(stretches)));
}

std::vector<LogStretch> load_index(const Fd& log, const std::string& path) {
  const std::string text = read_file(path, gib).value_or("");
  const std::size_t body = text.find('\n') + 1;
  std::vector<LogStretch> stretches((text.size() - body) / sizeof(LogStretch));
  if (stretches.empty()) return {};
  std::memcpy(static_cast<void*>(stretches.data()), &text[body], bytes_of(stretches).size());
  if (!text.starts_with(index_heading(log, stretches))) return {};
  return stretches;
}

}  // namespace

LogKeys LogKeys::in(std::string_view line) {
  return {.id = text_after(line, R"("id":")"),
          .op = text_after(line, R"("op":")"),
          .outcome = text_after(line, R"("outcome":")")};
}

void LogStretch::prepend(std::string_view lines, std::uint64_t offset) {
  range_ = {offset, std::max(range_.end, offset + lines.size())};
  const auto note = [&](std::string_view one, std::string_view other) {
    for (const auto bit : bits_for(one, other, seen_.size())) seen_.set(bit);
  };
  for (const auto line : split(lines, '\n')) {
    const auto keys = LogKeys::in(line);
    note(keys.id, "id");
    note(keys.op, keys.outcome);
    note(keys.op, "");
    note("", keys.outcome);
    Time time{};
    time_in(line).copy(time.data(), time.size() - 1);
    earliest_ = std::min(earliest_, time);
    latest_ = std::max(latest_, time);
  }
}

bool LogStretch::may_hold(const LogKeys& keys) const {
  const auto has = [&](std::string_view one, std::string_view other) {
    return std::ranges::all_of(bits_for(one, other, seen_.size()), [&](auto bit) { return seen_[bit]; });
  };
  return latest_.data() >= keys.since && (keys.until.empty() || earliest_.data() < keys.until) &&
         (keys.id.empty() || has(keys.id, "id")) &&
         ((keys.op.empty() && keys.outcome.empty()) || has(keys.op, keys.outcome));
}

std::vector<LogStretch> index_log(const Fd& log, std::uint64_t needed, const std::string& path) {
  std::vector<LogStretch> stretches = load_index(log, path);
  const LogRange rest{indexed_bytes(stretches), needed};
  if (rest.end <= rest.start + longest_unindexed) return stretches;
  std::vector<LogStretch> added(1);
  const bool whole = visit_backwards(log, rest, [&](std::string_view lines, std::uint64_t offset) {
    if (const auto range = added.back().range(); range.end - range.start >= stretch_bytes)
      added.emplace_back();
    added.back().prepend(lines, offset);
    return true;
  });
  if (!whole) return stretches;
  stretches.insert(stretches.end(), added.rbegin(), added.rend());
  std::ignore = replace_file(path, index_heading(log, stretches).append(bytes_of(stretches)));
  return stretches;
}

}  // namespace opkit
