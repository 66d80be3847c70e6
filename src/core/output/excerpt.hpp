#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "core/output/causes.hpp"

namespace opkit {

/// Bytes that followed one another in a stream.
struct Passage {
  std::uint64_t offset = 0;
  std::uint64_t first_line = 1;
  std::string bytes;
};

std::uint64_t count_newlines(std::string_view bytes);

/// What is worth keeping of a stream of any length, in a few megabytes: its start, its end, and the
/// surroundings of the first distinct errors and warnings in between.
class Excerpt {
 public:
  /// A stream of up to `budget` bytes is always kept whole.
  explicit Excerpt(std::size_t budget);

  void add(std::string_view bytes);
  /// At least one, in order. Passages that touch are joined. Nothing can be added afterwards.
  std::vector<Passage> finish();

 private:
  void retire(std::size_t count);
  std::size_t keep(std::size_t from, std::size_t to);
  void skim(std::size_t count);

  std::size_t end_bytes_;
  std::size_t end_lines_;
  std::size_t reads_left_;
  std::vector<Passage> kept_;
  Passage recent_;
  std::map<Cause, std::size_t> skimmed_bytes_;
  std::unordered_set<std::uint64_t> shapes_seen_;
};

}  // namespace opkit
