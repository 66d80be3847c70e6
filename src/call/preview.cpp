#include "call/preview.hpp"

#include <algorithm>
#include <set>

#include "base/json.hpp"
#include "policy/helper.hpp"
#include "policy/write_watch.hpp"

namespace opkit {
namespace {

constexpr std::size_t max_diffed_files = 100;

std::string folder_to_cover(const Site& site, std::string path) {
  if (is_within(path, site.workspace)) return site.workspace;
  while (!is_folder(path)) path = std::string(parent_of(path));
  return path;
}

void copy_mode(const std::string& from, const std::string& to) {
  if (const auto status = status_of(from)) chmod(to.c_str(), status->st_mode & ALLPERMS);
}

std::string diff_of(const Site& site, const Change& change) {
  const auto side = [](const std::string& path) -> std::optional<std::string> {
    const auto status = path.empty() ? std::nullopt : link_status_of(path);
    if (!status) return "/dev/null";
    return S_ISREG(status->st_mode) ? std::optional(path) : std::nullopt;
  };
  const auto before = side(change.kind == ChangeKind::added ? "" : change.path);
  const auto after = side(change.copy);
  if (!before || !after) return {};
  const std::string name = spell_path(site, change.path);
  const auto label = [&](const std::string& file, std::string_view prefix) {
    return file == "/dev/null" ? file : join_path(prefix, name);
  };
  HelperCall call{.argv = {"diff", "-u", "--label", label(*before, "a"), "--label", label(*after, "b"), "--",
                           *before, *after},
                  .max_output = 4 * mib};
  for (const auto& file : {*before, *after}) {
    if (file != "/dev/null") call.read.push_back(file);
  }
  const auto diff = run_helper(site, call);
  return diff ? diff->out : fmt::format("no diff of {}: {}\n", name, diff.error().message);
}

}  // namespace

Result<Preview> Preview::begin(const Site& site, const Reach& reach, Policy& policy) {
  auto scratch = ScratchFolder::make(site);
  if (!scratch) return fail(scratch.error());
  Preview preview(std::move(*scratch));
  policy.paths.erase(std::exchange(policy.cache, {}));
  std::set<std::string> folders;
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
  std::ranges::sort(changes, {}, &Change::path);

  Json listed = Json::array();
  std::string diff;
  std::size_t size = 0;
  bool diff_cut = false;
  for (const auto& change : changes) {
    if (size > budget) break;
    listed.push_back(
        {{"path", masker.mask(spell_path(site, change.path))}, {"change", name_of(change.kind)}});
    size += dump_json(listed.back()).size();
    diff_cut = diff_cut || diff.size() > budget || listed.size() > max_diffed_files;
    if (!diff_cut && policy.access_to(change.path) != Access::hidden)
      diff += to_utf8(masker.mask(diff_of(site, change)));
  }
  if (listed.size() < changes.size()) {
    result.details["changes_omitted"] = changes.size() - listed.size();
    result.notes.push_back(fmt::format("only {} of {} changes are listed", listed.size(), changes.size()));
  }
  if (diff_cut || diff.size() > budget) result.notes.emplace_back("only the start of the diff is shown");
  result.details["changes"] = std::move(listed);
  result.details["diff"] = utf8_head(diff, budget);
}

}  // namespace opkit
