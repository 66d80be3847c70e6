#include "core/output/clean.hpp"

#include <algorithm>
#include <utility>

#include "core/base/text.hpp"

namespace opkit {
namespace {

constexpr char escape = '\x1b';

bool is_odd(char c) { return is_control(c) && !contains("\n\r\b\f\a\x1b", {&c, 1}); }

class LineCleaner {
 public:
  CleanLine clean(std::string_view rest) && {
    while (!rest.empty()) {
      const auto plain = static_cast<std::size_t>(std::ranges::find_if(rest, is_control) - rest.begin());
      print(rest.substr(0, plain));
      if (plain == rest.size()) break;
      const char control = rest[plain];
      rest.remove_prefix(plain + 1);
      if (control == '\r') restarted_ = true;
      if (control == '\b')
        line_.text.resize(utf8_head(line_.text, line_.text.size() - (line_.text.empty() ? 0 : 1)).size());
      if (control == '\0') print(" ");
      if (control == escape) rest.remove_prefix(read_escape(rest));
    }
    if (!is_utf8(line_.text)) line_.text = to_utf8(line_.text);
    return std::move(line_);
  }

 private:
  // A line that is wiped and left empty keeps its last state, which may be all that a program said.
  void print(std::string_view text) {
    if (text.empty()) return;
    if (std::exchange(restarted_, false)) line_ = {.redrawn = line_.redrawn || !line_.text.empty()};
    line_.text += text;
    line_.red = line_.red || red_;
  }

  // The length of the sequence that follows an escape character.
  std::size_t read_escape(std::string_view rest) {
    if (rest.starts_with(']')) {
      const auto end = rest.find_first_of("\a\x1b");
      return end == std::string_view::npos ? 1 : end;
    }
    const bool has_parameters = rest.starts_with('[');
    const char first_final = has_parameters ? '@' : '0';
    std::size_t end = has_parameters ? 1 : 0;
    while (end < rest.size() && rest[end] >= ' ' && rest[end] < first_final) ++end;
    if (end == rest.size() || rest[end] < first_final) return end;
    const auto parameters = rest.substr(1, end - 1);
    if (has_parameters && rest[end] == 'm') set_colour(parameters);
    if (has_parameters && rest[end] == 'G' && (parameters.empty() || parameters == "0" || parameters == "1"))
      restarted_ = true;
    return end + 1;
  }

  void set_colour(std::string_view parameters) {
    if (parameters.starts_with("38;") || parameters.starts_with("48;") || parameters.empty()) {
      red_ = parameters == "38;5;1" || parameters == "38;5;9";
      return;
    }
    for (const auto parameter : split(parameters, ';')) {
      const int code = parse_number<int>(parameter).value_or(0);
      if (code == 0 || code / 10 == 3 || code / 10 == 9 || code == 41) red_ = code % 10 == 1;
    }
  }

  CleanLine line_;
  bool restarted_ = false;
  bool red_ = false;
};

}  // namespace

CleanLine clean_line(std::string_view raw) { return LineCleaner().clean(raw); }

std::string_view text_at_end(std::string_view bytes) {
  constexpr std::size_t shortest = 5;
  auto text = utf8_tail(bytes, 2048);
  text = text.substr(text.size() - (std::find_if(text.rbegin(), text.rend(), is_odd) - text.rbegin()));
  while (!is_utf8(text)) text.remove_prefix(1);
  return trim(text).size() >= shortest ? text : std::string_view();
}

bool looks_binary(std::string_view start) {
  start = start.substr(0, 8192);
  const auto odd_bytes = static_cast<std::size_t>(std::ranges::count_if(start, is_odd));
  const auto nuls = static_cast<std::size_t>(std::ranges::count(start, '\0'));
  const bool has_nul = nuls > 0;
  // Lines of text may hold a printed buffer.
  constexpr std::size_t most_stray_nuls = 64;
  if (odd_bytes == nuls && nuls <= most_stray_nuls && start.ends_with('\n') && start.size() - nuls > 8 &&
      is_utf8(start))
    return false;
  return odd_bytes * (has_nul ? 100 : 10) > start.size() && (has_nul || odd_bytes > 8);
}

}  // namespace opkit
