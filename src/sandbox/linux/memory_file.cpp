#include "sandbox/os/memory_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>

namespace opkit {

Fd inheritable_memory_file(std::string_view content, int lowest) {
  const Fd memory(memfd_create("opkit", MFD_CLOEXEC));
  if (!memory || !write_all(memory.get(), content) || fcntl(memory.get(), F_SETFL, O_APPEND) != 0) return {};
  return Fd(fcntl(memory.get(), F_DUPFD, lowest));
}

}  // namespace opkit
