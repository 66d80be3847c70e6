#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/output/masker.hpp"
#include "opkit/call.hpp"

// Compares what happened with what was expected. It runs nothing. An expectation is an object with the
// manifest's keys, as `read_expectation` leaves it: outcome, exit_code, stdout, stderr, changes and content.
namespace opkit::contract {

/// The limit for each stream and each file. An expectation about a longer one fails.
inline constexpr std::size_t max_judged_bytes = 16 * mib;

struct Mismatch {
  std::string message;  ///< One line, which starts with the key that was not met.
  std::string detail;   ///< A diff, or what was seen. Bounded, but not yet printable.
};

using Mismatches = std::vector<Mismatch>;

/// Gives what jq prints for a filter and its input, one value a line, or jq's complaint.
using Jq = std::function<Result<std::string>(const std::string& filter, std::string_view input)>;

struct Observation {
  CallResult result;
  std::string out;  ///< Whole, or else longer than `max_judged_bytes`.
  std::string err;
  std::vector<FileChange> changes;
  std::function<Result<std::string>(const std::string& path)> read_file;
  Jq jq;
};

/// With neither `outcome` nor `exit_code`, the call must be `ok` or `empty`.
Mismatches check(const Json& expect, const Observation& seen);

/// Checks `text`, called `subject`, against an object of checks. One with `jq` needs `jq`.
Mismatches check_text(std::string_view subject, const Json& expect, std::string_view text, const Jq& jq = {});

/// `changes` must be exactly those in an object of added, modified and deleted.
Mismatches check_changes(std::string_view subject, const Json& expect,
                         const std::vector<FileChange>& changes);

/// Where `check_changes` fails, on one bounded line: "added 'a', not deleted 'b'".
std::string differing_paths(const Json& expect, const std::vector<FileChange>& changes, const Masker& masker);

/// Whether the expectation has a `jq` check.
bool needs_jq(const Json& expect);

/// Why a pattern in the expectation cannot be compiled; empty where all can.
std::string pattern_flaw(const Json& expect);

}  // namespace opkit::contract
