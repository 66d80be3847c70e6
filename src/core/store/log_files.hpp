#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/files.hpp"
#include "core/store/context.hpp"

// Lines are added to log.jsonl. Once that is full it becomes logs/NUMBER.jsonl, and the oldest of those goes.
namespace opkit {

std::string log_path(const Context& context);

/// Safe beside other writers.
Result<void> append_to_log(const Context& context, std::string_view line);

struct LogFile {
  std::uint64_t number = 0;  ///< For log.jsonl, the one that it will get.
  std::string path;
  Fd fd;
  std::uint64_t size = 0;
};

/// Newest first, and each once, even if the log is rotated meanwhile.
Result<std::vector<LogFile>> open_log_files(const Context& context);

}  // namespace opkit
