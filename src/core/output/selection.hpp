#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/output/lines.hpp"

namespace opkit {

/// The lines chosen so far, and the exact size of the text that they would make with their markers.
class Selection {
 public:
  /// The text starts with `preface`, unless that leaves no room for a marker.
  Selection(const std::vector<Line>& lines, std::size_t budget, std::string preface = {});

  /// False where the line does not fit.
  bool take(std::uint32_t index);
  /// Takes lines in this order until the text has `most` bytes or the budget is spent.
  void fill(const std::vector<std::uint32_t>& order, std::size_t most = std::string::npos);

  /// Goes on past lines that do not fit, to those that still do, such as one that closes a gap.
  void fill_to_the_brim(const std::vector<std::uint32_t>& order);

  [[nodiscard]] bool has(std::uint32_t index) const { return chosen_.contains(index); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::string text() const;

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  [[nodiscard]] std::string shown(std::uint32_t index) const;
  [[nodiscard]] std::string gap(std::uint32_t before, std::uint32_t after) const;

  const std::vector<Line>& lines_;
  std::size_t budget_;
  std::string preface_;
  std::size_t width_;
  std::set<std::uint32_t> chosen_;
  std::size_t size_ = 0;
};

}  // namespace opkit
