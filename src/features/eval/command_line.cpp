#include "features/eval/command_line.hpp"

#include <utility>

namespace opkit::eval {
namespace {

bool is_in(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

}  // namespace

Result<Strings> command_words(std::string_view line) {
  line = trim(line);
  Strings words;
  bool in_word = false;
  char quote = 0;
  const auto word = [&]() -> std::string& {
    return std::exchange(in_word, true) ? words.back() : words.emplace_back();
  };
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (c == '\\' && at + 1 < line.size() &&
        (quote == 0 || (quote == '"' && is_in(line[at + 1], "\"\\$`\n")))) {
      if (line[++at] != '\n') word() += line[at];
    } else if (quote != 0 && c == quote) {
      quote = 0;
    } else if (quote != 0 || !is_in(c, "'\" \t\r\n|&;<>()`")) {
      word() += c;
    } else if (is_in(c, "'\"")) {
      quote = c;
      word();
    } else if (is_in(c, " \t\r")) {
      in_word = false;
    } else {
      return fail(Outcome::invalid, "there is no shell here",
                  "give one opkit command, and quote a value that has any of | & ; < > ( )");
    }
  }
  if (quote != 0) return fail(Outcome::invalid, "a quote is not closed");
  if (!words.empty() && words.front() == command_tool) words.erase(words.begin());
  return words;
}

}  // namespace opkit::eval
