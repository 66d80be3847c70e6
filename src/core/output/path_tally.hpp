#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace opkit {

struct PathCounts {
  std::uint64_t items = 0;  ///< Hits, listed paths, or diffs of one file.
  std::uint64_t added = 0;
  std::uint64_t removed = 0;

  PathCounts& operator+=(const PathCounts& other) {
    items += other.items;
    added += other.added;
    removed += other.removed;
    return *this;
  }
};

/// Lines of a stream, both ends included.
struct LineSpan {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

/// Counts by path, in bounded memory. Every count is exact: what has no room for its own name is counted in
/// the nearest folder above it that has.
class PathTally {
 public:
  struct File {
    PathCounts counts;
    LineSpan lines;  ///< Of its first appearance.
    std::string note;
  };
  struct Folder {
    std::string path;  ///< With a final slash; empty for the top.
    std::map<std::string, std::size_t, std::less<>> folders;
    std::map<std::string, File, std::less<>> files;
    PathCounts own;  ///< All that is not in `folders`.
    bool names_lost = false;
    // These cover the folders below too, and are set by `finish`.
    PathCounts total;
    std::uint64_t file_count = 0;
    bool all_named = true;
  };

  /// Keeps the names of as many files as `budget` bytes could show.
  explicit PathTally(std::size_t budget);

  void add(std::string_view path, const PathCounts& counts, LineSpan lines, std::string_view note = {});
  void finish();

  [[nodiscard]] const Folder& top() const { return folders_.front(); }
  /// `Folder::folders` holds indexes into these.
  [[nodiscard]] const std::vector<Folder>& folders() const { return folders_; }

 private:
  static constexpr std::size_t most_depth = 24;

  void enter(std::string_view folder);
  void lose_names(Folder& folder);

  std::vector<Folder> folders_;
  /// Each depth has its own allowance, so that a deep tree leaves room for the shallow folders after it.
  std::array<std::size_t, most_depth> folders_at_depth_{};
  std::size_t names_left_;
  std::string entered_;
  std::size_t current_ = 0;
};

}  // namespace opkit
