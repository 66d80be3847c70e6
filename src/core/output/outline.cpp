#include "core/output/outline.hpp"

#include <algorithm>
#include <iterator>
#include <optional>

#include "core/base/text.hpp"
#include "core/output/lines.hpp"

namespace opkit {
namespace {

std::string counts_in_words(Outline::Shape shape, const PathCounts& counts,
                            std::optional<std::uint64_t> files) {
  if (shape == Outline::Shape::listing) return counted(counts.items, "path");
  if (shape == Outline::Shape::diff) {
    return fmt::format("{} +{} -{}", files ? counted(*files, "file") : counted(counts.items, "file diff"),
                       counts.added, counts.removed);
  }
  return counted(counts.items, shape == Outline::Shape::search ? "hit" : "line") +
         (files ? " in " + counted(*files, "file") : "");
}

std::string folder_in_words(Outline::Shape shape, const PathTally::Folder& folder) {
  return counts_in_words(shape, folder.total,
                         folder.all_named ? std::optional(folder.file_count) : std::nullopt);
}

std::string file_in_words(Outline::Shape shape, std::string name, const PathTally::File& file) {
  if (shape == Outline::Shape::diff && file.counts.added + file.counts.removed > 0)
    name += fmt::format(" +{} -{}", file.counts.added, file.counts.removed);
  if (shape == Outline::Shape::search || shape == Outline::Shape::lines)
    name += " (" + counts_in_words(shape, file.counts, std::nullopt) + ')';
  return file.note.empty() ? name : name + " (" + file.note + ')';
}

// A line for each file, with its whole path.
std::string file_lines(const Outline& outline, bool numbered) {
  std::string text;
  for (const auto& [path, file] : files_in_order(outline)) {
    const auto [first, last] = file->lines;
    const auto place =
        first == last ? fmt::format(": line {}", first) : fmt::format(": lines {}-{}", first, last);
    text += marker_line(file_in_words(outline.shape, path, *file) + (numbered ? place : ""));
  }
  return text;
}

std::pair<std::uint64_t, std::string_view> largest_first(const PathCounts& counts, std::string_view name) {
  return {~(counts.items + counts.added + counts.removed), name};
}

// A line for each folder, with the folders and files that are directly in it.
class FolderLines {
 public:
  explicit FolderLines(const Outline& outline) : shape_(outline.shape), folders_(outline.paths.folders()) {
    order_.push_back(&folders_.front());
    if (!folders_.front().folders.empty()) order_[0] = &past_lone_folders(folders_.front());
    // Breadth first: the list grows while it is read.
    for (std::size_t next = 0; next < order_.size();)
      std::ranges::copy(folders_in(*order_[next++]), std::back_inserter(order_));
  }

  [[nodiscard]] const std::string& common_folder() const { return order_.front()->path; }

  [[nodiscard]] std::string whole() const {
    std::map<std::string_view, FolderLine> lines;
    for (const auto* folder : order_)
      lines[folder->path] = line(*folder, std::string::npos, std::string::npos);
    return joined(lines);
  }

  // The shallow folders come first. Each round lets a folder name more of its files.
  [[nodiscard]] std::string within(std::size_t room) const {
    std::map<std::string_view, FolderLine> lines;
    std::size_t left = room;
    for (const std::size_t for_files : {room / 32, room / 8, room}) {
      for (const auto* folder : order_) {
        FolderLine& old = lines[folder->path];
        const std::size_t most = left + old.text.size();
        const std::size_t for_items = most - std::min(most, folder->path.size() + for_the_rest);
        if (for_items == 0) continue;
        FolderLine longer = line(*folder, std::min(for_items, std::max(room / 2, for_files)), for_files);
        if ((!old.text.empty() && longer.named <= old.named) || longer.text.size() > most) continue;
        left = most - longer.text.size();
        old = std::move(longer);
      }
    }
    return joined(lines);
  }

 private:
  using Folder = PathTally::Folder;
  struct FolderLine {
    std::string text;
    std::size_t named = 0;
  };
  static constexpr std::size_t for_the_rest = 60;

  static std::string joined(const std::map<std::string_view, FolderLine>& lines) {
    std::string text;
    for (const auto& [path, line] : lines) text += line.text;
    return text;
  }

  // `find` lists a folder before what it holds.
  [[nodiscard]] bool is_listed_folder(const Folder& folder, const std::string& name) const {
    return shape_ == Outline::Shape::listing &&
           folder.folders.contains(name.ends_with('/') ? name : name + '/');
  }

  [[nodiscard]] const Folder& past_lone_folders(const Folder& start) const {
    const Folder* folder = &start;
    while (folder->folders.size() == 1 && !folder->names_lost &&
           std::ranges::all_of(folder->files,
                               [&](const auto& file) { return is_listed_folder(*folder, file.first); }))
      folder = &folders_[folder->folders.begin()->second];
    return *folder;
  }

  [[nodiscard]] std::vector<const Folder*> folders_in(const Folder& folder) const {
    std::vector<const Folder*> below;
    below.reserve(folder.folders.size());
    for (const auto& [name, index] : folder.folders) below.push_back(&past_lone_folders(folders_[index]));
    std::ranges::sort(below, {}, [](const Folder* one) { return largest_first(one->total, one->path); });
    return below;
  }

  // Where not all fit, the largest are named. Empty if none is.
  [[nodiscard]] FolderLine line(const Folder& folder, std::size_t room, std::size_t for_files) const {
    Strings items;
    PathCounts rest;
    std::uint64_t unnamed_folders = 0;
    const auto take = [&](std::string item) {
      if (item.size() + 2 > room) return false;
      room -= item.size() + 2;
      items.push_back(std::move(item));
      return true;
    };
    for (const auto* one : folders_in(folder)) {
      if (take(fmt::format("{} ({})", one->path.substr(folder.path.size()), folder_in_words(shape_, *one))))
        continue;
      rest += one->total;
      ++unnamed_folders;
    }
    room = std::min(room, for_files);
    std::vector<const std::pair<const std::string, PathTally::File>*> files;
    for (const auto& file : folder.files) {
      if (!is_listed_folder(folder, file.first)) files.push_back(&file);
    }
    std::ranges::sort(files, {},
                      [&](const auto* file) { return largest_first(file->second.counts, file->first); });
    for (const auto* file : files) {
      if (rest.items > 0 || !take(file_in_words(shape_, file->first, file->second)))
        rest += file->second.counts;
    }
    if (folder.names_lost) rest += folder.own;
    const std::size_t named = items.size();
    if (named == 0) return {};
    if (rest.items > 0) {
      items.push_back("and another " + counts_in_words(shape_, rest, std::nullopt) +
                      (unnamed_folders > 0 ? ", with " + counted(unnamed_folders, "folder") : ""));
    }
    return {marker_line((folder.path.empty() ? "./" : folder.path) + ": " + join(items, ", ")), named};
  }

  Outline::Shape shape_;
  const std::vector<Folder>& folders_;
  std::vector<const Folder*> order_;  // Breadth first.
};

std::string path_lines(const Outline& outline, std::size_t room) {
  const auto& top = outline.paths.top();
  if (top.total.items == 0 && top.file_count == 0) return {};
  if (top.all_named && outline.shape != Outline::Shape::listing) {
    for (const bool numbered : {true, false}) {
      if (auto text = file_lines(outline, numbered); text.size() <= room) return text;
    }
  }
  const FolderLines folders(outline);
  if (auto text = top.all_named ? folders.whole() : ""; !text.empty() && text.size() <= room) return text;
  std::string text = folders.within(room * 3 / 4);
  // With no room for a name, it can still say where they all are.
  const std::string place =
      folders.common_folder().empty() ? "" : marker_line("all in " + folders.common_folder());
  return text.empty() && place.size() <= room ? place : text;
}

std::string commit_lines(const Outline& outline, std::size_t room) {
  const auto rest = [&](std::uint64_t shown) {
    const auto count = outline.commit_count - shown;
    return count == 0 ? std::string() : marker_line("and another " + counted(count, "commit"));
  };
  std::string text;
  std::size_t shown = 0;
  for (; shown < outline.commits.size(); ++shown) {
    const std::string line = marker_line(outline.commits[shown]);
    if (text.size() + line.size() + rest(shown + 1).size() > room) break;
    text += line;
  }
  return shown == 0 ? text : text + rest(shown);
}

}  // namespace

std::string outline_text(const Outline& outline, std::size_t budget) {
  const auto& top = outline.paths.top();
  const auto extent = outline.is_partial ? " of the first " + counted(outline.line_count, "line") : "";
  std::string title = "outline" + extent + ": " + outline.title;
  if (top.total.items > 0) title += ", " + folder_in_words(outline.shape, top);
  if (outline.other_count > 0) title += "; " + counted(outline.other_count, "other line");
  title = marker_line(title);
  if (title.size() > budget) return {};
  const std::size_t room = budget - title.size();
  // Beside many commits, the files matter less than the commits do.
  constexpr std::size_t few_commits = 10;
  std::string commits = commit_lines(outline, room / 4);
  const std::string paths =
      path_lines(outline, outline.commit_count > few_commits ? room / 3 : room - commits.size());
  if (const std::size_t for_commits = room * 7 / 8; for_commits > paths.size() + commits.size())
    commits = commit_lines(outline, for_commits - paths.size());
  return title + commits + paths;
}

std::vector<TalliedFile> files_in_order(const Outline& outline) {
  std::vector<TalliedFile> files;
  for (const auto& folder : outline.paths.folders()) {
    for (const auto& [name, file] : folder.files) files.emplace_back(folder.path + name, &file);
  }
  std::ranges::sort(files, {}, [](const TalliedFile& file) { return file.second->lines.first; });
  return files;
}

}  // namespace opkit
