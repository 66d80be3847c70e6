#include "core/base/columns.hpp"

#include <algorithm>

#include "core/base/json.hpp"

namespace opkit {

std::string columns(Rows rows, std::string_view indent) {
  // One long cell must not push every other row aside.
  constexpr std::size_t widest = 40;
  std::vector<std::size_t> widths;
  for (auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      std::ranges::replace(row[i], '\n', ' ');
      if (row[i].size() <= widest) widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += row[i];
      line.append(widths[i] - std::min(widths[i], row[i].size()) + 2, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

std::string section(std::string_view heading, Rows rows) {
  if (rows.empty()) return {};
  return fmt::format("\n{}:\n{}", heading, columns(std::move(rows), "  "));
}

std::string in_words(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_array() && std::all_of(value.begin(), value.end(), std::mem_fn(&Json::is_string))) {
    return value.empty() ? "none" : shell_words(value.get<Strings>());
  }
  return dump_json(value);
}

Rows member_rows(const Json& object) {
  Rows rows;
  for (const auto& item : object.items()) rows.push_back({item.key(), in_words(item.value())});
  return rows;
}

}  // namespace opkit
