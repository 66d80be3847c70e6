#pragma once

#include <sys/types.h>

#include <cstdint>

// Another process's memory, also where a container forbids the system calls for that, as Docker 20 does.
// Both give the bytes copied, which stop short at memory that is not mapped, or -1 with errno set: EFAULT,
// ESRCH, or EPERM where the process is closed to this one.
namespace opkit {

ssize_t read_process_memory(pid_t thread, std::uint64_t address, void* to, std::size_t size);
ssize_t write_process_memory(pid_t thread, std::uint64_t address, const void* from, std::size_t size);

}  // namespace opkit
