#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace opkit {

/// The name that `ps` shows for this process.
void set_process_name(const char* name);

/// Such as "SIGKILL". Empty for a signal that has no name.
std::string signal_name(int number);

/// Equal for two processes exactly if a process id means the same to both.
std::string process_id_scope();

/// The file in which processes share the memory of that name.
std::string shared_memory_path(const std::string& name);

enum class ProcessDetail : std::uint8_t { command_line, environment, limits };

/// Whether this process may read that of another.
bool can_inspect_process(pid_t pid, ProcessDetail detail);

}  // namespace opkit
