#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/output/shape_reader.hpp"

namespace opkit {

/// Finds a stream's shape and counts what it holds, as it comes and in bounded memory. It reads the stream as
/// each known shape at once, and drops those that do not fit, so that other output soon costs nothing.
class Outliner {
 public:
  explicit Outliner(std::size_t budget) : budget_(budget) {}

  void add(std::string_view bytes);
  /// Null for a stream of no known shape, and for a very short one.
  /// Nothing can be added afterwards.
  std::shared_ptr<const Outline> finish();

 private:
  struct Candidate {
    std::unique_ptr<ShapeReader> reader;
    std::uint64_t typical = 0;
    std::uint64_t possible = 0;
  };

  void split_lines(std::string_view bytes);
  void read_line(std::string_view line, bool may_have_colours);

  std::size_t budget_;
  bool started_ = false;
  bool is_partial_ = false;
  std::vector<Candidate> candidates_;
  std::string held_;  ///< All of the stream until it has started; then the start of an unfinished line.
  std::string plain_;
  std::uint64_t lines_ = 0;
};

}  // namespace opkit
