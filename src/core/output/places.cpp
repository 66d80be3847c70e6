#include "core/output/places.hpp"

#include <array>

#include "core/base/text.hpp"

namespace opkit {
namespace {

enum PathByte : std::uint8_t {
  path_letter = 1,
  path_slash = 2,
  path_space = 4,
  path_odd = 8,
  path_control = 16
};

// A table, since this runs for each line of a flood.
constexpr auto path_bytes = [] {
  std::array<std::uint8_t, 256> kinds{};
  for (std::size_t byte = 0; byte < kinds.size(); ++byte) {
    const bool letter = byte >= 0x80 || ((byte | 0x20U) >= 'a' && (byte | 0x20U) <= 'z');
    kinds.at(byte) = byte < ' ' ? path_control : (letter ? path_letter : 0);
  }
  kinds['/'] = path_slash;
  kinds[' '] = path_space;
  for (const char c : std::string_view(":;=<>{}|*\"`")) kinds.at(static_cast<unsigned char>(c)) = path_odd;
  return kinds;
}();

bool ends_in_extension(std::string_view name) {
  constexpr std::size_t longest = 12;
  std::size_t start = name.size();
  while (start > 0 && (is_letter(name[start - 1]) || is_digit(name[start - 1]))) --start;
  return start > 0 && start < name.size() && name.size() - start <= longest && name[start - 1] == '.' &&
         is_letter(name[start]);
}

}  // namespace

Fit fit_as_path(std::string_view text) {
  if (text.empty() || text.front() == ' ' || text.back() == ' ') return Fit::foreign;
  unsigned kinds = 0;
  for (const char c : text) kinds |= path_bytes[static_cast<unsigned char>(c)];
  if ((kinds & path_control) != 0) return Fit::foreign;
  const bool anchored = text.starts_with("./") || text.starts_with("../") ||
                        (text[0] == '/' && !text.starts_with("//") && !text.starts_with("/*"));
  // git quotes a name that is not ASCII.
  const bool quoted = text[0] == '"' && text.back() == '"' && contains(text, "\\");
  if ((kinds & path_odd) != 0) return anchored || quoted ? Fit::possible : Fit::foreign;
  const bool typed = ends_in_extension(text);
  if ((kinds & path_space) != 0) {
    const bool in_folder = text.find('/') < text.find(' ');
    if (typed && (anchored || (in_folder && is_letter(text[0])))) return Fit::typical;
    return typed || in_folder ? Fit::possible : Fit::foreign;
  }
  return typed || anchored || kinds == (path_slash | path_letter) ? Fit::typical : Fit::possible;
}

std::string_view find_place(std::string_view line) {
  constexpr std::string_view python = "\", line ";
  line = line.substr(0, 400);
  for (auto end = line.find_first_of(":(\""); end != std::string_view::npos;
       end = line.find_first_of(":(\"", end + 1)) {
    const bool quoted = line.substr(end).starts_with(python);
    auto after = end + (quoted ? python.size() : 1);
    if (leading_digits(line.substr(after)) == 0 || (line[end] == '"' && !quoted)) continue;
    const auto start = line.substr(0, end).find_last_of(" \t([\"'") + 1;
    const auto path = line.substr(start, end - start);
    if (!ends_in_extension(path) || contains(path, "://")) continue;
    after += leading_digits(line.substr(after));
    const bool has_column = line.substr(after).starts_with(line[end] == '(' ? ',' : ':') &&
                            leading_digits(line.substr(after + 1)) > 0;
    if (has_column) after += 1 + leading_digits(line.substr(after + 1));
    if (line[end] == '(' && !line.substr(after++).starts_with("):")) continue;
    const auto from = quoted && start > 0 ? start - 1 : start;
    return line.substr(from, after - from);
  }
  return {};
}

std::string_view without_place(std::string_view line) {
  const auto place = find_place(line);
  if (place.empty() || place.data() != line.data() || !line.substr(place.size()).starts_with(':'))
    return line;
  return trim(line.substr(place.size() + 1));
}

}  // namespace opkit
