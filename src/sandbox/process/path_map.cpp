#include "sandbox/process/path_map.hpp"

#include <algorithm>

#include "sandbox/process/policy.hpp"

namespace opkit {

void PathMap::mount(const std::string& name, const std::string& folder) {
  entries_[name] = {folder};
  names_[folder] = name;
}

void PathMap::cover(const std::string& name, const std::string& copy) {
  std::erase_if(entries_, [&](const auto& entry) { return is_within(entry.first, name); });
  mount(name, copy);
  has_copies_ = true;
}

void PathMap::keep(const std::string& path) { entries_[path] = {path}; }

void PathMap::seal(const std::string& path) { entries_[path] = {on_host(path), true}; }

void PathMap::show(const std::string& path, bool exists) {
  const auto entry = entries_.find(path);
  if (exists && moves(path)) entries_.emplace(path, Entry{.on_host = path, .is_shown = true});
  if (!exists && entry != entries_.end() && entry->second.is_shown) entries_.erase(entry);
}

// Most paths lie below no mount, and that is quickly told.
const PathMap::Entries::value_type* PathMap::entry_for(std::string_view path) const {
  if (std::ranges::none_of(names_, [&](const auto& name) { return is_within(path, name.second); }))
    return nullptr;
  const auto own = entries_.find(path);
  return own != entries_.end() ? &*own : rule_above(entries_, path);
}

std::string PathMap::on_host(std::string_view path) const {
  const auto* entry = entry_for(path);
  if (entry == nullptr) return std::string(path);
  return entry->second.on_host + std::string(path.substr(entry->first.size()));
}

std::string PathMap::as_seen(std::string path) const {
  for (const auto& [other, name] : names_) {
    if (is_within(path, other)) return path.replace(0, other.size(), name);
  }
  return path;
}

bool PathMap::moves(std::string_view path) const {
  const auto* entry = entry_for(path);
  return entry != nullptr && entry->first != entry->second.on_host;
}

bool PathMap::lies_in_sealed(std::string_view path) const {
  const auto* entry = entry_for(path);
  return entry != nullptr && entry->second.is_sealed;
}

}  // namespace opkit
