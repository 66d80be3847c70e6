#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/units.hpp"

// Reads JSON Lines, and parses each line in place. `parse_json` builds a tree, which is too slow for
// gigabytes.
namespace opkit::trace {

inline constexpr std::size_t longest_whole_line = 4 * mib;

/// What is missing from the end of a JSON string.
struct Cut {
  std::size_t start;  ///< The string's first byte in the line.
  std::uint64_t bytes;
};

/// Valid until the next line is read.
struct Line {
  std::uint64_t number = 0;
  std::span<char> bytes;  ///< May be changed in place, as may the byte after it.
  std::span<const Cut> cuts;
  bool too_long = false;
};

/// Splits JSON Lines. Of a line over `longest_whole_line`, it keeps only the start of each long string.
class LineReader {
 public:
  explicit LineReader(int fd) : fd_(fd) {}

  /// The next line that is not blank. False at the end, or where reading failed.
  bool next(Line& line);
  /// The errno of a failed read, else 0.
  [[nodiscard]] int failure() const { return failure_; }

 private:
  bool next_raw(Line& line);
  Line squeeze_long_line();
  bool fill();
  [[nodiscard]] std::string_view unread() const { return {buffer_.data() + start_, end_ - start_}; }

  int fd_;
  int failure_ = 0;
  bool exhausted_ = false;
  std::uint64_t number_ = 0;
  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  std::string squeezed_;
  std::vector<Cut> cuts_;
};

enum class NodeKind : std::uint8_t { null, yes, no, number, string, array, object };

/// Nodes lie in the order of the text. An object's children are keys and values in turn.
struct Node {
  std::string_view text;
  std::uint64_t cut_bytes = 0;
  std::uint32_t span = 1;  ///< It and all nodes inside it.
  NodeKind kind = NodeKind::null;
};

inline constexpr Node missing_node;

/// A place in a record. Whatever is missing or of another type reads as null, "" or nothing.
class Value {
 public:
  class Iterator {
   public:
    explicit Iterator(const Node* node) : node_(node) {}
    Value operator*() const { return Value(node_); }
    void operator++() { node_ += node_->span; }
    bool operator==(const Iterator&) const = default;

   private:
    const Node* node_;
  };

  explicit Value(const Node* node = &missing_node) : node_(node) {}

  Value operator[](std::string_view key) const;
  /// The items of an array.
  [[nodiscard]] Iterator begin() const { return is(NodeKind::array) ? Iterator(node_ + 1) : end(); }
  [[nodiscard]] Iterator end() const { return Iterator(node_ + node_->span); }

  explicit operator bool() const { return !is(NodeKind::null); }
  [[nodiscard]] bool is(NodeKind kind) const { return node_->kind == kind; }
  [[nodiscard]] bool is_true() const { return is(NodeKind::yes); }
  [[nodiscard]] std::string_view text() const { return is(NodeKind::string) ? node_->text : ""; }
  [[nodiscard]] std::uint64_t cut_bytes() const { return node_->cut_bytes; }
  [[nodiscard]] std::uint64_t count() const;
  [[nodiscard]] std::optional<int> integer() const;
  [[nodiscard]] std::optional<double> real() const;

  /// Equal for equal values, whatever the order of their keys.
  [[nodiscard]] std::uint64_t hash() const;
  [[nodiscard]] std::string json() const;

 private:
  const Node* node_;
};

/// Its values last until it parses again, and point into the line.
class Record {
 public:
  /// Null unless the line is one JSON object, within the limits of nesting and of values.
  Value parse(const Line& line);
  /// The same for JSON inside a string, which is copied.
  Value parse_copy(std::string_view text);

 private:
  std::vector<Node> nodes_;
  std::string copy_;
};

}  // namespace opkit::trace
