#pragma once

#include <set>

#include "sandbox/broker/connector.hpp"
#include "sandbox/broker/datagrams.hpp"

namespace opkit::broker {

/// Stands in for the network namespace at the basic level. It binds, connects and listens for the command, on
/// its own descriptor for the socket, and hands a call back to the kernel only where no other address or
/// socket could do harm. It never waits.
class Sockets {
 public:
  Sockets(Gateway& gateway, const Listener& listener, Connector& connector);

  static bool serves(const Notice& notice);
  /// There is no performer yet while the only callers' memory is closed.
  Answer perform(const Notice& notice, std::optional<Performer>& performer);

  /// Whether `settle` should be called now and then.
  [[nodiscard]] bool is_waiting() const { return !dialling_.empty() || kept_.is_watching(); }
  void settle();

 private:
  struct Call {
    const Notice& notice;
    Performer& performer;
    CallersSocket socket;
    std::string address;
  };

  struct Wait {
    Notice notice;
    Clock::time_point start = Clock::now();
  };

  // sockets_making.cpp
  Answer make(const Notice& notice);
  Answer make_pair(const Notice& notice);
  [[nodiscard]] int refusal_of(int family, int type, int protocol) const;
  [[nodiscard]] bool is_for_ipv6_alone(const Fd& server) const;
  Answer accept(const Notice& notice);
  Answer tell_name(const Notice& notice);
  [[nodiscard]] int put_name(const Notice& notice, const std::string& name) const;
  [[nodiscard]] std::string local_name(const CallersSocket& socket) const;

  // sockets.cpp
  Answer attach(const Notice& notice, std::optional<Performer>& performer);
  [[nodiscard]] bool is_left_to_kernel(int family) const;
  [[nodiscard]] bool is_confined_ip(int family) const;
  int bind(const Call& call);
  int bind_once(const Call& call);
  Answer listen(const Notice& notice);
  Answer connect(const Call& call);
  int connect_by_name(const Call& call);
  Answer connect_tcp(const Call& call);
  Answer wait_or_fail(const Call& call, int error);
  void follow_handshake(const CallersSocket& socket);
  bool has_finished_handshake(ino_t inode);
  void note_connection(const CallersSocket& socket, const IpEndpoint& target);
  void note_local_name(const CallersSocket& socket);

  Gateway& gateway_;
  const SharedHost& host_;
  const Listener& listener_;
  Connector& connector_;
  std::shared_ptr<const LoopbackPart> loopback_;
  KeptSockets kept_;
  SocketNames names_;
  NamedSockets named_;
  Datagrams datagrams_;
  std::set<ino_t> ipv6_servers_;         ///< Those for which the broker accepts.
  std::set<ino_t> dialling_;             ///< Kept until their handshakes are over.
  std::map<std::uint64_t, Wait> waits_;  ///< The calls of `connect` that block, by the notice's id.
  Clock::time_point last_settled_;
};

}  // namespace opkit::broker
