#include "sandbox/os/memory_segment.hpp"

#include <sys/shm.h>
#include <sys/stat.h>

namespace opkit {

MemorySegment::MemorySegment() : id_(shmget(IPC_PRIVATE, 1, S_IRUSR | S_IWUSR)) {}

MemorySegment::~MemorySegment() {
  if (id_ >= 0) shmctl(id_, IPC_RMID, nullptr);
}

bool can_attach_segment(int id) { return shmdt(shmat(id, nullptr, SHM_RDONLY)) == 0; }

}  // namespace opkit
