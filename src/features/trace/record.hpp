#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "features/trace/lines.hpp"

// JSON that is parsed where it lies. `parse_json` builds a tree, which is too slow for gigabytes.
namespace opkit::trace {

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
