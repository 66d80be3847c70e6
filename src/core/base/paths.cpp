#include "core/base/paths.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "core/base/text.hpp"

namespace opkit {
namespace {

std::optional<std::string> resolve_from(std::string resolved, std::string_view rest, int& links_left) {
  if (rest.starts_with('/')) resolved = "/";
  for (const auto name : split(rest, '/')) {
    if (name == ".") continue;
    if (name == "..") {
      resolved = std::string(parent_of(resolved));
      continue;
    }
    std::string next = join_path(resolved, name);
    std::array<char, PATH_MAX> target;  // NOLINT(*-member-init): filled by readlink
    const auto length = readlink(next.c_str(), target.data(), target.size());
    if (length < 0) {
      // After any other error it may be a link. What is closed to this user leads nowhere.
      if (errno != EINVAL && errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != ENAMETOOLONG)
        return std::nullopt;
      resolved = std::move(next);
      continue;
    }
    const std::string_view way(target.data(), length);
    auto followed = --links_left < 0 ? std::nullopt : resolve_from(resolved, way, links_left);
    if (!followed) return std::nullopt;
    resolved = std::move(*followed);
  }
  return resolved;
}

}  // namespace

std::string join_path(std::string_view folder, std::string_view name) {
  if (name.starts_with('/')) return std::string(name);
  std::string path;
  path.reserve(folder.size() + name.size() + 1);
  path += folder;
  if (!name.empty() && !folder.empty() && !folder.ends_with('/')) path += '/';
  path += name;
  return path;
}

std::string_view parent_of(std::string_view path) {
  const auto slash = path.rfind('/');
  if (slash == std::string_view::npos) return {};
  return path.substr(0, std::max<std::size_t>(slash, 1));
}

std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_within(std::string_view path, std::string_view folder) {
  if (folder.empty() || !path.starts_with(folder)) return false;
  return path.size() == folder.size() || folder == "/" || path[folder.size()] == '/';
}

std::string relative_to(std::string_view path, std::string_view folder) {
  if (!is_within(path, folder)) return std::string(path);
  if (path == folder) return ".";
  return std::string(path.substr(folder == "/" ? 1 : folder.size() + 1));
}

std::string normal_path(std::string_view path) {
  std::string normal = "/";
  for (const auto name : split(path, '/')) {
    if (name == "..") {
      normal.resize(parent_of(normal).size());
    } else if (name != ".") {
      normal = join_path(normal, name);
    }
  }
  return normal;
}

std::optional<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> buffer;  // NOLINT(*-member-init): filled by realpath
  if (realpath(path.c_str(), buffer.data()) == nullptr) return std::nullopt;
  return buffer.data();
}

std::optional<std::string> resolve_path(std::string_view path, const std::string& from) {
  int links_left = 40;
  return resolve_from(from, path, links_left);
}

}  // namespace opkit
