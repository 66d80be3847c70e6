#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "opkit/outcome.hpp"

namespace opkit {

inline constexpr std::uint64_t kib = 1024;
inline constexpr std::uint64_t mib = 1024 * kib;
inline constexpr std::uint64_t gib = 1024 * mib;

using Clock = std::chrono::steady_clock;
using WallTime = std::chrono::system_clock::time_point;

/// "500ms", "30s", "5m", "2h", "7d" or a number of seconds; from 1 ms to 365 days. Errors are `invalid`.
Result<std::chrono::milliseconds> parse_duration(std::string_view text);
std::string format_duration(std::chrono::milliseconds duration);

/// A number of bytes, or one with K, M, G or T (also KB, KiB and so on; all powers of 1024).
Result<std::uint64_t> parse_size(std::string_view text);
std::string format_size(std::uint64_t bytes);

/// UTC with milliseconds, as in 2027-01-02T09:30:00.000Z. Such strings sort by time.
std::string format_time(WallTime time);
/// A duration, meaning that long ago; a date, meaning its start in UTC; or a time as `format_time` writes
/// it, with or without seconds, ending in Z or an offset such as +01:00. Errors are `invalid`.
Result<WallTime> parse_time(std::string_view text);

}  // namespace opkit
