// Unified diffs, and git's logs with or without them.
#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/text.hpp"
#include "core/output/places.hpp"
#include "core/output/shape_reader.hpp"

namespace opkit {
namespace {

bool skip_start(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

// Without the time that `diff` adds, and git's quotes.
std::string_view diffed_name(std::string_view name) {
  name = name.substr(0, name.find('\t'));
  return name.size() > 2 && name[0] == '"' && name.back() == '"' ? name.substr(1, name.size() - 2) : name;
}

// The file that both sides name, with or without prefixes such as a/ and b/; else empty.
std::string_view common_name(std::string_view before, std::string_view after) {
  if (before == after) return after;
  const auto inner = [](std::string_view name) { return name.substr(name.find('/') + 1); };
  return inner(before) == inner(after) ? inner(after) : std::string_view();
}

// Follows the sizes in each hunk's header, so that a changed line is never taken for a header.
class DiffCounter {
 public:
  explicit DiffCounter(PathTally& paths) : paths_(paths) {}

  bool read(std::string_view line, std::uint64_t number) {
    if (!read_hunk_line(line) && !read_header(line, number)) return false;
    if (!awaits_new_name_ || in_git_header_) lines_.last = number;
    return true;
  }

  void end_file() {
    if (!name_.empty()) paths_.add(name_, counts_, lines_, note_);
    name_.clear();
    note_.clear();
    counts_ = {1};
    in_git_header_ = false;
  }

  [[nodiscard]] const PathCounts& total() const { return total_; }
  /// As in a diff by words, whose lines cannot be counted.
  [[nodiscard]] bool has_broken_hunks() const { return broken_hunks_ > 1; }

 private:
  bool read_hunk_line(std::string_view line) {
    if (line.starts_with("\\ ")) return !name_.empty();
    if (old_left_ <= 0 && new_left_ <= 0) return false;
    bool removed = false;
    bool added = false;
    for (const char mark : line.substr(0, parents_)) {
      removed = removed || mark == '-';
      added = added || mark == '+';
      if (mark == ' ' || mark == '-' || mark == '+') continue;
      ++broken_hunks_;
      old_left_ = new_left_ = 0;
      return false;
    }
    if (removed ? line[0] == '-' : !line.starts_with('+')) --old_left_;
    if (!removed) --new_left_;
    const PathCounts change{0, added ? 1U : 0U, removed ? 1U : 0U};
    counts_ += change;
    total_ += change;
    return true;
  }

  // "@@ -1,2 +1,3 @@", or for a merge "@@@ -1,2 -1,2 +1,3 @@@".
  bool start_hunk(std::string_view line) {
    const auto size_after = [&](std::string_view sign) -> std::optional<std::int64_t> {
      const auto at = line.find(sign);
      if (at == std::string_view::npos) return std::nullopt;
      auto rest = line.substr(at + sign.size());
      auto range = take_until(rest, ' ');
      if (!parse_number<std::uint64_t>(take_until(range, ','))) return std::nullopt;
      if (range.empty()) return 1;
      return parse_number<std::uint32_t>(range);
    };
    const auto old_size = size_after(" -");
    const auto new_size = size_after(" +");
    if (name_.empty() || !old_size || !new_size) return false;
    parents_ = line.find_first_not_of('@') - 1;
    old_left_ = *old_size;
    new_left_ = *new_size;
    in_git_header_ = false;
    return true;
  }

  void start_file(std::string_view name, std::uint64_t number) {
    end_file();
    name_ = name;
    lines_ = {number, number};
    ++total_.items;
  }

  bool read_header(std::string_view line, std::uint64_t number) {
    const bool after_old_name = std::exchange(awaits_new_name_, false);
    if (line.starts_with("@@")) return start_hunk(line);
    if (skip_start(line, "diff --git ")) {
      const auto half = line.size() / 2;
      const auto name = common_name(diffed_name(line.substr(0, half)), diffed_name(trim(line.substr(half))));
      start_file(name.empty() ? line : name, number);
      named_ = !name.empty();
      return in_git_header_ = true;
    }
    if (skip_start(line, "diff --cc ") || skip_start(line, "diff --combined ")) {
      start_file(diffed_name(line), number);
      return named_ = in_git_header_ = true;
    }
    if (skip_start(line, "--- ")) {
      old_name_ = diffed_name(line);
      return awaits_new_name_ = true;
    }
    if (after_old_name && skip_start(line, "+++ ")) {
      read_new_name(diffed_name(line), number);
      return true;
    }
    if (in_git_header_) return read_git_header(line);
    return line.starts_with("diff -");
  }

  void read_new_name(std::string_view new_name, std::uint64_t number) {
    if (in_git_header_ && named_) return;
    const bool created = old_name_ == "/dev/null";
    const bool deleted = new_name == "/dev/null";
    std::string_view name = deleted ? old_name_ : new_name;
    if ((created || old_name_.starts_with("a/")) && (deleted || new_name.starts_with("b/")))
      name.remove_prefix(name.starts_with("a/") || name.starts_with("b/") ? 2 : 0);
    if (!in_git_header_) start_file(name, number - 1);
    name_ = name;
    if (created || deleted) note_ = created ? "new" : "deleted";
  }

  bool read_git_header(std::string_view line) {
    if (line.starts_with("new file")) {
      note_ = "new";
    } else if (line.starts_with("deleted file")) {
      note_ = "deleted";
    } else if (skip_start(line, "new mode ")) {
      note_ = fmt::format("mode {}", line);
    } else if (skip_start(line, "rename from ") || skip_start(line, "copy from ")) {
      note_ = fmt::format("from {}", diffed_name(line));
    } else if (skip_start(line, "rename to ") || skip_start(line, "copy to ")) {
      name_ = diffed_name(line);
      named_ = true;
    } else if (line.starts_with("Binary files ") || line == "GIT binary patch") {
      note_ += note_.empty() ? "binary" : ", binary";
      in_git_header_ = false;
    } else {
      return is_one_of(take_until(line, ' '), {"index", "old", "mode", "similarity", "dissimilarity"});
    }
    return true;
  }

  PathTally& paths_;
  std::string name_;
  std::string old_name_;
  std::string note_;
  PathCounts counts_{1};
  PathCounts total_;
  LineSpan lines_;
  bool in_git_header_ = false;
  bool named_ = false;
  bool awaits_new_name_ = false;
  std::size_t parents_ = 1;
  std::int64_t old_left_ = 0;
  std::int64_t new_left_ = 0;
  std::uint64_t broken_hunks_ = 0;
};

class HistoryReader : public ShapeReader {
 public:
  explicit HistoryReader(std::size_t budget)
      : ShapeReader(Outline::Shape::diff, "a diff", budget), diff_(outline.paths), room_(budget) {}

  Fit read(std::string_view line, std::uint64_t number) override {
    if (diff_.read(line, number)) return Fit::typical;
    if (const Fit fit = read_commit_start(line, number); fit != Fit::foreign) return fit;
    if (outline.commit_count == 0) return Fit::foreign;
    return read_commit_line(line.substr(std::min(graph_width_, line.size())));
  }

  bool finish() override {
    end_commit();
    if (outline.commit_count > 0) outline.title = title();
    // Such commits' own lines say as much.
    if (!has_details_ && diff_.total().items == 0) outline.commits.clear();
    return !diff_.has_broken_hunks() && (outline.commit_count > 1 || diff_.total().items > 0);
  }

 private:
  static constexpr std::size_t short_hash = 7;

  struct Commit {
    std::string hash;
    std::string date;
    std::string subject;
    std::uint64_t line = 0;
    PathCounts diffed_before;
    PathCounts stated;
  };

  static std::size_t hash_size(std::string_view text) {
    const auto size = std::min(text.find_first_not_of("0123456789abcdef"), text.size());
    return size >= short_hash && size <= 64 && (size == text.size() || text[size] == ' ') ? size : 0;
  }

  Fit read_commit_start(std::string_view line, std::uint64_t number) {
    const auto graph = line.substr(0, line.find_first_not_of("*|\\/_ "));
    if (!graph.empty() && !contains(graph, "*")) return Fit::foreign;
    line.remove_prefix(graph.size());
    const bool full = skip_start(line, "commit ");
    const auto size = hash_size(line);
    const auto subject = line.substr(std::min(size + 1, line.size()));
    // A checksum has two spaces after it, and `git blame` has a line's number in brackets.
    const auto bracket = subject.substr(0, subject.find(')'));
    const bool blamed = (contains(bracket, " +") || contains(bracket, " -0")) && is_digit(bracket.back());
    if (size == 0 || (!full && (full_ || subject.empty() || subject[0] == ' ' || blamed)))
      return Fit::foreign;
    end_commit();
    full_ = full;
    has_details_ = has_details_ || full;
    graph_width_ = graph.size();
    ++outline.commit_count;
    commit_ = {.hash = std::string(line.substr(0, full ? short_hash + 1 : size)),
               .subject = std::string(full ? "" : subject),
               .line = number,
               .diffed_before = diff_.total()};
    // So starts each line of a dump of bytes.
    return line.starts_with("000") || leading_digits(line) == size ? Fit::possible : Fit::typical;
  }

  Fit read_commit_line(std::string_view line) {
    if (line.find_first_not_of("|\\/_ ") == std::string_view::npos || line == "---") return Fit::typical;
    if (full_ && skip_start(line, "    ")) {
      if (commit_.subject.empty()) commit_.subject = line;
      return Fit::typical;
    }
    if (full_ && skip_start(line, "Author:")) {
      constexpr std::size_t most_authors = 1000;
      const std::string name(trim(line.substr(0, line.find('<'))));
      if (authors_.size() < most_authors || authors_.contains(name)) ++authors_[name];
      return Fit::typical;
    }
    if (full_ && (skip_start(line, "Date:") || skip_start(line, "AuthorDate:"))) {
      commit_.date = day_of(line);
      if (first_date_.empty()) first_date_ = commit_.date;
      return Fit::typical;
    }
    if (line.starts_with(' ') && starts_numbered(line.substr(1), ' ') && contains(line, " changed")) {
      read_stat_total(line);
      return Fit::typical;
    }
    const bool is_header = line.starts_with("Merge:") || line.starts_with("Commit") || line == "Notes:";
    const bool is_stat = line.starts_with(' ') && (contains(line, " | ") || contains(line, " mode "));
    const bool is_file = fit_as_path(line.substr(line.rfind('\t') + 1)) != Fit::foreign;
    has_details_ = has_details_ || is_file;
    return is_header || is_stat || is_file ? Fit::typical : Fit::foreign;
  }

  // " 3 files changed, 10 insertions(+), 2 deletions(-)".
  void read_stat_total(std::string_view line) {
    has_details_ = true;
    for (auto part : split(line, ',')) {
      part = trim(part);
      const auto count = parse_number<std::uint64_t>(take_until(part, ' ')).value_or(0);
      if (part.starts_with("file")) commit_.stated.items = count;
      if (part.starts_with("insertion")) commit_.stated.added = count;
      if (part.starts_with("deletion")) commit_.stated.removed = count;
    }
  }

  static std::string day_of(std::string_view date) {
    const auto words = split(date, ' ');
    if (words.size() >= 5 && contains(words[3], ":"))
      return fmt::format("{} {} {}", words[1], words[2], words[4]);
    date = trim(date);
    return std::string(starts_numbered(date, '-') ? date.substr(0, 10) : utf8_head(date, 30));
  }

  void end_commit() {
    diff_.end_file();
    if (commit_.line == 0 || listed_ > room_) return;
    const PathCounts& before = commit_.diffed_before;
    const PathCounts& now = diff_.total();
    const PathCounts changes =
        now.items == before.items
            ? commit_.stated
            : PathCounts{now.items - before.items, now.added - before.added, now.removed - before.removed};
    constexpr std::size_t longest_subject = 100;
    std::string text = fmt::format("{} {}{}", commit_.hash, utf8_head(commit_.subject, longest_subject),
                                   commit_.subject.size() > longest_subject ? "..." : "");
    if (changes.items > 0)
      text += fmt::format(" ({} +{} -{})", counted(changes.items, "file"), changes.added, changes.removed);
    listed_ += outline.commits.emplace_back(fmt::format("{}: line {}", text, commit_.line)).size();
  }

  [[nodiscard]] std::string title() const {
    std::string text = counted(outline.commit_count, "commit");
    if (!first_date_.empty())
      text +=
          first_date_ == commit_.date ? " of " + first_date_ : " from " + first_date_ + " to " + commit_.date;
    std::vector<std::pair<std::string, std::uint64_t>> authors(authors_.begin(), authors_.end());
    std::ranges::sort(authors, {}, [](const auto& author) {
      return std::pair(~author.second, std::string_view(author.first));
    });
    constexpr std::size_t named_authors = 3;
    for (std::size_t i = 0; i < std::min(authors.size(), named_authors); ++i)
      text += fmt::format(", {} by {}", authors[i].second, utf8_head(authors[i].first, 40));
    return text;
  }

  DiffCounter diff_;
  std::size_t room_;
  std::size_t listed_ = 0;
  Commit commit_;
  bool full_ = false;
  bool has_details_ = false;
  std::size_t graph_width_ = 0;
  std::string first_date_;
  std::map<std::string, std::uint64_t> authors_;
};

}  // namespace

void add_history_reader(ShapeReaders& readers, std::size_t budget) {
  readers.push_back(std::make_unique<HistoryReader>(budget));
}

}  // namespace opkit
