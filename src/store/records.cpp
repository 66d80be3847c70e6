#include "store/records.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace opkit {
namespace {

std::string log_path(const Site& site) { return site.workspace_state + "/log.jsonl"; }

// A writer that met a full disk leaves a line without its end, which must not swallow the next record.
bool ends_mid_line(const Fd& log) {
  char last = '\n';
  const auto size = lseek(log.get(), 0, SEEK_END);
  return size > 0 && pread(log.get(), &last, 1, size - 1) == 1 && last != '\n';
}

// Calls `visit` with each line, from the last to the first, until it returns false.
template <class Visit>
void visit_lines_backwards(const Fd& file, Visit visit) {
  std::string window;
  for (auto end = lseek(file.get(), 0, SEEK_END); end > 0;) {
    const auto size = std::min<off_t>(end, 64 * kib);
    end -= size;
    window.insert(0, size, '\0');
    if (pread(file.get(), window.data(), size, end) != size) return;
    std::string_view rest = window;
    for (auto newline = rest.rfind('\n'); newline != std::string_view::npos; newline = rest.rfind('\n')) {
      if (!visit(rest.substr(newline + 1))) return;
      rest = rest.substr(0, newline);
    }
    window.resize(rest.size());
  }
  visit(std::string_view(window));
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
  if (auto usable = require_state(site); !usable) return fail(usable.error());
  std::vector<Json> records;
  const Fd log = Fd::open(log_path(site), O_RDONLY);
  if (!log && errno == ENOENT) return records;
  if (!log)
    return fail(Outcome::unavailable, fmt::format("cannot read {}: {}", log_path(site), error_text(errno)));
  visit_lines_backwards(log, [&](std::string_view line) {
    if (records.size() == query.limit) return false;
    if (auto record = parse_json(line); record && record->is_object()) records.push_back(std::move(*record));
    return true;
  });
  return records;
}

}  // namespace opkit
