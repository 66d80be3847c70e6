#include <algorithm>
#include <vector>

#include "features/install/config_text.hpp"

namespace opkit::install {
namespace {

struct Assignment {
  std::string name;
  std::string value;
  std::size_t start = 0;
  std::size_t end = 0;  ///< After its line end.
};

// A quoted value may span lines. Any line without an assignment is passed over, as readers of such files do.
std::vector<Assignment> assignments_of(std::string_view text) {
  std::vector<Assignment> assignments;
  const auto end_of_line = [&](std::size_t at) { return std::min(text.find('\n', at), text.size() - 1) + 1; };
  for (std::size_t start = mark_size(text), end = 0; start < text.size(); start = end) {
    end = end_of_line(start);
    const std::string_view line = text.substr(start, end - start);
    const auto equals = line.find('=');
    std::string_view name = trim(line.substr(0, equals));
    if (equals == std::string_view::npos || name.starts_with('#')) continue;
    if (constexpr std::string_view word = "export "; name.starts_with(word))
      name = trim(name.substr(word.size()));
    std::string_view value = trim(line.substr(equals + 1));
    if (!value.empty() && contains("'\"`", value.substr(0, 1))) {
      const auto open = text.find(value.front(), start + equals);
      if (const auto close = text.find(value.front(), open + 1); close != std::string_view::npos) {
        value = text.substr(open + 1, close - open - 1);
        end = end_of_line(close);
      }
    }
    assignments.push_back({std::string(name), std::string(value), start, end});
  }
  return assignments;
}

Result<Json> parse_dotenv(std::string_view text) {
  Json values = Json::object();
  for (const auto& assignment : assignments_of(text)) values[assignment.name] = assignment.value;
  return values;
}

std::string erase_in_dotenv(std::string text, KeyPath path) {
  const auto assignments = assignments_of(text);
  for (auto index = assignments.size(); index-- > 0;) {
    const Assignment& assignment = assignments[index];
    if (assignment.name == path.front()) text.erase(assignment.start, assignment.end - assignment.start);
  }
  return text;
}

std::string set_in_dotenv(std::string text, KeyPath path, const Json& value) {
  const std::string line_end(line_end_of(text));
  text = erase_in_dotenv(std::move(text), path);
  if (text.size() > mark_size(text) && !text.ends_with('\n')) text += line_end;
  return text + fmt::format("{}='{}'{}", path.front(), value.get<std::string>(), line_end);
}

}  // namespace

const Syntax& dotenv_syntax() {
  static constexpr Syntax syntax{parse_dotenv, set_in_dotenv, erase_in_dotenv};
  return syntax;
}

}  // namespace opkit::install
