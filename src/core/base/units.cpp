#include "core/base/units.hpp"

#include <array>
#include <cmath>
#include <ctime>

#include "core/base/text.hpp"

namespace opkit {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t size;
};

constexpr std::array<Unit, 5> time_units{
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}}};
constexpr std::array<Unit, 4> size_units{{{"TiB", 1024 * gib}, {"GiB", gib}, {"MiB", mib}, {"KiB", kib}}};

struct Quantity {
  std::optional<double> number;
  std::string unit;
};

Quantity split_quantity(std::string_view text) {
  const auto end = std::min(text.find_first_not_of("0123456789."), text.size());
  return {parse_number<double>(text.substr(0, end)), lower_case(trim(text.substr(end)))};
}

}  // namespace

Result<std::chrono::milliseconds> parse_duration(std::string_view text) {
  const auto [number, name] = split_quantity(text);
  for (const auto& unit : time_units) {
    if (!number || unit.name != (name.empty() ? "s" : name)) continue;
    const double milliseconds = *number * static_cast<double>(unit.size);
    if (milliseconds >= 1 && milliseconds <= 365.0 * static_cast<double>(time_units[0].size)) {
      return std::chrono::milliseconds(std::llround(milliseconds));
    }
  }
  return fail(Outcome::invalid, in_quotes(text) + " is not a duration from 1ms to 365d",
              "write it as 500ms, 30s, 5m, 2h or a number of seconds");
}

std::string format_duration(std::chrono::milliseconds duration) {
  const auto count = static_cast<std::uint64_t>(duration.count());
  for (const auto& unit : time_units) {
    if (count >= unit.size && count % unit.size == 0)
      return fmt::format("{}{}", count / unit.size, unit.name);
  }
  return "0ms";
}

Result<std::uint64_t> parse_size(std::string_view text) {
  const auto [number, name] = split_quantity(text);
  std::uint64_t factor = name.empty() || name == "b" ? 1 : 0;
  for (const auto& unit : size_units) {
    const std::string letter = lower_case(unit.name.substr(0, 1));
    if (name == letter || name == letter + "b" || name == letter + "ib") factor = unit.size;
  }
  const double bytes = number.value_or(0) * static_cast<double>(factor);
  if (bytes >= 1 && bytes <= 1e18) return static_cast<std::uint64_t>(bytes);
  return fail(Outcome::invalid, in_quotes(text) + " is not a size", "write it as 4096, 512MiB or 2GiB");
}

std::string format_size(std::uint64_t bytes) {
  for (const auto& unit : size_units) {
    if (bytes < unit.size) continue;
    if (bytes % unit.size == 0) return fmt::format("{} {}", bytes / unit.size, unit.name);
    return fmt::format("{:.1f} {}", static_cast<double>(bytes) / static_cast<double>(unit.size), unit.name);
  }
  return counted(bytes, "byte");
}

std::string format_time(WallTime time) {
  using namespace std::chrono;
  const auto day = floor<days>(time);
  const year_month_day date(day);
  const hh_mm_ss clock(floor<milliseconds>(time - day));
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

Result<WallTime> parse_time(std::string_view text) {
  if (const auto ago = parse_duration(text)) return std::chrono::system_clock::now() - *ago;
  std::string whole_seconds(text);
  std::chrono::milliseconds fraction{};
  if (const auto dot = text.find('.'); dot != std::string_view::npos) {
    const auto digits = text.substr(dot, text.find_first_not_of("0123456789", dot + 1) - dot);
    fraction = std::chrono::milliseconds(std::llround(parse_number<double>(digits).value_or(0) * 1000));
    whole_seconds.erase(dot, digits.size());
  }
  for (const char* format : {"%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%dT%H:%M%z", "%Y-%m-%d"}) {
    std::tm fields{};
    const char* end = strptime(whole_seconds.c_str(), format, &fields);
    // The clock counts nanoseconds, and overflows in 2262.
    if (end == nullptr || *end != '\0' || fields.tm_year < 70 || fields.tm_year > 300) continue;
    const std::chrono::seconds offset(fields.tm_gmtoff);
    const int month = fields.tm_mon;
    const auto time = std::chrono::system_clock::from_time_t(timegm(&fields)) - offset + fraction;
    if (fields.tm_mon == month) return time;  // It turns 30 February into March.
  }
  return fail(Outcome::invalid, in_quotes(text) + " is not a time with its zone",
              "write it as 2h (ago), 2027-01-02 (in UTC), 2027-01-02T09:30Z or 2027-01-02T10:30+01:00");
}

}  // namespace opkit
