#pragma once

#include "sandbox/os/networks.hpp"
#include "sandbox/proxy/own_loopback.hpp"

namespace opkit::broker {

/// The network that a command sees, for the broker to use. Thread-safe.
class CommandsNetwork {
 public:
  CommandsNetwork() = default;
  CommandsNetwork(const CommandsNetwork&) = delete;
  CommandsNetwork& operator=(const CommandsNetwork&) = delete;
  virtual ~CommandsNetwork() = default;

  /// It does not block. Empty on failure, with the cause in errno.
  [[nodiscard]] virtual Fd make_socket(int family, int type) const = 0;
  /// Its TCP servers, with their real addresses.
  [[nodiscard]] virtual std::vector<ListeningSocket> listening_at(std::uint16_t port) const = 0;
  /// A real address, as the command knows it.
  [[nodiscard]] virtual Address shown(const Address& real) const = 0;

  // Both give an errno, or 0.
  [[nodiscard]] virtual int bind(const Fd& socket, const IpEndpoint& shown) const = 0;
  [[nodiscard]] virtual int connect(const Fd& socket, const IpEndpoint& real) const = 0;
};

/// At the full level, where every address is real.
class NetworkNamespace final : public CommandsNetwork {
 public:
  explicit NetworkNamespace(SandboxNetwork network) : network_(std::move(network)) {}

  [[nodiscard]] Fd make_socket(int family, int type) const override {
    return network_.make_socket(family, type);
  }
  [[nodiscard]] std::vector<ListeningSocket> listening_at(std::uint16_t port) const override {
    return network_.listening().at(port);
  }
  [[nodiscard]] Address shown(const Address& real) const override { return real; }
  [[nodiscard]] int bind(const Fd& socket, const IpEndpoint& shown) const override {
    return bind_to(socket, shown);
  }
  [[nodiscard]] int connect(const Fd& socket, const IpEndpoint& real) const override {
    return connect_to(socket, real);
  }

 private:
  SandboxNetwork network_;
};

/// At the basic level: the sandbox's part of the host's loopback.
///
/// A server of the host's at the wildcard address answers there too, and may take a port just after the
/// sandbox's own has left it. So the sandbox's servers send with the highest hop limit, and `connect` makes a
/// socket ignore every lower one. The caller lifts that once the handshake is over.
class LoopbackPart final : public CommandsNetwork {
 public:
  explicit LoopbackPart(OwnLoopback loopback) : own(std::move(loopback)) {}

  [[nodiscard]] Fd make_socket(int family, int type) const override;
  [[nodiscard]] std::vector<ListeningSocket> listening_at(std::uint16_t port) const override;
  [[nodiscard]] Address shown(const Address& real) const override { return own.shown(real); }
  [[nodiscard]] int bind(const Fd& socket, const IpEndpoint& shown) const override;
  [[nodiscard]] int connect(const Fd& socket, const IpEndpoint& real) const override;

  /// Binds the socket if it has no address yet. Gives an errno, or 0 where it may listen.
  [[nodiscard]] int prepare_to_listen(const Fd& socket) const;
  /// The real endpoint of the server that a client of `target` reaches.
  [[nodiscard]] std::optional<IpEndpoint> server_for(const IpEndpoint& target) const;
  /// The real endpoint of any TCP socket that is connected, or that listens.
  [[nodiscard]] std::optional<IpEndpoint> endpoint_of(ino_t socket, int family) const;

  const OwnLoopback own;

 private:
  [[nodiscard]] bool clashes(const Fd& socket, const IpEndpoint& real) const;

  ListeningSockets listening_ = ListeningSockets::of_this_process();
};

}  // namespace opkit::broker
