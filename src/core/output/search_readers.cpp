// The forms in which grep, git grep and ripgrep print their hits.
#include <algorithm>
#include <utility>

#include "core/base/text.hpp"
#include "core/output/places.hpp"
#include "core/output/shape_reader.hpp"

namespace opkit {
namespace {

// Counts the lines of one file, which follow one another, with a single look-up.
class SearchReader : public ShapeReader {
 public:
  explicit SearchReader(std::size_t budget) : ShapeReader(Outline::Shape::search, "a search", budget) {}

  bool finish() override {
    end_file();
    return ShapeReader::finish();
  }

 protected:
  [[nodiscard]] const std::string& file() const { return file_; }
  void start_file(std::string_view path, std::uint64_t number) {
    end_file();
    file_ = path;
    lines_ = {number, number};
  }
  void count(std::uint64_t hits, std::uint64_t last_line) {
    hits_ += hits;
    lines_.last = last_line;
  }

 private:
  void end_file() {
    if (hits_ > 0) outline.paths.add(file_, {hits_}, lines_);
    hits_ = 0;
  }

  std::string file_;
  LineSpan lines_;
  std::uint64_t hits_ = 0;
};

// `path:text` or `path:12:text`.
class PlainSearch : public SearchReader {
 public:
  using SearchReader::SearchReader;

  Fit read(std::string_view line, std::uint64_t number) override {
    const auto colon = line.find(':');
    if (colon == std::string_view::npos) return Fit::foreign;
    const auto path = line.substr(0, colon);
    const auto text = line.substr(colon + 1);
    const bool numbered = starts_numbered(text, ':');
    if (path != file() || path.empty()) {
      Fit fit = fit_as_path(path);
      // Such as "grep: a: Permission denied" among numbered hits.
      if (fit == Fit::foreign ||
          (fit == Fit::possible && !numbered && (numbered_ || is_one_of(path, {"grep", "rg"}))))
        return Fit::foreign;
      if (numbered && is_letter(path[0]) && is_letter(path.back()) && !contains(path, " "))
        fit = Fit::typical;
      fit_ = fit;
      numbered_ = numbered;
      start_file(path, number);
    }
    count(1, number);
    // `a.py::test` names a test, and `a.py:3` alone is the count that `grep -c` gives.
    return text.starts_with(':') || leading_digits(text) == text.size() ? Fit::possible : fit_;
  }

 private:
  Fit fit_ = Fit::foreign;
  bool numbered_ = false;
};

// Groups of `path-text` and `path:text`, with `--` between them. A line of context may hold a colon too, but
// never as early as a hit does. So the path is the shortest part before a colon in the group.
class ContextSearch : public SearchReader {
 public:
  using SearchReader::SearchReader;

  Fit read(std::string_view line, std::uint64_t number) override {
    if (line == "--") {
      separated_ = true;
      end_group();
      return Fit::typical;
    }
    if (line.empty() || (group_.first > 0 && line[0] != common_[0])) return Fit::foreign;
    if (group_.first == 0) {
      common_ = line;
      group_.first = number;
    }
    group_.last = number;
    common_.resize(std::ranges::mismatch(common_, line).in1 - common_.begin());
    if (const auto colon = line.find(':'); colon < path_size_) {
      path_size_ = colon;
      hits_ = 1;
    } else if (colon == path_size_ && colon != std::string_view::npos) {
      ++hits_;
    }
    constexpr std::uint64_t most_lines_before_a_hit = 100;
    return has_path() || number - group_.first < most_lines_before_a_hit ? Fit::typical : Fit::foreign;
  }

  bool finish() override {
    end_group();
    return SearchReader::finish() && separated_;
  }

 private:
  [[nodiscard]] bool has_path() const { return path_size_ <= common_.size(); }

  void end_group() {
    const auto path = std::string_view(common_).substr(0, path_size_);
    if (hits_ > 0 && has_path() && fit_as_path(path) != Fit::foreign) {
      if (path != file()) start_file(path, group_.first);
      count(hits_, group_.last);
    } else if (group_.first > 0) {
      outline.other_count += group_.last - group_.first + 1;
    }
    group_ = {};
    path_size_ = std::string_view::npos;
    hits_ = 0;
  }

  LineSpan group_;
  std::string common_;  // With which all lines of the group start.
  std::size_t path_size_ = std::string_view::npos;
  std::uint64_t hits_ = 0;
  bool separated_ = false;
};

// A path, and below it `12:text` for a hit and `12-text` for context.
class HeadedSearch : public SearchReader {
 public:
  using SearchReader::SearchReader;

  Fit read(std::string_view line, std::uint64_t number) override {
    const bool hit = starts_numbered(line, ':');
    if (!file().empty() && (hit || (!after_blank_ && starts_numbered(line, '-')))) {
      count(hit ? 1 : 0, number);
      after_blank_ = false;
      return Fit::typical;
    }
    after_blank_ = line.empty();
    if (line.empty() || line == "--") return file().empty() ? Fit::foreign : Fit::typical;
    if (fit_as_path(line) == Fit::foreign) return Fit::foreign;
    start_file(line, number);
    return Fit::possible;
  }

 private:
  bool after_blank_ = false;
};

// The same without numbers, where only a blank line announces a path, and hits look like context.
class BareHeadedSearch : public SearchReader {
 public:
  explicit BareHeadedSearch(std::size_t budget) : SearchReader(budget) {
    outline.shape = Outline::Shape::lines;
  }

  Fit read(std::string_view line, std::uint64_t number) override {
    if (line.empty()) {
      at_heading_ = true;
      return Fit::foreign;
    }
    if (std::exchange(at_heading_, false)) {
      fit_ = fit_as_path(line);
      if (fit_ != Fit::foreign) start_file(line, number);
      if (fit_ == Fit::typical) ++headings_;
    } else if (fit_ != Fit::foreign && line != "--") {
      count(1, number);
    }
    return fit_ == Fit::typical && headings_ == 1 && number > longest_first_file ? Fit::foreign : fit_;
  }

  bool finish() override { return SearchReader::finish() && headings_ > 2; }

 private:
  // A list of paths would else count as one file's lines, to its end.
  static constexpr std::uint64_t longest_first_file = 1000;

  bool at_heading_ = true;
  Fit fit_ = Fit::foreign;
  std::uint64_t headings_ = 0;
};

}  // namespace

void add_search_readers(ShapeReaders& readers, std::size_t budget) {
  readers.push_back(std::make_unique<ContextSearch>(budget));
  readers.push_back(std::make_unique<PlainSearch>(budget));
  readers.push_back(std::make_unique<HeadedSearch>(budget));
  readers.push_back(std::make_unique<BareHeadedSearch>(budget));
}

}  // namespace opkit
