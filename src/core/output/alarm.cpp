#include "core/output/alarm.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "core/base/scanning.hpp"

namespace opkit {
namespace {

using ByteLanes = char __attribute__((vector_size(16)));

// False for a part of a name, as in error_handler.cpp or -Werror=format, and for "0 errors".
bool stands_alone(std::string_view bytes, std::size_t at) {
  constexpr std::size_t longest_word = 16;
  std::size_t end = at + 4;
  while (end < bytes.size() && end < at + longest_word && is_letter(bytes[end])) ++end;
  const char after = end < bytes.size() ? bytes[end] : ' ';
  if (after == ':' || after == '[' || after == ']' || after == '!') return true;
  if (after > ' ' && after != ',') return false;
  std::size_t start = at;
  while (start > 0 && start + longest_word > at && is_letter(bytes[start - 1])) --start;
  const auto before = bytes.substr(0, start);
  return !before.ends_with('_') && !before.ends_with('-') && !before.ends_with('/') &&
         !before.ends_with(" 0 ");
}

// The vector lanes that start "rror", "fail", "fata", "pani", "exce", "t ok" or "warn", in any case.
ByteLanes alarm_lanes(const char* bytes) {
  const auto folded = [&](std::size_t at) {
    ByteLanes lanes;
    std::memcpy(&lanes, bytes + at, sizeof lanes);
    return lanes | ' ';
  };
  const ByteLanes one = folded(0);
  const ByteLanes two = folded(1);
  const ByteLanes three = folded(2);
  const ByteLanes four = folded(3);
  return ((three == 'o') & (((one == 'r') & (two == 'r')) | ((one == 't') & (four == 'k')))) |
         ((two == 'a') & (((one == 'f') & ((four == 'l') | (three == 't'))) | ((one == 'p') & (four == 'i')) |
                          ((one == 'w') & (four == 'n')))) |
         ((two == 'x') & (three == 'c') & (four == 'e'));
}

}  // namespace

std::size_t find_alarm(std::string_view bytes) {
  for (std::size_t at = 0; at + sizeof(ByteLanes) + 3 <= bytes.size(); at += sizeof(ByteLanes)) {
    const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(alarm_lanes(bytes.data() + at));
    if ((halves[0] | halves[1]) == 0) continue;
    for (std::size_t half = 0; half < halves.size(); ++half) {
      for (auto hits = halves.at(half) & 0x0101010101010101U; hits != 0; hits &= hits - 1) {
        const std::size_t found = at + (8 * half) + (std::countr_zero(hits) / 8);
        if (stands_alone(bytes, found)) return found;
      }
    }
  }
  return std::string_view::npos;
}

}  // namespace opkit
