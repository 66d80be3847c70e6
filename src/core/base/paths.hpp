#pragma once

#include <optional>
#include <string>
#include <string_view>

// Paths are plain strings. Unless said otherwise they are absolute, with no "." or ".." and no final "/".
namespace opkit {

/// `name` itself where it is absolute.
std::string join_path(std::string_view folder, std::string_view name);
std::string_view parent_of(std::string_view path);
std::string_view name_of(std::string_view path);

/// Whether `path` is `folder` or lies below it, by their spelling alone.
bool is_within(std::string_view path, std::string_view folder);
/// Relative where `path` is within `folder` ("." for itself), else unchanged.
std::string relative_to(std::string_view path, std::string_view folder);
/// Removes ".", ".." and doubled slashes without looking at the disk.
std::string normal_path(std::string_view path);

/// With every link followed; nothing where the path does not exist.
std::optional<std::string> real_path(const std::string& path);
/// Where `path` is, or would be if it were created: dangling links are followed too.
/// Nothing for a loop of links, or if a look-up fails.
/// A relative path starts at `from`, which is resolved already.
std::optional<std::string> resolve_path(std::string_view path, const std::string& from = "/");

}  // namespace opkit
