#include "core/store/log_lines.hpp"

#include <unistd.h>

#include <algorithm>
#include <string>

#include "core/base/units.hpp"

namespace opkit {

bool visit_backwards(const Fd& log, std::uint64_t end, const LinesVisitor& visit) {
  std::string buffer(64 * kib, '\0');
  while (end > 0) {
    const std::size_t size = std::min<std::uint64_t>(end, buffer.size());
    if (pread(log.get(), buffer.data(), size, static_cast<off_t>(end - size)) != static_cast<ssize_t>(size))
      return false;
    std::string_view lines(buffer.data(), size);
    if (size < end) {
      const auto first_end = lines.substr(0, lines.size() - 1).find('\n');
      if (first_end == std::string_view::npos) {
        buffer.resize(buffer.size() * 2);
        continue;
      }
      lines.remove_prefix(first_end + 1);
    }
    end -= lines.size();
    if (!visit(lines, end)) break;
  }
  return true;
}

std::string_view text_after(std::string_view lines, std::string_view opening) {
  const auto at = lines.find(opening);
  if (at == std::string_view::npos) return {};
  lines.remove_prefix(at + opening.size());
  return lines.substr(0, lines.find('"'));
}

}  // namespace opkit
