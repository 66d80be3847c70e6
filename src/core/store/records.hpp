#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/units.hpp"
#include "core/store/context.hpp"
#include "opkit/json.hpp"
#include "opkit/outcome.hpp"

namespace opkit {

/// Adds one line to the workspace's log. Safe beside other writers.
Result<void> append_record(const Context& context, const Json& record);

/// What is unset matches everything. Times are those at which calls started.
struct RecordQuery {
  std::size_t limit = 20;
  std::string id;
  std::string op;
  std::optional<Outcome> outcome;
  std::optional<WallTime> since;
  std::optional<WallTime> until;
  std::string words;  ///< Each is part of the op's name or of its argv, in any case.
};

/// As `RecordQuery::words` matches a record.
bool has_words(const Json& call, std::string_view words);

/// The latest matching records, newest first. Each has `v`, `id`, `time`, `op`, `surface`, `outcome` and
/// `duration_ms`, and where known `argv`, `exit_code`, `sandbox`, `head` and `message`.
Result<std::vector<Json>> read_records(const Context& context, const RecordQuery& query);

struct RecordPage {
  std::vector<Json> records;
  std::optional<std::uint64_t> older;  ///< The `before` of the next page, if that has any records.
};

/// The same, from a place in the log back. Later records do not move a page.
Result<RecordPage> read_record_page(const Context& context, const RecordQuery& query,
                                    std::optional<std::uint64_t> before);

/// Changes with each record.
std::uint64_t log_size(const Context& context);

}  // namespace opkit
