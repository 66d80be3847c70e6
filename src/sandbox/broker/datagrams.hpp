#pragma once

#include "sandbox/broker/connector.hpp"
#include "sandbox/broker/kept_sockets.hpp"
#include "sandbox/broker/named_sockets.hpp"
#include "sandbox/broker/socket_names.hpp"

namespace opkit::broker {

/// Sends a command's datagrams for it. No filter sees the address in a `sendmsg`, so the command's own socket
/// is shut for sending before it gets it, which nothing undoes. It still receives by itself.
class Datagrams {
 public:
  Datagrams(const Listener& listener, Connector& connector, const LoopbackPart& loopback, KeptSockets& kept,
            SocketNames& names, const NamedSockets& named)
      : listener_(listener),
        connector_(connector),
        loopback_(loopback),
        kept_(kept),
        names_(names),
        named_(named) {}

  /// Takes the answer that would give the command a new socket, which is kept already.
  Answer hand_over(const Notice& notice, ino_t inode, Answer answer);
  /// Only notes the peer. Gives an errno, or 0.
  int connect(const Performer& performer, pid_t thread, const CallersSocket& socket,
              std::string_view address);
  /// Any of the calls that send.
  Answer send(const Notice& notice, const Performer& performer);

 private:
  struct Message {
    std::string address;
    std::string bytes;
  };

  [[nodiscard]] OrErrno<Message> read_message(const Notice& notice) const;
  int send_by_udp(const CallersSocket& socket, const Message& message, bool is_connected);
  int send_by_name(const Performer& performer, pid_t thread, const CallersSocket& socket,
                   const Message& message);
  OrErrno<IpEndpoint> bound_endpoint(const CallersSocket& socket);
  std::optional<IpEndpoint> receiver_for(const IpEndpoint& target);
  [[nodiscard]] std::string reply_address(ino_t inode) const;
  [[nodiscard]] OrErrno<NamedSockets::Way> way_to(const Performer& performer, pid_t thread,
                                                  std::string_view address) const;

  const Listener& listener_;
  Connector& connector_;
  const LoopbackPart& loopback_;
  KeptSockets& kept_;
  SocketNames& names_;
  const NamedSockets& named_;
  /// The command's sockets. One with a name has another here that sends for it, whose name leads back to it.
  std::map<ino_t, Fd> senders_;
};

}  // namespace opkit::broker
