#include "features/shell/host_stream.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/output/shorten.hpp"

namespace opkit::shell {
namespace {

constexpr std::chrono::seconds longest_hold{2};
constexpr std::size_t start_share = 8;  // Of the limit, one part in this many goes out at once.
constexpr std::size_t most_held = mib;

std::optional<off_t> size_of_regular_file(int fd) {
  FileStatus status{};
  return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? std::optional(status.st_size) : std::nullopt;
}

OutputLimit left_of(OutputLimit limit, TextSize used) {
  return {limit.bytes - std::min(limit.bytes, used.bytes), limit.lines - std::min(limit.lines, used.lines)};
}

std::string shortened_to(const Lines& lines, Focus focus, OutputLimit room) {
  for (std::size_t budget = room.bytes;;) {
    std::string text = shorten(lines, focus, budget);
    const std::size_t count = count_newlines(text);
    if (count <= room.lines) return text;
    budget = std::min(budget, text.size()) * room.lines / count * 9 / 10;
  }
}

}  // namespace

void TextSize::add(std::string_view text) {
  bytes += text.size();
  lines += count_newlines(text);
}

HostStream::HostStream(const ShellOutput& limits, int fd, std::function<bool(std::string_view)> write)
    : limits_(limits),
      fd_(fd),
      write_(std::move(write)),
      file_start_(size_of_regular_file(fd)),
      streams_(file_start_.has_value()) {}

bool HostStream::send(std::string_view bytes) {
  if (bytes.empty()) return true;
  sent_.add(bytes);
  in_line_ = !bytes.ends_with('\n');
  return write_(bytes);
}

void HostStream::end_line() {
  if (in_line_) send("\n");
}

bool HostStream::add(std::string_view bytes) {
  total_.add(bytes);
  if (streams_ || total_.fits({limits_.failure.bytes / start_share, limits_.failure.lines / start_share}))
    return send(bytes);
  if (held_.empty()) held_since_ = std::chrono::steady_clock::now();
  held_ += bytes;
  if (held_.size() > 2 * most_held) {
    held_.erase(0, held_.size() - most_held);
    held_is_whole_ = false;
  }
  return true;
}

void HostStream::release_overdue(std::string_view rest) {
  if (held_.empty() || std::chrono::steady_clock::now() - held_since_ < longest_hold) return;
  streams_ = true;
  if (!held_is_whole_) {
    end_line();
    send(fmt::format("[... opkit left output out here; {}]\n", rest));
    held_.erase(0, held_.find('\n') + 1);
  }
  send(std::exchange(held_, {}));
}

// Only where no one else has written to the file meanwhile.
bool HostStream::rewind() {
  if (!file_start_ || size_of_regular_file(fd_) != *file_start_ + static_cast<off_t>(sent_.bytes) ||
      ftruncate(fd_, *file_start_) != 0)
    return false;
  lseek(fd_, *file_start_, SEEK_SET);
  sent_ = {};
  in_line_ = false;
  return true;
}

void HostStream::finish(const Ending& ending) {
  const OutputLimit& limit = ending.ok ? limits_.success : limits_.failure;
  const std::string held = std::exchange(held_, {});
  const bool has_streamed = std::exchange(streams_, true);
  if ((total_ + ending.remarks).fits(limit)) {
    send(held);
    return;
  }
  const bool has_whole_limit = rewind() || !has_streamed;
  end_line();
  const std::string opening = fmt::format("[opkit shortened {} of output{}]\n", counted(total_.lines, "line"),
                                          sent_.bytes > 0 ? ", from the start" : "");
  const std::string closing = fmt::format("[{}]\n", ending.rest);
  TextSize used = ending.remarks + (has_whole_limit ? sent_ : TextSize());
  used.add(opening + '\n' + closing);
  send(opening +
       shortened_to(ending.lines, ending.focus, left_of(has_whole_limit ? limit : limits_.end, used)));
  end_line();
  send(closing);
}

}  // namespace opkit::shell
