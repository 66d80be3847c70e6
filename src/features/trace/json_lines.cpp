#include "features/trace/json_lines.hpp"

#include <rapidjson/reader.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"

namespace opkit::trace {
namespace {

constexpr std::size_t read_size = 128 * kib;
constexpr std::size_t kept_of_string = 16 * kib;

// Copies JSON text piece by piece, without the ends of long strings.
class Squeezer {
 public:
  Squeezer(std::string& kept, std::vector<Cut>& cuts) : kept_(&kept), cuts_(&cuts) {
    kept.clear();
    cuts.clear();
  }

  void add(std::string_view bytes) {
    for (const char c : bytes) {
      if (overflowed()) return;
      if (in_string_) {
        add_to_string(c);
        continue;
      }
      *kept_ += c;
      in_string_ = c == '"';
      string_start_ = kept_->size();
    }
  }

  [[nodiscard]] bool overflowed() const { return kept_->size() > longest_whole_line; }

 private:
  void add_to_string(char c) {
    if (escape_left_ > 0) {
      escape_left_ = escape_left_ == 1 && c == 'u' ? 4 : escape_left_ - 1;
    } else if (c == '"') {
      if (dropped_ > 0) cuts_->push_back({string_start_, dropped_});
      in_string_ = false;
      dropped_ = 0;
    } else {
      if (kept_->size() - string_start_ >= kept_of_string) ++dropped_;
      if (c == '\\') escape_left_ = 1;
    }
    if (dropped_ == 0) *kept_ += c;
  }

  std::string* kept_;
  std::vector<Cut>* cuts_;
  bool in_string_ = false;
  int escape_left_ = 0;
  std::size_t string_start_ = 0;
  std::uint64_t dropped_ = 0;  // An escape counts as one byte.
};

constexpr std::size_t most_nodes = 256 * kib;

// NOLINTBEGIN(readability-identifier-naming): RapidJSON names a handler's functions.
class NodeWriter : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, NodeWriter> {
 public:
  NodeWriter(const Line& line, std::vector<Node>& nodes)
      : line_(line.bytes.data()), cuts_(line.cuts), nodes_(&nodes) {}

  bool Null() { return add({}); }
  bool Bool(bool value) { return add({.kind = value ? NodeKind::yes : NodeKind::no}); }
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return add({.text = {text, size}, .kind = NodeKind::number});
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    Node node{.text = {text, size}, .kind = NodeKind::string};
    if (!cuts_.empty() && line_ + cuts_.front().start == text) {
      node.cut_bytes = cuts_.front().bytes;
      cuts_ = cuts_.subspan(1);
    }
    return add(node);
  }
  bool StartObject() { return open(NodeKind::object); }
  bool StartArray() { return open(NodeKind::array); }
  bool EndObject(rapidjson::SizeType /*members*/) { return close(); }
  bool EndArray(rapidjson::SizeType /*items*/) { return close(); }

 private:
  bool add(const Node& node) {
    if (nodes_->size() == most_nodes) return false;
    nodes_->push_back(node);
    return true;
  }
  bool open(NodeKind kind) {
    if (depth_ == open_.size()) return false;
    open_.at(depth_++) = static_cast<std::uint32_t>(nodes_->size());
    return add({.kind = kind});
  }
  bool close() {
    const std::uint32_t start = open_.at(--depth_);
    (*nodes_)[start].span = static_cast<std::uint32_t>(nodes_->size()) - start;
    return true;
  }

  const char* line_;
  std::span<const Cut> cuts_;
  std::vector<Node>* nodes_;
  std::array<std::uint32_t, max_json_depth> open_{};
  std::size_t depth_ = 0;
};
// NOLINTEND(readability-identifier-naming)

bool starts_surrogate(std::string_view text, std::string_view second_digits) {
  return text.size() >= 6 && text.starts_with("\\u") && (text[2] == 'd' || text[2] == 'D') &&
         second_digits.find(text[3]) != std::string_view::npos;
}

// JavaScript hosts write half a pair where they cut text inside an emoji, and the parser refuses that.
void replace_lone_surrogates(std::span<char> bytes) {
  const std::string_view text(bytes.data(), bytes.size());
  for (auto at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at + 2)) {
    if (starts_surrogate(text.substr(at), "89abAB") && !starts_surrogate(text.substr(at + 6), "cdefCDEF"))
      std::ranges::copy(std::string_view("fffd"), bytes.subspan(at + 2).begin());
  }
}

std::uint64_t mixed(std::uint64_t one, std::uint64_t other) {
  const std::uint64_t product = (one * 31 + other) * 0x9E3779B97F4A7C15;
  return product ^ (product >> 32U);
}

void append_json(const Node* node, std::string& text) {
  const bool object = node->kind == NodeKind::object;
  switch (node->kind) {
    case NodeKind::null: text += "null"; return;
    case NodeKind::yes: text += "true"; return;
    case NodeKind::no: text += "false"; return;
    case NodeKind::number: text += node->text; return;
    case NodeKind::string: text += dump_json(node->text); return;
    case NodeKind::array:
    case NodeKind::object: break;
  }
  text += object ? '{' : '[';
  std::size_t index = 0;
  for (const Node* child = node + 1; child != node + node->span; child += child->span, ++index) {
    if (index > 0) text += object && index % 2 == 1 ? ':' : ',';
    append_json(child, text);
  }
  text += object ? '}' : ']';
}

template <class Number>
std::optional<Number> number_in(const Node& node) {
  return node.kind == NodeKind::number ? parse_number<Number>(node.text) : std::nullopt;
}

}  // namespace

bool LineReader::next(Line& line) {
  while (next_raw(line)) {
    line.number = ++number_;
    const std::string_view text(line.bytes.data(), line.bytes.size());
    // Files that were joined have a mark at the start of each.
    std::fill_n(line.bytes.begin(), mark_size(text), ' ');
    if (line.too_long || !trim(text).empty()) return true;
  }
  return false;
}

bool LineReader::next_raw(Line& line) {
  std::size_t searched = 0;
  std::size_t length = 0;
  while ((length = unread().find('\n', searched)) == std::string_view::npos) {
    searched = unread().size();
    if (searched > longest_whole_line) {
      line = squeeze_long_line();
      return true;
    }
    if (fill()) continue;
    if (searched == 0) return false;
    length = searched;
    break;
  }
  line = {.bytes = {buffer_.data() + start_, length}};
  start_ = std::min(end_, start_ + length + 1);
  return true;
}

Line LineReader::squeeze_long_line() {
  Squeezer squeezer(squeezed_, cuts_);
  for (bool more = true; more;) {
    const std::size_t length = unread().find('\n');
    const bool ends = length != std::string_view::npos;
    squeezer.add(unread().substr(0, length));
    start_ = ends ? start_ + length + 1 : end_;
    more = !ends && fill();
  }
  return {.bytes = squeezed_, .cuts = cuts_, .too_long = squeezer.overflowed()};
}

bool LineReader::fill() {
  if (exhausted_) return false;
  if (start_ > 0) std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
  end_ -= start_;
  start_ = 0;
  buffer_.resize(std::max(buffer_.size(), end_ + read_size + 1));
  ssize_t count = -1;
  while ((count = ::read(fd_, buffer_.data() + end_, read_size)) < 0 && errno == EINTR) {
  }
  if (count < 0) failure_ = errno;
  exhausted_ = count <= 0;
  if (!exhausted_) end_ += static_cast<std::size_t>(count);
  return !exhausted_;
}

Value Value::operator[](std::string_view key) const {
  if (!is(NodeKind::object)) return Value();
  for (const Node* name = node_ + 1; name != node_ + node_->span; name += 1 + name[1].span) {
    if (name->text == key) return Value(name + 1);
  }
  return Value();
}

std::uint64_t Value::count() const { return number_in<std::uint64_t>(*node_).value_or(0); }
std::optional<int> Value::integer() const { return number_in<int>(*node_); }
std::optional<double> Value::real() const { return number_in<double>(*node_); }

std::uint64_t Value::hash() const {
  std::uint64_t sum = std::hash<std::string_view>{}(node_->text) + static_cast<std::uint64_t>(node_->kind);
  for (const Value item : *this) sum = mixed(sum, item.hash());
  if (!is(NodeKind::object)) return sum;
  for (const Node* name = node_ + 1; name != node_ + node_->span; name += 1 + name[1].span)
    sum += mixed(Value(name).hash(), Value(name + 1).hash());
  return sum;
}

std::string Value::json() const {
  std::string text;
  append_json(node_, text);
  return text;
}

Value Record::parse(const Line& line) {
  if (line.too_long) return Value();
  nodes_.clear();
  replace_lone_surrogates(line.bytes);
  *(line.bytes.data() + line.bytes.size()) = '\0';
  rapidjson::InsituStringStream stream(line.bytes.data());
  NodeWriter writer(line, nodes_);
  constexpr unsigned flags = rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag;
  const bool whole =
      !rapidjson::Reader().Parse<flags>(stream, writer).IsError() && stream.Tell() == line.bytes.size();
  return whole && nodes_.front().kind == NodeKind::object ? Value(nodes_.data()) : Value();
}

Value Record::parse_copy(std::string_view text) {
  copy_ = text;
  return parse({.bytes = copy_});
}

}  // namespace opkit::trace
