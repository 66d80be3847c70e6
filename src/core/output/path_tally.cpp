#include "core/output/path_tally.hpp"

#include <algorithm>

namespace opkit {

PathTally::PathTally(std::size_t budget)
    : folders_(1), names_left_(std::clamp<std::size_t>(budget / 4, 4096, 65'536)) {}

void PathTally::add(std::string_view path, const PathCounts& counts, LineSpan lines, std::string_view note) {
  // A listed folder's own slash is part of its name.
  const auto name = path.substr(path.substr(0, path.size() - 1).rfind('/') + 1);
  if (const auto above = path.substr(0, path.size() - name.size()); above != entered_) enter(above);
  Folder& folder = folders_[current_];
  folder.own += counts;
  if (folder.names_lost) return;
  auto file = folder.files.find(name);
  if (file == folder.files.end()) {
    if (names_left_ == 0) return lose_names(folder);
    --names_left_;
    file = folder.files.emplace(name, File{{}, lines, std::string(note)}).first;
  }
  file->second.counts += counts;
}

void PathTally::enter(std::string_view folder) {
  constexpr std::size_t most_at_one_depth = 1024;
  entered_ = folder;
  current_ = 0;
  for (std::size_t depth = 0, end = 0; end < folder.size(); ++depth) {
    const auto name = folder.substr(end, folder.find('/', end) + 1 - end);
    end += name.size();
    if (const auto known = folders_[current_].folders.find(name); known != folders_[current_].folders.end()) {
      current_ = known->second;
      continue;
    }
    if (depth == most_depth || folders_at_depth_.at(depth) == most_at_one_depth)
      return lose_names(folders_[current_]);
    ++folders_at_depth_.at(depth);
    folders_[current_].folders.emplace(name, folders_.size());
    current_ = folders_.size();
    folders_.push_back({.path = std::string(folder.substr(0, end))});
  }
}

void PathTally::lose_names(Folder& folder) {
  names_left_ += folder.files.size();
  folder.files.clear();
  folder.names_lost = true;
}

void PathTally::finish() {
  // A folder comes after the one that holds it.
  for (auto i = folders_.size(); i-- > 0;) {
    Folder& folder = folders_[i];
    folder.total = folder.own;
    folder.file_count = folder.files.size();
    folder.all_named = !folder.names_lost;
    for (const auto& [name, index] : folder.folders) {
      folder.total += folders_[index].total;
      folder.file_count += folders_[index].file_count;
      folder.all_named = folder.all_named && folders_[index].all_named;
    }
  }
}

}  // namespace opkit
