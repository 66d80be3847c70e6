#pragma once

#include <algorithm>

#include "sandbox/linux/trapped_calls.hpp"

// The system calls that take or give a path and neither read nor change a file. At the basic level they go to
// the broker, which gives /tmp its meaning.
namespace opkit {

enum class Query : std::uint8_t {
  status,
  extended_status,
  file_system,
  access,
  link_text,
  attribute,
  attribute_names,
  current_folder,
  // Only the caller itself can perform the rest.
  enter,
  run,
  watch,
  open_path,
};

struct PathQuery {
  long number;
  Query query;
  /// In the notation of `trapped_calls`, with `s` for an argument that is not read.
  std::string_view arguments;
  int flags = 0;
};

inline constexpr auto path_queries = std::to_array<PathQuery>({
    {SYS_newfstatat, Query::status, "dpso"},
    {SYS_statx, Query::extended_status, "dpo"},
    {SYS_statfs, Query::file_system, "p"},
    {SYS_faccessat, Query::access, "dpm"},
    {SYS_faccessat2, Query::access, "dpmo"},
    {SYS_readlinkat, Query::link_text, "dp", AT_SYMLINK_NOFOLLOW},
    {SYS_getxattr, Query::attribute, "pn"},
    {SYS_lgetxattr, Query::attribute, "pn", AT_SYMLINK_NOFOLLOW},
    {SYS_listxattr, Query::attribute_names, "p"},
    {SYS_llistxattr, Query::attribute_names, "p", AT_SYMLINK_NOFOLLOW},
    {SYS_getcwd, Query::current_folder, ""},
    {SYS_chdir, Query::enter, "p"},
    {SYS_execve, Query::run, "p"},
    {SYS_execveat, Query::run, "dpsso"},
    {SYS_inotify_add_watch, Query::watch, "spo"},
    {SYS_openat, Query::open_path, "dpo"},
#ifdef SYS_open
    {SYS_open, Query::open_path, "po"},
    {SYS_stat, Query::status, "p"},
    {SYS_lstat, Query::status, "p", AT_SYMLINK_NOFOLLOW},
    {SYS_access, Query::access, "pm"},
    {SYS_readlink, Query::link_text, "p", AT_SYMLINK_NOFOLLOW},
#endif
});

/// `getxattrat`, `listxattrat` and `file_getattr`, for which programs fall back to the above.
inline constexpr auto newer_path_queries = std::to_array<long>({464, 465, 468});

/// The broker has a caller repeat these with the host's path, and with `untrapped_open` as the fifth
/// argument. So it is with an `openat` that has O_PATH.
inline constexpr auto repeated_calls = std::to_array<long>({SYS_chdir, SYS_execve, SYS_inotify_add_watch});

/// Null for any other call, and for an open without O_PATH.
inline const PathQuery* path_query_of(long number, const std::array<std::uint64_t, 6>& arguments) {
  const auto* call = std::ranges::find(path_queries, number, &PathQuery::number);
  if (call == path_queries.end()) return nullptr;
  return call->query != Query::open_path || (arguments.at(call->arguments.find('o')) & O_PATH) != 0 ? call
                                                                                                    : nullptr;
}

}  // namespace opkit
