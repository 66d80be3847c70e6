#pragma once

#include <map>
#include <string>

#include "core/base/units.hpp"
#include "sandbox/broker/listener.hpp"

namespace opkit::broker {

/// The socket that a trapped call names in its first argument.
struct CallersSocket {
  ino_t inode = 0;
  std::string link;  ///< In /proc.
  /// The broker's own descriptor for it. Empty where it can get none, as the socket was past needing one.
  Fd copy;
  int family = -1;
  int type = -1;
};

/// Gets the broker descriptors for a command's sockets. Where `pidfd_getfd` is forbidden, as in Docker, the
/// broker makes each socket and keeps a copy until it listens or is connected. Nothing tells when the command
/// closes one before that, so those that hold a port or a name are looked for among its descriptors.
class KeptSockets {
 public:
  KeptSockets(const Listener& listener, pid_t supervisor) : listener_(listener), supervisor_(supervisor) {}

  /// Whether the thread's sockets can be had without keeping them.
  bool can_copy_from(pid_t thread);
  [[nodiscard]] bool can_copy() const { return can_copy_; }
  [[nodiscard]] OrErrno<CallersSocket> of(const Notice& notice) const;
  /// Null where it is not kept.
  [[nodiscard]] const Fd* find(ino_t inode) const;

  /// Before the command gets it. Gives its inode.
  OrErrno<ino_t> keep_new(const Fd& socket);
  void keep(const CallersSocket& socket);
  /// If it is kept, it goes soon after the command has closed it.
  void watch(const CallersSocket& socket);
  void release(ino_t inode) { kept_.erase(inode); }

  [[nodiscard]] bool is_watching() const;
  /// Cheap while every watched socket is still where it was.
  void release_closed_if_watched();
  /// Whether there were any.
  bool release_closed();

 private:
  struct Kept {
    Fd copy;
    std::string link;  ///< Where it was last seen. Empty unless it is watched.
  };

  [[nodiscard]] std::map<ino_t, std::string> sockets_in_use() const;

  const Listener& listener_;
  pid_t supervisor_;
  bool can_copy_ = false;
  std::map<ino_t, Kept> kept_;
  std::size_t count_after_release_ = 0;
};

}  // namespace opkit::broker
