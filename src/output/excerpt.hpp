#pragma once

#include <string>
#include <string_view>

namespace opkit {

/// The start and the end of a stream, in bounded memory.
class Excerpt {
 public:
  explicit Excerpt(std::size_t each_end) : each_end_(each_end) {}

  void add(std::string_view bytes);
  /// Valid UTF-8 of at most `budget` bytes, with a marker where something was left out.
  [[nodiscard]] std::string shorten(std::size_t budget) const;
  /// The budget that would leave nothing out.
  [[nodiscard]] std::size_t whole_size() const;

 private:
  std::size_t each_end_;
  std::size_t total_ = 0;
  std::string head_;
  std::string tail_;
};

}  // namespace opkit
