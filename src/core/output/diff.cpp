#include "core/output/diff.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>

#include "core/base/json.hpp"
#include "core/base/text.hpp"

namespace opkit {
namespace {

// Enough for some 6,000 changes among lines that both texts have.
constexpr std::int64_t max_diff_steps = 20'000'000;

std::vector<std::string_view> lines_with_ends(std::string_view text) {
  std::vector<std::string_view> lines;
  for (; !text.empty(); text.remove_prefix(lines.back().size()))
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
  return lines;
}

// Finds the lines that two texts have in common, by the linear-space form of Myers' algorithm.
class CommonLines {
 public:
  CommonLines(const std::vector<std::string_view>& before, const std::vector<std::string_view>& after)
      : in_before(before.size()), in_after(after.size()) {
    // A line that only one text has cannot be common, so the search never sees it.
    std::unordered_map<std::string_view, std::size_t> ids;
    for (std::size_t at = 0; at < before.size(); ++at) ids.try_emplace(before[at], at);
    std::vector<bool> is_shared(before.size());
    std::vector<Entry> left;
    std::vector<Entry> right;
    for (std::size_t at = 0; at < after.size(); ++at) {
      const auto found = ids.find(after[at]);
      if (found == ids.end()) continue;
      is_shared[found->second] = true;
      right.push_back({found->second, at});
    }
    for (std::size_t at = 0; at < before.size(); ++at) {
      if (const std::size_t id = ids[before[at]]; is_shared[id]) left.push_back({id, at});
    }
    match(left, right);
  }

  std::vector<bool> in_before;  // By line.
  std::vector<bool> in_after;

 private:
  struct Entry {
    std::size_t id;  // The same for equal lines.
    std::size_t line;
  };
  using Range = std::span<const Entry>;
  using Index = std::ptrdiff_t;

  // A search from one end. A diagonal is x - y, where x counts lines passed on the left and y on the right.
  struct Search {
    Range left;
    Range right;
    bool backward;
    std::vector<Index> furthest = std::vector<Index>(left.size() + right.size() + 3, -1);

    Index& on(Index diagonal) { return furthest[static_cast<std::size_t>(diagonal + std::ssize(right) + 1)]; }
    [[nodiscard]] std::size_t id(Range side, Index at) const {
      return side[static_cast<std::size_t>(backward ? std::ssize(side) - 1 - at : at)].id;
    }
  };

  void match(Range left, Range right) {
    while (!left.empty() && !right.empty() && left.front().id == right.front().id) {
      in_before[left.front().line] = in_after[right.front().line] = true;
      left = left.subspan(1);
      right = right.subspan(1);
    }
    while (!left.empty() && !right.empty() && left.back().id == right.back().id) {
      in_before[left.back().line] = in_after[right.back().line] = true;
      left = left.first(left.size() - 1);
      right = right.first(right.size() - 1);
    }
    const auto middle = left.empty() || right.empty() ? std::nullopt : find_middle(left, right);
    if (!middle) return;
    match(left.first(middle->first), right.first(middle->second));
    match(left.subspan(middle->first), right.subspan(middle->second));
  }

  // How far one more edit, and the equal lines after it, take a search on a diagonal; -1 if not onto it.
  Index advance(Search& search, Index diagonal, Index edits) {
    const Index width = std::ssize(search.left);
    const Index height = std::ssize(search.right);
    Index x = edits == 0 ? 0 : search.on(diagonal);
    if (const Index from = search.on(diagonal + 1); from - diagonal <= height) x = std::max(x, from);
    if (const Index from = search.on(diagonal - 1); from >= 0 && from < width) x = std::max(x, from + 1);
    for (--steps_left_; x >= 0 && x < width && x - diagonal < height; ++x, --steps_left_) {
      if (search.id(search.left, x) != search.id(search.right, x - diagonal)) break;
    }
    return search.on(diagonal) = x;
  }

  // Where the searches from both ends meet, which is on a shortest diff. Nothing once the steps are spent.
  std::optional<std::pair<std::size_t, std::size_t>> find_middle(Range left, Range right) {
    const Index width = std::ssize(left);
    const Index height = std::ssize(right);
    std::array searches{Search{left, right, false}, Search{left, right, true}};
    for (Index edits = 0;; ++edits) {
      for (Search& search : searches) {
        Search& other = searches.at(search.backward ? 0 : 1);
        const Index lowest = edits <= height ? -edits : -height + ((edits - height) % 2);
        for (Index diagonal = lowest; diagonal <= std::min(edits, width); diagonal += 2) {
          if (steps_left_ <= 0) return std::nullopt;
          const Index x = advance(search, diagonal, edits);
          const Index opposite = other.on(width - height - diagonal);
          if (x < 0 || opposite < 0 || x + opposite < width) continue;
          return search.backward ? std::pair(width - x, height - x + diagonal) : std::pair(x, x - diagonal);
        }
      }
    }
  }

  std::int64_t steps_left_ = max_diff_steps;
};

std::string hunk_range(const Hunk& hunk, std::size_t start, char other_mark) {
  const auto count = std::ranges::count_if(hunk.lines, [&](auto line) { return line.mark != other_mark; });
  return count == 1 ? std::to_string(start + 1) : fmt::format("{},{}", start + (count > 0 ? 1 : 0), count);
}

// Quoted where a line break or a tab in the name would split the line that holds it.
std::string diff_label(std::string_view side, const std::string& name) {
  const std::string label = name.starts_with('/') ? name : fmt::format("{}/{}", side, name);
  return name.find_first_of("\n\t") == std::string::npos ? label : dump_json(label);
}

std::string content_diff(const std::string& name, const FileVersion& before, const FileVersion& after,
                         const Masker& masker) {
  std::array<std::string, 2> texts;
  std::array<std::string, 2> labels{"/dev/null", "/dev/null"};
  for (const std::size_t side : {0U, 1U}) {
    const auto& [mode, content] = side == 0 ? before : after;
    if (!S_ISREG(mode)) continue;
    if (!content || content->size() > max_diffed_size) {
      return fmt::format("{}: no diff, as it is unreadable, or over {}\n", diff_label("b", name),
                         format_size(max_diffed_size));
    }
    // Masked first, as a diff would split a secret of several lines.
    texts.at(side) = masker.mask(*content);
    labels.at(side) = diff_label(side == 0 ? "a" : "b", name);
  }
  if (texts[0] == texts[1]) return {};
  if (texts[0].find('\0') != std::string::npos || texts[1].find('\0') != std::string::npos)
    return fmt::format("Binary files {} and {} differ\n", labels[0], labels[1]);
  return fmt::format("--- {}\n+++ {}\n{}", labels[0], labels[1], unified_diff(texts[0], texts[1]));
}

}  // namespace

std::vector<Hunk> find_hunks(std::string_view before, std::string_view after, std::size_t context) {
  const auto old_lines = lines_with_ends(before);
  const auto new_lines = lines_with_ends(after);
  const CommonLines common(old_lines, new_lines);
  std::vector<Hunk> hunks;
  const auto add_context = [&](std::size_t from, std::size_t to) {
    for (; from < to; ++from) hunks.back().lines.push_back({' ', old_lines[from]});
  };
  for (std::size_t x = 0, y = 0;;) {
    const std::size_t start = x;
    for (; x < old_lines.size() && y < new_lines.size() && common.in_before[x] && common.in_after[y]; ++y)
      ++x;
    const bool at_end = x == old_lines.size() && y == new_lines.size();
    const bool continues = !at_end && !hunks.empty() && x - start <= 2 * context;
    if (!hunks.empty()) add_context(start, continues ? x : std::min(x, start + context));
    if (at_end) return hunks;
    if (!continues) {
      const std::size_t lead = std::min(context, x - start);
      hunks.push_back({x - lead, y - lead});
      add_context(x - lead, x);
    }
    while (x < old_lines.size() && !common.in_before[x]) hunks.back().lines.push_back({'-', old_lines[x++]});
    while (y < new_lines.size() && !common.in_after[y]) hunks.back().lines.push_back({'+', new_lines[y++]});
  }
}

std::string unified_diff(std::string_view before, std::string_view after) {
  std::string diff;
  for (const auto& hunk : find_hunks(before, after, 3)) {
    diff += fmt::format("@@ -{} +{} @@\n", hunk_range(hunk, hunk.old_start, '+'),
                        hunk_range(hunk, hunk.new_start, '-'));
    for (const auto& [mark, text] : hunk.lines) {
      (diff += mark) += text;
      if (!text.ends_with('\n')) diff += "\n\\ No newline at end of file\n";
    }
  }
  return diff;
}

std::string file_diff(std::string_view name, const FileVersion& before, const FileVersion& after,
                      const Masker& masker) {
  const std::string masked_name = masker.mask(name);
  const std::string label = diff_label("b", masked_name);
  std::string diff;
  if (S_ISLNK(after.mode)) {
    diff = fmt::format("{}: link to {}\n", label, dump_json(masker.mask(after.content.value_or(""))));
  } else if (S_ISREG(before.mode) && after.mode != 0 && before.mode != after.mode) {
    diff = fmt::format("{}: mode {:o} becomes {:o}\n", label, before.mode & ALLPERMS, after.mode & ALLPERMS);
  }
  return to_utf8(diff + content_diff(masked_name, before, after, masker));
}

}  // namespace opkit
