#include "output/excerpt.hpp"

#include "base/text.hpp"

namespace opkit {

void Excerpt::add(std::string_view bytes) {
  total_ += bytes.size();
  const auto for_head = std::min(bytes.size(), each_end_ - head_.size());
  head_ += bytes.substr(0, for_head);
  bytes.remove_prefix(for_head);
  tail_ += bytes.substr(bytes.size() - std::min(bytes.size(), each_end_));
  if (tail_.size() > 2 * each_end_) tail_.erase(0, tail_.size() - each_end_);
}

std::size_t Excerpt::whole_size() const { return std::max(total_, to_utf8(head_ + tail_).size()); }

std::string Excerpt::shorten(std::size_t budget) const {
  const std::string text = to_utf8(head_ + tail_);
  if (whole_size() <= budget) return text;
  const std::string marker = fmt::format("\n[... shortened from {} bytes ...]\n", total_);
  const auto half = (budget - std::min(budget, marker.size())) / 2;
  return std::string(utf8_head(text, half)) + marker + std::string(utf8_tail(text, half));
}

}  // namespace opkit
