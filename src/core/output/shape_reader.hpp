#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "core/output/outline.hpp"

namespace opkit {

/// How well a line suits a shape.
enum class Fit : std::uint8_t {
  foreign,
  possible,  ///< It was counted, but much other text looks like it too.
  typical,
};

/// Reads a stream as if it had one shape. `Outliner` decides which of them was right.
class ShapeReader {
 public:
  ShapeReader(Outline::Shape shape, std::string title, std::size_t budget)
      : outline{.shape = shape, .paths = PathTally(budget), .title = std::move(title)} {}
  virtual ~ShapeReader() = default;

  /// Gets the start of each line, without colours and line end.
  virtual Fit read(std::string_view line, std::uint64_t number) = 0;
  /// False where the lines, though each may fit, do not add up to the shape.
  virtual bool finish() { return outline.paths.folders().size() > 1 || outline.paths.top().own.items > 0; }

  Outline outline;
};

using ShapeReaders = std::vector<std::unique_ptr<ShapeReader>>;

/// Diffs and logs of commits.
void add_history_reader(ShapeReaders& readers, std::size_t budget);
void add_search_readers(ShapeReaders& readers, std::size_t budget);
void add_listing_readers(ShapeReaders& readers, std::size_t budget);

}  // namespace opkit
