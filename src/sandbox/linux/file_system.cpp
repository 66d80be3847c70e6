#include "sandbox/os/file_system.hpp"

#include <sys/sendfile.h>
#include <sys/xattr.h>

#include <cerrno>

#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit {

bool is_whiteout(const FileStatus& status) { return S_ISCHR(status.st_mode) && status.st_rdev == 0; }

Result<bool> is_opaque(const std::string& folder) {
  char mark = 0;
  if (lgetxattr(folder.c_str(), "user.overlay.opaque", &mark, 1) >= 0 || errno == ENODATA || errno == ENOTSUP)
    return mark == 'y';
  return fail(Outcome::unavailable, fmt::format("cannot look at {}: {}", folder, error_text(errno)));
}

bool copy_bytes(int from, int to) {
  ssize_t count = 1;
  while (count > 0) count = sendfile(to, from, nullptr, gib);
  return count == 0;
}

}  // namespace opkit
