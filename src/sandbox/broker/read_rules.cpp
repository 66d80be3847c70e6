#include "sandbox/broker/read_rules.hpp"

#include <algorithm>

#include "core/base/scanning.hpp"
#include "sandbox/broker/process_files.hpp"
#include "sandbox/broker/separation.hpp"
#include "sandbox/linux/layout.hpp"

namespace opkit::broker {

ReadRules::ReadRules(const Setting& setting, const Gate& gate, const HarmlessFiles& harmless)
    : setting_(setting), gate_(gate), harmless_(harmless) {
  constexpr std::size_t most_held = 128;
  if (!setting.paths) return;
  for (const auto& [path, zone] : setting.rules.zones) {
    if (zone != Zone::hidden) continue;
    for (auto above = parent_of(path); above.size() > 1; above = parent_of(above))
      folders_above_hidden_.emplace(above);
    if (!setting.serves_reads || held_.size() == most_held) continue;
    Fd file = Fd::open(path, O_PATH | O_NOFOLLOW);
    FileStatus status{};
    if (fstat(file.get(), &status) != 0 || S_ISDIR(status.st_mode)) continue;
    hidden_files_.emplace(status.st_dev, status.st_ino);
    held_.push_back(std::move(file));
    folders_with_hidden_.emplace(parent_of(path));
  }
  for (const auto& folder : folders_with_hidden_) {
    for (const auto& entry : readable_entries(folder)) {
      if (is_secret_name(entry.name)) shown_beside_.insert(join_path(folder, entry.name));
    }
  }
}

bool ReadRules::allows(const std::string& path) const {
  return zone_of(setting_.rules, path) != Zone::hidden || gate_.is_writable(path);
}

bool ReadRules::hides(const std::string& path, const FileStatus& status) const {
  return is_hidden_file(status) ||
         (folders_with_hidden_.contains(parent_of(path)) && is_secret_name(name_of(path)) &&
          S_ISREG(status.st_mode) && !shown_beside_.contains(path) && !harmless_.was_written(path));
}

// A descriptor proves no right, as one with O_PATH can be had of any file.
bool ReadRules::allows(const Place& place) const {
  const FileStatus& status = *place.status;
  if (std::ranges::count(setting_.given_files, std::pair(status.st_dev, status.st_ino)) != 0) return true;
  if (!place.nameless) {
    if (is_within(place.path, "/proc")) return may_read_in_proc(place.path, setting_.separation->kinship);
    return is_common_device(place.path) || (allows(place.path) && !hides(place.path, status));
  }
  if (!place.path.starts_with('/') || place.path.starts_with("/memfd:")) return true;
  constexpr std::string_view removed = " (deleted)";
  if (!place.path.ends_with(removed) || is_within(place.path, "/proc")) return false;
  const std::string former = place.path.substr(0, place.path.size() - removed.size());
  const std::string seen = setting_.paths->as_seen(former);
  return setting_.paths->on_host(seen) == former && allows(seen) && !hides(seen, status) &&
         !setting_.stand_ins.contains(seen);
}

bool ReadRules::leads_to_hidden(const std::string& folder) const {
  return folders_above_hidden_.contains(folder);
}

bool ReadRules::is_of_system(const std::string& text) const {
  if (!text.starts_with('/')) return false;
  const std::string path = normal_path(text);
  if (path == "/etc/mtab") return false;  // It leads into /proc, which only the broker opens.
  const auto has_system_top = [](std::string_view whole) {
    whole.remove_prefix(1);
    return is_one_of(take_until(whole, '/'), {"usr", "lib", "lib64", "bin", "sbin", "etc", "sys"});
  };
  if (!has_system_top(text) || !has_system_top(path) || is_within(path, setting_.rules.workspace) ||
      leads_to_hidden(path))
    return false;
  const Zone zone = zone_of(setting_.rules, path);
  return zone == Zone::read_only || zone == Zone::hidden;
}

bool is_common_device(std::string_view path) {
  return std::ranges::any_of(common_nodes, [&](const bare::Node& node) {
    return node.kind == bare::NodeKind::file && path == node.path;
  });
}

}  // namespace opkit::broker
