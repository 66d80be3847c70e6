#include "core/store/log_files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

constexpr off_t full_log_bytes = 8 * mib;
constexpr std::size_t full_logs_kept = 4;

std::string full_logs_folder(const Context& context) { return context.workspace_state + "/logs"; }

std::string full_log_path(const Context& context, std::uint64_t number) {
  return fmt::format("{}/{}.jsonl", full_logs_folder(context), number);
}

tl::unexpected<Error> log_fault(std::string_view verb, const std::string& path) {
  return fail(Outcome::unavailable, fmt::format("cannot {} {}: {}", verb, path, error_text(errno)));
}

// Newest first.
Result<std::vector<std::uint64_t>> full_log_numbers(const Context& context) {
  return list_folder(full_logs_folder(context)).map([](const FolderEntries& entries) {
    std::vector<std::uint64_t> numbers;
    for (const auto& entry : entries) {
      const auto number = parse_number<std::uint64_t>(entry.name.substr(0, entry.name.rfind(".jsonl")));
      if (number) numbers.push_back(*number);
    }
    std::ranges::sort(numbers, std::greater());
    return numbers;
  });
}

// Of several writers that find the log full, one rotates it. The others add their lines to the full one.
void rotate_log(const Context& context, const Fd& log) {
  FileStatus own{};
  if (flock(log.get(), LOCK_EX | LOCK_NB) != 0 || fstat(log.get(), &own) != 0) return;
  const auto named = status_of(log_path(context));
  if (!named || named->st_ino != own.st_ino || !make_folders(full_logs_folder(context))) return;
  const auto numbers = full_log_numbers(context);
  if (!numbers) return;
  const std::string full = full_log_path(context, numbers->empty() ? 0 : numbers->front() + 1);
  if (rename(log_path(context).c_str(), full.c_str()) != 0) return;
  for (std::size_t i = full_logs_kept - 1; i < numbers->size(); ++i)
    unlink(full_log_path(context, (*numbers)[i]).c_str());
}

}  // namespace

std::string log_path(const Context& context) { return context.workspace_state + "/log.jsonl"; }

Result<void> append_to_log(const Context& context, std::string_view line) {
  const auto open_log = [&] { return Fd::open(log_path(context), O_RDWR | O_APPEND | O_CREAT); };
  Fd log = open_log();
  if (!log) {
    if (auto made = make_folders(context.workspace_state); !made) return made;
    log = open_log();
  }
  off_t size = log ? lseek(log.get(), 0, SEEK_END) : 0;
  if (size >= full_log_bytes) {
    rotate_log(context, log);
    log = open_log();
    size = log ? lseek(log.get(), 0, SEEK_END) : 0;
  }
  // A writer that met a full disk leaves a line without its end, which must not swallow this one.
  char last = '\n';
  const bool mid_line = size > 0 && pread(log.get(), &last, 1, size - 1) == 1 && last != '\n';
  // One write, which the kernel keeps whole among other appends.
  if (log && write_all(log.get(), std::string(mid_line ? "\n" : "").append(line))) return {};
  return log_fault("write", log_path(context));
}

Result<std::vector<LogFile>> open_log_files(const Context& context) {
  std::vector<LogFile> files;
  std::optional<ino_t> current;
  const auto add = [&](const std::string& path, std::optional<std::uint64_t> number) -> Result<void> {
    Fd fd = Fd::open(path, O_RDONLY);
    if (!fd && errno == ENOENT) return {};
    FileStatus status{};
    if (!fd || fstat(fd.get(), &status) != 0) return log_fault("read", path);
    if (current == status.st_ino) {
      files.erase(files.begin());  // It was rotated just now.
    } else if (current && number && files.size() == 1) {
      files[0].number = *number + 1;
    }
    current = number ? std::nullopt : std::optional(status.st_ino);
    files.push_back({number.value_or(0), path, std::move(fd), static_cast<std::uint64_t>(status.st_size)});
    return {};
  };
  // The order of these steps keeps a rotation between them from hiding a file.
  const auto numbers =
      add(log_path(context), std::nullopt).and_then([&] { return full_log_numbers(context); });
  if (!numbers) return fail(numbers.error());
  for (const auto number : *numbers) {
    if (auto added = add(full_log_path(context, number), number); !added) return fail(added.error());
  }
  return files;
}

}  // namespace opkit
