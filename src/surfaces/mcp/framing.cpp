#include "surfaces/mcp/framing.hpp"

#include <utility>

#include "core/base/text.hpp"

namespace opkit::mcp {

void LineSplitter::feed(std::string_view bytes) {
  for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
    extend(bytes.substr(0, end));
    end_line();
    bytes.remove_prefix(end + 1);
  }
  extend(bytes);
}

void LineSplitter::extend(std::string_view piece) {
  if (skipping_) return;
  if (line_.size() + piece.size() > limit_) {
    skipping_ = true;
    receiver_.too_long();
    return;
  }
  line_ += piece;
}

void LineSplitter::end_line() {
  const std::string line = std::exchange(line_, {});
  if (!std::exchange(skipping_, false) && !trim(line).empty()) receiver_.line(line);
}

}  // namespace opkit::mcp
