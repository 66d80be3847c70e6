#pragma once

#include <fmt/core.h>

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opkit {

/// The bytes of a value that `in_quotes` shows.
inline constexpr std::size_t longest_quote = 120;

using Strings = std::vector<std::string>;

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

/// Empty pieces are left out. The pieces point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const Strings& parts, std::string_view separator);

/// The whole of `text` as a number.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

bool is_utf8(std::string_view text);
/// Invalid sequences become U+FFFD.
std::string to_utf8(std::string_view bytes);
/// At most `bytes` bytes of the start or the end, never part of a character.
std::string_view utf8_head(std::string_view text, std::size_t bytes);
std::string_view utf8_tail(std::string_view text, std::size_t bytes);

/// Safe to show in a terminal: control characters other than line ends and tab are spelled out.
std::string printable(std::string_view text);
/// A value for use inside a message: in quotes, on one line, and cut if long.
std::string in_quotes(std::string_view value);
/// A command line that a POSIX shell reads back as these words.
std::string shell_words(const Strings& words);
/// "1 file", "2 files".
std::string counted(std::uint64_t count, std::string_view noun);

/// The known name that `typed` is most likely a slip for.
std::optional<std::string> nearest_name(std::string_view typed, const Strings& known);

}  // namespace opkit
