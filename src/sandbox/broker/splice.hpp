#pragma once

#include "sandbox/broker/answer.hpp"
#include "sandbox/broker/commands_network.hpp"
#include "sandbox/proxy/endpoint.hpp"
#include "sandbox/proxy/relays.hpp"

namespace opkit::broker {

/// Connects a command's own TCP socket to opkit, so that its options and its place in an `epoll` stay.
/// The listener lives for this one connection and takes no other, so it is no way out for another call.
class Splice {
 public:
  /// Starts connecting, and never waits. With `is_held`, the connection stays unanswered until `accept`.
  static OrErrno<Splice> begin(const CommandsNetwork& network, const Fd& socket, const IpEndpoint& wanted,
                               bool is_held);

  /// What the command's `connect` gets.
  [[nodiscard]] Answer answer() const;
  /// Waits for opkit's end. Where a splice is dropped without this, the connection is refused.
  Fd accept(const Relays& relays) &&;

 private:
  Fd socket_;  // Held so that no other socket can take its address.
  Fd listener_;
  bool blocks_ = false;
  bool is_held_ = false;
};

/// Connects a resolver's datagram socket to opkit, which hears one question and is then gone. The resolver
/// fails at once, as it does where no name server runs. Gives an errno, or 0.
int overhear_lookup(const CommandsNetwork& network, Fd socket, int family, Relays& relays,
                    std::function<void(std::string_view)> on_question);

}  // namespace opkit::broker
