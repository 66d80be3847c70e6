#include "sandbox/journal/file_bytes.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "core/base/files.hpp"
#include "core/base/units.hpp"

namespace opkit {

bool copy_file_bytes(int from, int to) {
  if (ioctl(to, FICLONE, from) == 0) return true;
  ssize_t count = 1;
  while (count > 0 || (count < 0 && errno == EINTR)) count = sendfile(to, from, nullptr, gib);
  return count == 0;
}

bool have_same_bytes(const std::string& one, const std::string& other) {
  const Fd first = Fd::open(one, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  const Fd second = Fd::open(other, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  std::string left(16 * kib, '\0');
  std::string right = left;
  for (ssize_t count = 1; count > 0;) {
    count = read(first.get(), left.data(), left.size());
    if (count < 0 || read(second.get(), right.data(), right.size()) != count || left != right) return false;
  }
  return true;
}

}  // namespace opkit
