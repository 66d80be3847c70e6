// Lists of files: paths, `ls`, `tree`, and git's status and statistics.
#include <algorithm>
#include <utility>

#include "core/base/text.hpp"
#include "core/output/places.hpp"
#include "core/output/shape_reader.hpp"

namespace opkit {
namespace {

std::string_view without_link_target(std::string_view name) { return name.substr(0, name.find(" -> ")); }

std::string_view without_quotes(std::string_view name) {
  return name.size() > 2 && name[0] == '"' && name.back() == '"' ? name.substr(1, name.size() - 2) : name;
}

class ListingReader : public ShapeReader {
 public:
  ListingReader(std::string title, std::size_t budget)
      : ShapeReader(Outline::Shape::listing, std::move(title), budget) {}

 protected:
  void list(std::string_view path, std::uint64_t number, std::string_view note = {}) {
    outline.paths.add(without_quotes(path), {1}, {number, number}, note);
  }
};

// A path a line, as from `find`, `git ls-files` and `ls`.
class PathList : public ListingReader {
 public:
  explicit PathList(std::size_t budget) : ListingReader("a listing", budget) {}

  Fit read(std::string_view line, std::uint64_t number) override {
    const Fit fit = fit_as_path(line);
    if (fit == Fit::foreign) return fit;
    // Other shapes start with paths too: a heading of `ls -R`, and a hit of a search.
    if (const auto colon = line.find(':');
        colon != std::string_view::npos &&
        (colon + 1 == line.size() || starts_numbered(line.substr(colon + 1), ':')))
      return Fit::foreign;
    list(line, number);
    return fit;
  }
};

// `ls -l`, `ls -R`, and both.
class FolderList : public ListingReader {
 public:
  explicit FolderList(std::size_t budget) : ListingReader("a listing", budget) {}

  Fit read(std::string_view line, std::uint64_t number) override {
    const bool may_be_heading = std::exchange(after_blank_, line.empty());
    if (line.empty()) return Fit::foreign;
    if (may_be_heading && line.ends_with(':') &&
        fit_as_path(line.substr(0, line.size() - 1)) != Fit::foreign) {
      folder_ = line.substr(0, line.size() - 1);
      if (!folder_.ends_with('/')) folder_ += '/';
      return Fit::typical;
    }
    if (line.starts_with("total ") && leading_digits(line.substr(6)) > 0) return Fit::typical;
    const auto long_name = name_in_long_form(line);
    const bool plain = long_name.empty();
    if (plain && (folder_.empty() || line[0] == ' ' || line[0] == '\t' || line.find('/') < line.size() - 1))
      return Fit::foreign;
    const auto name = plain ? line : long_name;
    if (name != "." && name != "..") {
      path_.assign(folder_).append(name);
      if (!plain && line[0] == 'd' && !name.ends_with('/')) path_ += '/';
      list(path_, number);
    }
    return !plain || !contains(name, " ") ? Fit::typical : Fit::possible;
  }

 private:
  // The name follows a time of day, or a year after a month and a day.
  static std::string_view name_in_long_form(std::string_view line) {
    constexpr std::size_t mode_size = 10;
    if (line.size() <= mode_size || !contains("-dlbcps", line.substr(0, 1)) ||
        line.substr(1, mode_size - 1).find_first_not_of("rwxsStT-") != std::string_view::npos)
      return {};
    auto rest = line;
    for (int field = 0; !rest.empty();) {
      const auto word = take_until(rest, ' ');
      if (word.empty() || ++field < 5) continue;
      if (!starts_numbered(word, ':') && (field < 7 || word.size() != 4 || leading_digits(word) != 4))
        continue;
      // `--full-time` adds the zone.
      if (contains(word, ".")) take_until(rest, ' ');
      return line[0] == 'l' ? without_link_target(rest) : rest;
    }
    return {};
  }

  bool after_blank_ = true;
  std::string folder_;
  std::string path_;
};

class TreeList : public ListingReader {
 public:
  explicit TreeList(std::size_t budget) : ListingReader("a tree", budget) {}

  Fit read(std::string_view line, std::uint64_t number) override {
    const auto skip = [&](std::initializer_list<std::string_view> starts) {
      const auto* found = std::ranges::find_if(starts, [&](auto start) { return line.starts_with(start); });
      if (found != starts.end()) line.remove_prefix(found->size());
      return found != starts.end();
    };
    std::size_t depth = 0;
    while (skip({"│   ", "│\u00a0\u00a0 ", "|   ", "    "})) ++depth;
    if (!skip({"├── ", "└── ", "|-- ", "`-- "})) {
      if (depth > 0 || fit_as_path(line) == Fit::foreign) return Fit::foreign;
      path_ = line;
      ends_ = {path_.size()};
      return Fit::possible;
    }
    constexpr std::size_t longest_path = 1024;
    if (line.empty() || depth >= ends_.size() || ends_[depth] > longest_path) return Fit::foreign;
    ends_.resize(depth + 1);
    path_.resize(ends_.back());
    if (!path_.empty() && !path_.ends_with('/')) path_ += '/';
    // With `-f`, each line has the whole path.
    if (line.starts_with(path_)) path_.clear();
    path_ += without_link_target(line);
    ends_.push_back(path_.size());
    list(path_, number);
    return Fit::typical;
  }

 private:
  std::string path_;
  std::vector<std::size_t> ends_{0};  // In `path_`, of the root and each folder below it.
};

// `git status`, long or short, and `git diff --name-status`.
class StatusList : public ListingReader {
 public:
  explicit StatusList(std::size_t budget) : ListingReader("a status", budget) {}

  Fit read(std::string_view line, std::uint64_t number) override {
    if (line == "Changes to be committed:") return start_section("staged");
    if (line == "Changes not staged for commit:") return start_section("unstaged");
    if (line == "Untracked files:") return start_section("untracked");
    if (line == "Unmerged paths:") return start_section("unmerged");
    if (line == "Ignored files:") return start_section("ignored");
    if (line.starts_with("  (")) return Fit::possible;
    if (line.size() < 2) return Fit::foreign;
    const auto is_code = [](char c) { return contains("MADRCUT?! ", {&c, 1}); };
    if (line[0] == '\t' && !section_.empty()) {
      const auto colon =
          is_one_of(section_, {"untracked", "ignored"}) ? std::string_view::npos : line.find(':');
      if (colon == std::string_view::npos) return note(section_, line.substr(1), number);
      return note(fmt::format("{}{}", section_ == "staged" ? "staged, " : "", line.substr(1, colon - 1)),
                  trim(line.substr(colon + 1)), number);
    }
    if (!is_code(line[0])) return Fit::foreign;
    if (line.size() > 3 && is_code(line[1]) && line[2] == ' ' && line[3] != ' ' && !line.starts_with("  "))
      return note(line.substr(0, 2), line.substr(3), number);
    if (line[0] != ' ' && line.substr(1 + leading_digits(line.substr(1))).starts_with('\t'))
      return note(line.substr(0, 1), line.substr(line.rfind('\t') + 1), number);
    return Fit::foreign;
  }

  bool finish() override {
    Strings states;
    for (const auto& [state, count] : states_)
      states.push_back(fmt::format("{} {}", count, in_quotes(state)));
    outline.title += " (" + join(states, ", ") + ')';
    return !states.empty();
  }

 private:
  Fit start_section(std::string_view name) {
    section_ = name;
    return Fit::typical;
  }

  Fit note(std::string_view state, std::string_view path, std::uint64_t number) {
    constexpr std::size_t most_states = 32;
    if (const auto arrow = path.find(" -> "); arrow != std::string_view::npos) path.remove_prefix(arrow + 4);
    if (path.empty() || (states_.size() == most_states && !states_.contains(std::string(state))))
      return Fit::foreign;
    ++states_[std::string(state)];
    list(path, number, state);
    return fit_as_path(without_quotes(path)) == Fit::foreign ? Fit::possible : Fit::typical;
  }

  std::string_view section_;
  std::map<std::string, std::uint64_t> states_;
};

// `git diff --stat`.
class StatList : public ShapeReader {
 public:
  explicit StatList(std::size_t budget) : ShapeReader(Outline::Shape::lines, "a diff's statistics", budget) {}

  Fit read(std::string_view line, std::uint64_t number) override {
    const auto bar = line.starts_with(' ') ? line.rfind(" | ") : std::string_view::npos;
    if (bar == std::string_view::npos) return Fit::foreign;
    auto bars = trim(line.substr(bar + 3));
    const auto figure = take_until(bars, ' ');
    const auto path = trim(line.substr(0, bar));
    const auto count = parse_number<std::uint32_t>(figure);
    if (path.empty() ||
        (figure != "Bin" && (!count || bars.find_first_not_of("+-") != std::string_view::npos)))
      return Fit::foreign;
    outline.paths.add(after_renaming(path), {count.value_or(0)}, {number, number}, count ? "" : "binary");
    return bars.empty() && fit_as_path(path) != Fit::typical ? Fit::possible : Fit::typical;
  }

 private:
  // "a/{b => c}/d" is now a/c/d.
  static std::string after_renaming(std::string_view path) {
    const auto arrow = path.find(" => ");
    if (arrow == std::string_view::npos) return std::string(path);
    const auto open = path.rfind('{', arrow);
    auto after = path.substr(arrow + 4);
    const auto middle = take_until(after, '}');
    if (middle.empty() && after.starts_with('/')) after.remove_prefix(1);
    const auto before = open != std::string_view::npos ? path.substr(0, open)
                                                       : path.substr(0, path.starts_with(".../") ? 4 : 0);
    return fmt::format("{}{}{}", before, middle, after);
  }
};

}  // namespace

void add_listing_readers(ShapeReaders& readers, std::size_t budget) {
  readers.push_back(std::make_unique<FolderList>(budget));
  readers.push_back(std::make_unique<PathList>(budget));
  readers.push_back(std::make_unique<TreeList>(budget));
  readers.push_back(std::make_unique<StatusList>(budget));
  readers.push_back(std::make_unique<StatList>(budget));
}

}  // namespace opkit
