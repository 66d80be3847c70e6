#include "call/preview.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/base/json.hpp"
#include "sandbox/policy/helper.hpp"
#include "sandbox/policy/placeholders.hpp"
#include "sandbox/policy/secret_files.hpp"

namespace opkit {
namespace {

constexpr std::size_t max_diffed_files = 100;
constexpr std::size_t max_diffed_size = 4 * mib;

std::string folder_to_cover(const Site& site, std::string path) {
  if (is_within(path, site.workspace)) return site.workspace;
  while (!is_folder(path)) path = std::string(parent_of(path));
  return path;
}

void copy_mode(const std::string& from, const std::string& to) {
  if (const auto status = status_of(from)) chmod(to.c_str(), status->st_mode & ALLPERMS);
}

// A changed file's line of a diff, which a line break in its name must not split.
std::string diff_label(std::string_view side, const std::string& name) {
  const std::string label = join_path(side, name);
  return name.find_first_of("\n\t") == std::string::npos ? label : dump_json(label);
}

// What `diff` does not show.
std::string metadata_diff(const Change& change, const std::string& label) {
  const auto after = link_status_of(change.copy);
  const auto before = link_status_of(change.path);
  std::error_code ignored;
  if (after && S_ISLNK(after->st_mode))
    return fmt::format("{}: link to {}\n", label,
                       dump_json(std::filesystem::read_symlink(change.copy, ignored).string()));
  if (change.kind != ChangeKind::modified || !before || !S_ISREG(before->st_mode) || !after ||
      before->st_mode == after->st_mode) {
    return {};
  }
  return fmt::format("{}: mode {:o} becomes {:o}\n", label, before->st_mode & ALLPERMS,
                     after->st_mode & ALLPERMS);
}

bool is_regular(const std::string& path) {
  const auto status = link_status_of(path);
  return status && S_ISREG(status->st_mode);
}

// The two sides are masked before they are compared, as a diff would split a secret of several lines.
Result<std::string> content_diff(const Site& site, const Change& change, const std::string& name,
                                 const Masker& masker, const std::string& scratch) {
  const std::array<std::pair<const char*, std::string>, 2> sides{
      {{"a", change.kind == ChangeKind::added ? "" : change.path}, {"b", change.copy}}};
  if (!is_regular(sides[0].second) && !is_regular(sides[1].second)) return {};
  HelperCall call{.argv = {"diff", "-u"}, .max_output = 4 * max_diffed_size};
  for (const auto& [side, path] : sides) {
    const bool present = is_regular(path);
    const std::string& masked = call.read.emplace_back(join_path(scratch, side));
    const auto copied =
        (present ? read_file(path, max_diffed_size) : std::string()).and_then([&](const std::string& text) {
          return replace_file(masked, masker.mask(text));
        });
    if (!copied)
      return fail(copied.error().outcome, "it is unreadable, or over " + format_size(max_diffed_size));
    call.argv.push_back("--label=" + (present ? diff_label(side, name) : "/dev/null"));
  }
  call.argv.insert(call.argv.end(), call.read.begin(), call.read.end());
  return run_helper(site, call).map([](const HelperOutput& output) { return output.out; });
}

// The policy knows only the files that were there before. A new .env file is as secret as an old one.
bool is_secret(const Policy& policy, const Change& change) {
  return policy.access_to(change.path) == Access::hidden ||
         (change.kind == ChangeKind::added && is_secret_name(name_of(change.path)));
}

std::string diff_of(const Site& site, const Change& change, const Masker& masker,
                    const std::string& scratch) {
  const std::string name = masker.mask(spell_path(site, change.path));
  const std::string label = diff_label("b", name);
  const auto diff = content_diff(site, change, name, masker, scratch);
  return masker.mask(metadata_diff(change, label)) +
         (diff ? *diff : fmt::format("{}: no diff, as {}\n", label, diff.error().message));
}

}  // namespace

Result<Preview> Preview::begin(const Site& site, const Reach& reach, Policy& policy,
                               std::set<std::string> folders) {
  auto scratch = ScratchFolder::make(site);
  if (!scratch) return fail(scratch.error());
  Preview preview(std::move(*scratch));
  policy.paths.erase(std::exchange(policy.cache, {}));
  for (auto& [path, access] : policy.paths) {
    if (access == Access::connect) access = Access::hidden;
    if (access == Access::write) folders.insert(folder_to_cover(site, path));
  }
  for (const auto& folder : folders) {
    const auto covers = [&](const Overlay& overlay) { return is_within(folder, overlay.folder); };
    if (std::ranges::any_of(policy.overlays, covers)) continue;
    if (auto added = preview.add_overlay(folder, policy); !added) return fail(added.error());
  }
  for (const auto& grant : reach.paths) {
    if (is_left_to_the_command(reach, grant)) continue;
    for (const auto& overlay : policy.overlays) {
      if (!needs_placeholder(grant) || !is_within(grant.path, overlay.folder)) continue;
      if (auto added = preview.add_placeholder(overlay, grant.path, grant.is_file); !added)
        return fail(added.error());
    }
  }
  return preview;
}

Result<void> Preview::add_overlay(const std::string& folder, Policy& policy) {
  const std::string base = fmt::format("{}/{}", scratch_.path(), policy.overlays.size());
  const Overlay& overlay = policy.overlays.emplace_back(Overlay{folder, base + "/upper", base + "/work"});
  return make_folders(overlay.upper).and_then([&] { return make_folders(overlay.work); }).map([&] {
    copy_mode(folder, overlay.upper);
  });
}

Result<void> Preview::add_placeholder(const Overlay& overlay, const std::string& path, bool is_file) {
  const auto in_upper = [&](std::string_view lower) {
    return normal_path(join_path(overlay.upper, relative_to(lower, overlay.folder)));
  };
  if (auto made = make_placeholder(in_upper(path), is_file); !made) return made;
  for (std::string_view above = parent_of(path); above != overlay.folder; above = parent_of(above))
    copy_mode(std::string(above), in_upper(above));
  placeholders_.push_back(path);
  return {};
}

void Preview::report(const Site& site, const Policy& policy, const Masker& masker, std::size_t budget,
                     CallResult& result) const {
  std::vector<Change> changes;
  for (const auto& overlay : policy.overlays) find_changes(overlay, changes);
  std::erase_if(changes, [&](const Change& change) {
    return std::ranges::count(placeholders_, change.path) > 0 &&
           (is_folder(change.copy) || is_untouched_placeholder(change.copy));
  });
  std::ranges::sort(changes, {}, [](const Change& change) { return std::tie(change.path, change.kind); });

  std::vector<FileChange> listed;
  std::string diff;
  std::size_t size = 0;
  bool diff_cut = false;
  for (const auto& change : changes) {
    FileChange entry{masker.mask(spell_path(site, change.path)), change.kind};
    size += dump_json(changes_json({{entry}})).size() - 1;
    if (size >= budget) break;
    listed.push_back(std::move(entry));
    diff_cut = diff_cut || diff.size() > budget || listed.size() > max_diffed_files;
    if (!diff_cut && !is_secret(policy, change))
      diff += to_utf8(diff_of(site, change, masker, scratch_.path()));
  }
  if (listed.size() < changes.size()) {
    result.notes.push_back(fmt::format("only {} of {} changes are listed", listed.size(), changes.size()));
  }
  if (diff_cut || diff.size() > budget) result.notes.emplace_back("only the start of the diff is shown");
  const std::size_t omitted = changes.size() - listed.size();
  result.changes = {std::move(listed), omitted, std::string(utf8_head(diff, budget))};
}

}  // namespace opkit
