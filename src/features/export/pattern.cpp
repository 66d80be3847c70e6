#include "features/export/pattern.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace opkit {
namespace {

// A grammar spells each repeat out, and nested ones multiply.
constexpr std::size_t most_repeats = 256;

class PatternRewriter {
 public:
  explicit PatternRewriter(std::string_view pattern) : rest_(pattern) {}

  std::optional<std::string> rewrite() {
    skip("^");
    while (!rest_.empty() && rest_ != "$") {
      if (!copy_piece()) return std::nullopt;
    }
    return "^(" + plain_ + ")$";
  }

 private:
  bool skip(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  bool put(std::string_view text) {
    plain_ += text;
    return true;
  }

  // Copies one character, if it is printable ASCII and not among `refused`.
  bool copy_unless(std::string_view refused) {
    const auto next = rest_.substr(0, 1);
    return !next.empty() && next[0] >= ' ' && next[0] <= '~' &&
           refused.find(next) == std::string_view::npos && skip(next) && put(next);
  }

  bool copy_piece() {
    if (skip("\\d")) return put("[0-9]");
    if (skip("\\w")) return put("[A-Za-z0-9_]");
    if (skip("\\/")) return put("/");
    if (skip("\\-")) return put("-");
    if (skip("\\")) return contains(".*+?()[]{}|", rest_.substr(0, 1)) && put("\\") && copy_unless("");
    if (skip("[")) return copy_class();
    if (skip("{")) return copy_repeat();
    if (skip("(?:") || skip("(")) return put("(") && !rest_.starts_with('?');
    const bool repeats = contains("*+?", rest_.substr(0, 1));
    return copy_unless("^$]}\"") && !(repeats && rest_.starts_with('?'));
  }

  bool copy_class() {
    put(skip("^") ? "[^" : "[");
    if (rest_.starts_with(']')) return false;
    while (!skip("]")) {
      if (skip("\\.")) {
        put(".");
      } else if (const bool digits = skip("\\d"); digits || skip("\\w")) {
        // Beside a dash, the written-out class could join a range.
        if (plain_.ends_with('-') || (rest_.starts_with('-') && !rest_.starts_with("-]"))) return false;
        put(digits ? "0-9" : "A-Za-z0-9_");
      } else if (!copy_unless("\\[\"")) {
        return false;
      }
    }
    return put("]");
  }

  bool copy_repeat() {
    const auto bounds = rest_.substr(0, rest_.find('}'));
    if (bounds.empty() || bounds.starts_with(',') || std::ranges::count(bounds, ',') > 1) return false;
    std::size_t largest = 1;
    for (const auto bound : split(bounds, ',')) {
      const auto count = parse_number<std::size_t>(bound);
      if (!count || *count > most_repeats || (bound.size() > 1 && bound[0] == '0')) return false;
      largest = std::max(largest, *count);
    }
    repeats_ = plain_.ends_with(')') ? repeats_ * largest : std::max(repeats_, largest);
    return repeats_ <= most_repeats && skip(bounds) && skip("}") && put(fmt::format("{{{}}}", bounds)) &&
           !rest_.starts_with('?');
  }

  std::string_view rest_;
  std::string plain_;
  std::size_t repeats_ = 1;
};

}  // namespace

std::optional<std::string> plain_pattern(std::string_view pattern) {
  return PatternRewriter(pattern).rewrite();
}

}  // namespace opkit
