#include "surfaces/mcp/progress.hpp"

#include "core/base/text.hpp"
#include "core/output/lines.hpp"

namespace opkit::mcp {
namespace {

constexpr std::chrono::milliseconds shortest_progress_gap{100};
constexpr std::chrono::seconds longest_progress_gap{5};
constexpr std::size_t longest_progress_line = kib;
constexpr std::size_t longest_progress_message = 200;

}  // namespace

void Progress::add(Stream stream, std::string_view bytes) {
  constexpr std::string_view line_ends = "\r\n";
  std::string& rest = unfinished_.at(static_cast<std::size_t>(stream));
  rest += bytes;
  if (const auto end = rest.find_last_of(line_ends); end != std::string::npos) {
    std::string_view line = trim(std::string_view(rest).substr(0, end));
    line.remove_prefix(line.find_last_of(line_ends) + 1);
    if (!line.empty() && line.size() < longest_progress_line) {
      line_ = line;
      line_is_new_ = true;
    }
    rest.erase(0, end + 1);
  }
  if (rest.size() > 2 * longest_progress_line) rest.resize(2 * longest_progress_line);
}

std::optional<Json> Progress::due() {
  const auto now = Clock::now();
  if (sent_ && now - *sent_ < (line_is_new_ ? shortest_progress_gap : longest_progress_gap))
    return std::nullopt;
  sent_ = now;
  line_is_new_ = false;
  const std::chrono::duration<double> seconds = std::chrono::floor<Duration>(now - start_);
  Json params{{"progressToken", token_}, {"progress", seconds.count()}};
  for (const auto& line : read_lines({{.bytes = line_}}, masker_).lines)
    params["message"] = printable(utf8_head(line.text, longest_progress_message));
  return make_notification("notifications/progress", std::move(params));
}

}  // namespace opkit::mcp
