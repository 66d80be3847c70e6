#include "sandbox/broker/terminals.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>

#include "sandbox/broker/caller.hpp"

namespace opkit::broker {
namespace {

std::string terminal_path(int number) { return fmt::format("/dev/pts/{}", number); }

// It must never become the broker's own controlling terminal.
Answer open_terminal(const std::string& path, int flags) {
  Fd file = Fd::open(path, (flags & (O_ACCMODE | O_NONBLOCK | O_APPEND)) | O_NOCTTY);
  if (!file) return Answer::of(errno);
  // Closing a master hangs its terminal up, so the broker's copy must go before the command goes on.
  return {Answer::Kind::descriptor, 0, std::move(file), (flags & O_CLOEXEC) != 0, true};
}

bool has_closed(const Fd& node) {
  FileStatus status{};
  return fstat(node.get(), &status) != 0 || status.st_nlink == 0;
}

}  // namespace

std::optional<Answer> Terminals::open(const std::string& path, int flags) {
  if (!path.starts_with("/dev/pt") || (flags & (O_PATH | O_DIRECTORY)) != 0) return std::nullopt;
  if (path == "/dev/ptmx" || path == "/dev/pts/ptmx") return open_master(path, flags);
  const auto node = nodes_.find(path);
  if (node == nodes_.end() || has_closed(node->second)) return std::nullopt;
  return open_terminal(own_link(node->second), flags);
}

Answer Terminals::open_master(const std::string& path, int flags) {
  std::erase_if(nodes_, [](const auto& node) { return has_closed(node.second); });
  Answer master = open_terminal(path, flags);
  int number = 0;
  if (!master.file) return master;
  if (ioctl(master.file.get(), TIOCGPTN, &number) != 0) return Answer::of(errno);
  Fd node = Fd::open(terminal_path(number), O_PATH | O_NOFOLLOW);
  if (!node) return Answer::of(errno);
  nodes_.insert_or_assign(terminal_path(number), std::move(node));
  return master;
}

// Programs open the terminal by its path where this fails.
Answer Terminals::open_peer(const Notice& notice) {
  const auto number = descriptor_fact(notice.thread, notice.int_at(0), "tty-index");
  auto peer = number ? open(terminal_path(*number), notice.int_at(2)) : std::nullopt;
  return peer ? std::move(*peer) : Answer::of(ENOTTY);
}

}  // namespace opkit::broker
