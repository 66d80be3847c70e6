#include "call/view/view.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "call/view/copy.hpp"
#include "sandbox/os/file_clock.hpp"
#include "sandbox/os/file_system.hpp"

namespace opkit {
namespace {

bool has_link_above(const std::string& path) {
  const std::string parent(parent_of(path));
  return resolve_path(parent) != parent;
}

Fd open_to_lock(const std::string& folder) { return Fd::open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW); }

// This file is made once the folder is locked. It tells a copy from a folder that is only named like one.
std::string copy_marker(const std::string& folder) { return join_path(folder, name_of(folder)) + ".copy"; }

void remove_abandoned_copies(const Context& context, const std::string& temp, std::string_view prefix) {
  for (const auto& entry : list_folder(temp).value_or(FolderEntries())) {  // Tidying up may be skipped.
    if (!entry.name.starts_with(prefix)) continue;
    const std::string path = join_path(temp, entry.name);
    const Fd folder = open_to_lock(path);
    FileStatus status{};
    if (!folder || fstat(folder.get(), &status) != 0 || status.st_uid != geteuid()) continue;
    if (exists(copy_marker(path)) && !is_within(context.workspace, path) &&
        flock(folder.get(), LOCK_EX | LOCK_NB) == 0)
      remove_tree(path);
  }
}

// Looks up the real state of each entry of an upper folder, and of all that such an entry hides.
Result<void> add_real_states(const Overlay& layer, const Snapshot& upper, Snapshot& real) {
  for (const auto& [path, state] : upper) {  // A folder comes before what it holds.
    const bool may_exist = path == layer.folder || real[std::string(parent_of(path))].is_folder();
    if (!real.try_emplace(path).second || !may_exist) continue;
    const auto found = state_of(path);
    if (!found) return fail(found.error());
    real[path] = *found;
    if (!found->is_folder()) continue;
    const Result<bool> hides_all = state.is_folder() ? is_opaque(state.source) : true;
    if (!hides_all) return fail(hides_all.error());
    if (auto added = *hides_all ? add_tree(real, path, path, ClosedFolders::fail) : Result<void>(); !added)
      return added;
  }
  return {};
}

// The rules for what may be written, and for all within that.
Policy only_written(const Policy& policy) {
  Policy written;
  for (const auto& [path, access] : policy.paths) {
    if (access == Access::write || rule_above(written.paths, path) != nullptr) written.paths[path] = access;
  }
  return written;
}

}  // namespace

Result<View> View::overlay(const Context& context, const std::set<std::string>& folders) {
  auto scratch = ScratchFolder::make(context);
  if (!scratch) return fail(scratch.error());
  View view(context);
  view.scratch_ = std::make_unique<ScratchFolder>(std::move(*scratch));
  for (const auto& folder : folders) {
    if (!view.place_of(folder).empty()) continue;
    const std::string base = fmt::format("{}/{}", view.scratch_->path(), view.layers_.size());
    view.layers_.push_back({folder, base + "/upper", base + "/work"});
    if (auto made = view.make_folders_for(folder); !made) return fail(made.error());
  }
  return view;
}

Result<View> View::private_copy(const Context& context, const std::string& folder) {
  auto view = overlay(context, {});
  if (auto made =
          view.and_then([&](View& empty) { return empty.start_copy(folder, empty.scratch_->path()); });
      !made)
    return fail(made.error());
  return view;
}

Result<View> View::temporary_copy(const Context& context, const std::string& folder,
                                  std::string_view prefix) {
  const std::string parent = temp_root(context.variable("TMPDIR"));
  remove_abandoned_copies(context, parent, prefix);
  auto temp = TempFolder::make(prefix, parent);
  if (!temp)
    return fail(Outcome::unavailable, temp.error().message, "set TMPDIR to a folder that you can write");
  View view(context);
  view.temp_ = std::move(*temp);
  view.lock_ = open_to_lock(view.temp_.path());
  if (flock(view.lock_.get(), LOCK_EX) == 0) Fd::open(copy_marker(view.temp_.path()), O_WRONLY | O_CREAT);
  if (auto made = view.start_copy(folder, view.temp_.path()); !made) return fail(made.error());
  return view;
}

Result<void> View::start_copy(const std::string& folder, const std::string& parent) {
  is_copy_ = true;
  layers_ = {{.folder = folder, .upper = join_path(parent, name_of(folder))}};
  return make_folders(layers_[0].upper);
}

Result<void> View::fill(const Policy& shown, const View* spent) {
  const Overlay& layer = layers_.at(0);
  SpentCopy parts;
  // A spent copy that cannot be scanned is not used, which only costs time.
  if (const auto left = spent != nullptr ? spent->scan() : Scan{}; left && !left->now.empty()) {
    parts.root = spent->layers_.at(0).upper;
    for (const auto& [path, state] : left->now) {
      if (!spent->marked_.contains(path)) parts.touched.insert(path);
    }
    for (const auto& [path, state] : spent->marked_) {
      const auto now = left->now.find(path);
      if (now == left->now.end() || !now->second.is_untouched_since(state)) parts.touched.insert(path);
    }
  }
  return copy_folder(layer.folder, shown, layer.upper, parts).and_then([&] { return mark_copies(); });
}

Result<void> View::fill_overlays(const Policy& shown) {
  is_copy_ = true;
  marked_.clear();
  const Policy written = only_written(shown);
  for (const auto& layer : layers_) {
    if (auto copied =
            copy_to_cover(layer.folder, layer.folder == context_.workspace ? shown : written, layer.upper);
        !copied)
      return copied;
  }
  return mark_copies();
}

Result<void> View::mark_copies() {
  for (const auto& layer : layers_) {
    if (auto added = add_tree(marked_, layer.upper, layer.folder, ClosedFolders::open); !added) return added;
  }
  // The real files keep the first content, so none has to be read until its copy is touched.
  for (auto& [path, state] : marked_) state.source = path;
  await_file_clock(std::chrono::system_clock::now());
  return {};
}

// An overlay shows the upper folder's mode, so that must be the real one's.
Result<void> View::make_folders_for(const std::string& folder) const {
  const std::string place = place_of(folder);
  if (place.empty() || is_folder(place)) return {};
  const auto real = look_up(folder);
  if (!real) return fail(real.error());
  return make_folders_for(std::string(parent_of(folder)))
      .and_then([&] { return make_folders(place); })
      .map([&] { chmod(place.c_str(), *real ? ((*real)->st_mode & ALLPERMS) | S_IRWXU : 0755); });
}

Result<void> View::add_files(const Files& files) {
  for (const auto& [name, content] : files) {
    const std::string path = join_path(context_.workspace, name);
    const std::string place = place_of(path);
    const std::string seen = join_path(root(), name);
    if (has_link_above(seen) || has_link_above(place) || is_folder(seen)) {
      return fail(Outcome::bad_config,
                  fmt::format("the file {} is a folder or lies behind a link", in_quotes(name)),
                  "give it another path");
    }
    unlink(place.c_str());
    auto written = make_folders_for(std::string(parent_of(path)));
    if (written) written = write_runnable(place, content, content.starts_with("#!") ? 0755 : 0644);
    if (!written) return written;
  }
  return {};
}

Result<View::Scan> View::scan() const {
  Scan found;
  for (const auto& layer : layers_) {
    Snapshot upper;
    auto added = add_tree(upper, layer.upper, layer.folder, ClosedFolders::open);
    if (added && !is_copy_) added = add_real_states(layer, upper, found.real);
    if (!added) return fail(added.error());
    found.now.merge(upper);
  }
  for (auto& [path, state] : found.now) {
    if (is_whiteout(state.status)) state = {};
  }
  for (const auto& [path, state] : found.real) found.now.try_emplace(path);
  return found;
}

Result<void> View::mark() {
  auto found = scan();
  if (!found) return fail(found.error());
  for (const auto& [path, state] : marked_) found->now.try_emplace(path);
  for (auto& [path, state] : found->now) {
    if (FileState& earlier = marked_[path]; !state.is_untouched_since(earlier)) (earlier = state).pin();
  }
  return {};
}

Result<std::vector<Change>> View::changes(TypeChanges type_changes,
                                          const std::function<bool(const std::string&)>& is_ignored) const {
  auto found = scan();
  if (!found) return fail(found.error());
  Snapshot before = marked_;
  before.merge(found->real);
  for (Snapshot* side : {&before, &found->now})
    std::erase_if(*side, [&](const auto& entry) { return is_ignored && is_ignored(entry.first); });
  return compare_snapshots(before, found->now, type_changes);
}

Result<FileState> View::state_now(const std::string& path) const {
  if (!is_copy_) {
    const auto found = scan();
    if (!found) return fail(found.error());
    if (found->now.contains(path)) return found->now.at(path);
  }
  const std::string place = is_copy_ ? place_of(path) : path;
  if (has_link_above(place)) return FileState{};
  return state_of(place);
}

Result<std::string> View::read(const std::string& name, std::size_t limit, const Policy& policy) const {
  const std::string path = normal_path(join_path(context_.workspace, name));
  const auto state = is_within(path, context_.workspace) ? state_now(path) : FileState{};
  if (!state) return fail(state.error());
  if (!state->exists() || (state->source == path && policy.access_to(path) == Access::hidden))
    return fail(Outcome::not_found, "there is no such file");
  if (!S_ISREG(state->status.st_mode)) return fail(Outcome::invalid, "it is not a regular file");
  auto content = read_file(state->source, limit);
  if (!content) return fail(content.error().outcome, "it is unreadable, or over " + format_size(limit));
  return content;
}

Context View::context() const {
  Context there = context_;
  there.start = there.workspace = root();
  return there;
}

std::string View::place_of(const std::string& path) const {
  for (const auto& layer : layers_) {
    if (is_within(path, layer.folder))
      return normal_path(join_path(layer.upper, relative_to(path, layer.folder)));
  }
  return {};
}

}  // namespace opkit
