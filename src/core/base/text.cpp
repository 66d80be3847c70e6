#include "core/base/text.hpp"

#include <utf8.h>

#include <algorithm>
#include <cctype>
#include <numeric>

#include "core/base/scanning.hpp"

namespace opkit {
namespace {

// Edits between two names, with a swap of neighbours counted as one.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> before(to.size() + 1);
  std::vector<std::size_t> last(to.size() + 1);
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
    before.swap(last);
    last.swap(row);
  }
  return last.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const auto first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    if (const auto piece = take_until(text, separator); !piece.empty()) pieces.push_back(piece);
  }
  return pieces;
}

std::string join(const Strings& parts, std::string_view separator) {
  std::string joined;
  for (const auto& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

bool is_utf8(std::string_view text) { return utf8::is_valid(text.begin(), text.end()); }

std::string to_utf8(std::string_view bytes) {
  if (is_utf8(bytes)) return std::string(bytes);
  // The library throws on a sequence that the end of the input cuts short, so give it a clean end.
  std::string valid = utf8::replace_invalid(std::string(bytes) + ' ');
  valid.pop_back();
  return valid;
}

std::string_view utf8_head(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return text;
  while (bytes > 0 && continues_character(text[bytes])) --bytes;
  return text.substr(0, bytes);
}

std::string_view utf8_tail(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return text;
  auto start = text.size() - bytes;
  while (start < text.size() && continues_character(text[start])) ++start;
  return text.substr(start);
}

std::string printable(std::string_view text) {
  const std::string valid = to_utf8(text);
  std::string shown;
  for (auto at = valid.begin(); at != valid.end();) {
    const auto start = at;
    const std::uint32_t code = utf8::unchecked::next(at);
    const bool ends_line = code == '\r' && at != valid.end() && *at == '\n';
    const bool control =
        (code < 0x20 && code != '\n' && code != '\t' && !ends_line) || (code >= 0x7F && code < 0xA0);
    const bool reorders_text = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    if (control || reorders_text) {
      shown += fmt::format("\\u{:04x}", code);
    } else {
      shown.append(start, at);
    }
  }
  return shown;
}

std::string in_quotes(std::string_view value) {
  std::string shown = "'";
  for (const char c : printable(utf8_head(value, longest_quote))) {
    shown += c == '\n' || c == '\r' ? std::string(c == '\n' ? "\\n" : "\\r") : std::string(1, c);
  }
  return shown + (value.size() > longest_quote ? "...'" : "'");
}

std::string shell_words(const Strings& words) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=/.,:@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  Strings quoted;
  for (const auto& word : words) {
    if (!word.empty() && std::ranges::all_of(word, plain)) {
      quoted.push_back(word);
      continue;
    }
    std::string text = "'";
    for (const char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
    quoted.push_back(text + "'");
  }
  return join(quoted, " ");
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<std::string> nearest_name(std::string_view typed, const Strings& known) {
  constexpr std::size_t longest_name = 100;
  if (typed.empty() || typed.size() > longest_name) return std::nullopt;
  const std::string wanted = lower_case(typed);
  std::optional<std::string> nearest;
  std::size_t least = std::max<std::size_t>(2, wanted.size() / 3) + 1;
  for (const auto& name : known) {
    auto distance = edit_distance(wanted, lower_case(name));
    if (name.starts_with(wanted)) {
      distance = std::min<std::size_t>(distance, 2);
    } else if (distance >= std::max(wanted.size(), name.size())) {
      continue;
    }
    if (distance < least) {
      least = distance;
      nearest = name;
    }
  }
  return nearest;
}

}  // namespace opkit
