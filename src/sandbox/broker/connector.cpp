#include "sandbox/broker/connector.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "sandbox/process/policy.hpp"
#include "sandbox/proxy/name_query.hpp"

namespace opkit::broker {
namespace {

// A socket at :: takes IPv4 too, as it does by default.
bool has_server(const std::vector<ListeningSocket>& sockets, const IpEndpoint& target) {
  return std::ranges::any_of(sockets, [&](const ListeningSocket& socket) {
    return socket.address == target.address || socket.address == Address{} ||
           (socket.address == ipv4_mapped && is_ipv4(target.address));
  });
}

// A client of `localhost` tries both of its addresses, and needs only one.
std::array<IpEndpoint, 3> spellings_of(const IpEndpoint& local) {
  return {local, loopback_endpoint(AF_INET, local.port), loopback_endpoint(AF_INET6, local.port)};
}

bool is_own_name(std::string_view host) {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  const std::string own = lower_case(name.data());
  return host == own || host.starts_with(own + '.') || host == "localhost" || host.ends_with(".localhost");
}

// No question leaves the sandbox, since a name can carry data.
void note_looked_up_name(Gateway& gateway, std::string_view question) {
  const auto host = queried_host(question);
  if (!host || is_own_name(*host)) return;
  (gateway.has_proxy ? gateway.looked_up : gateway.refused)
      .add(without_search_domain(*host, read_file("/etc/resolv.conf", mib).value_or("")));
}

}  // namespace

/// The sandbox's network, which other calls may share, and which of its servers are this call's.
class Connector::Inside {
 public:
  explicit Inside(std::shared_ptr<const CommandsNetwork> its_network) : network(std::move(its_network)) {}

  void claim(const Fd& server) {
    FileStatus status{};
    const std::scoped_lock lock(mutex_);
    if (fstat(server.get(), &status) == 0) servers_.insert(status.st_ino);
  }

  [[nodiscard]] bool serves(const IpEndpoint& local) const {
    auto sockets = network->listening_at(local.port);
    for (auto& socket : sockets) socket.address = network->shown(socket.address);
    return std::ranges::any_of(spellings_of(local),
                               [&](const IpEndpoint& at) { return has_server(sockets, at); });
  }

  /// For a client of a published port.
  void admit(const Fd& client, std::uint16_t port, const Relays& relays) {
    for (const auto& socket : network->listening_at(port)) {
      if (!is_claimed(socket)) continue;
      const IpEndpoint endpoint = reached_by({socket.address, port});
      Dial server(network->make_socket(endpoint.family(), SOCK_STREAM), endpoint);
      if (server.state() == EINPROGRESS) std::ignore = relays.await(server.socket(), POLLOUT);
      if (server.state() != 0) continue;
      relays.relay(server.socket(), client);
      return;
    }
    reset_on_close(client);
  }

  const std::shared_ptr<const CommandsNetwork> network;

 private:
  bool is_claimed(const ListeningSocket& socket) {
    const std::scoped_lock lock(mutex_);
    return servers_.contains(socket.inode);
  }

  std::mutex mutex_;
  std::set<ino_t> servers_;
};

Answer Connector::perform(const Notice& notice, const Request& request) {
  if (request.operation == Operation::listen) return listen(notice, request);
  const auto target = parse_endpoint(request.value);
  return target && target->port != 0 ? connect(notice, request, reached_by(*target)) : Answer::to_kernel();
}

void Connector::use(std::shared_ptr<const CommandsNetwork> network) {
  inside_ = std::make_shared<Inside>(std::move(network));
}

void Connector::note_question(std::string_view question) { note_looked_up_name(gateway_, question); }

OrErrno<Fd> Connector::socket_of(const Notice& notice, const Request& request) {
  Fd socket = copy_descriptor_of(request.thread, request.path.folder);
  if (!socket) return errno_of();
  auto network = inside_ ? std::nullopt : SandboxNetwork::of(request.thread);
  if (!inside_ && !network) return errno_of();
  if (!listener_.is_waiting(notice)) return errno_of(ESRCH);
  if (network) use(std::make_shared<NetworkNamespace>(std::move(*network)));
  return socket;
}

Answer Connector::listen(const Notice& notice, const Request& request) {
  const auto socket = socket_of(notice, request);
  if (!socket && socket.error() != EBADF && !gateway_.published.empty())
    gateway_.notes.insert("a server could not be published: " + error_text(socket.error()));
  return socket ? listen(*socket, request.flags) : Answer::to_kernel();
}

Answer Connector::listen(const Fd& socket, int backlog) {
  const auto endpoint = local_endpoint(socket);
  if (!endpoint) return Answer::to_kernel();
  own_ports_.insert(endpoint->port);
  if (!gateway_.published.contains(endpoint->port) || socket_option(socket, SO_PROTOCOL) != IPPROTO_TCP)
    return Answer::to_kernel();
  // Performed here, so that the host's port opens neither before the server's nor after the call returns.
  const int error = error_of(::listen(socket.get(), backlog));
  if (error == 0) {
    inside_->claim(socket);
    publish(endpoint->port);
  }
  return Answer::of(error);
}

void Connector::publish(std::uint16_t port) {
  if (inside_->network->listening_at(port).empty()) {
    gateway_.notes.insert(fmt::format("cannot publish port {}: this kernel lacks CONFIG_INET_DIAG", port));
    return;
  }
  auto listeners = gateway_.published.open(port);
  if (!listeners) {
    gateway_.notes.insert(listeners.error().message);
    return;
  }
  Relays& relays = gateway_.relays();
  for (Fd& listener : *listeners) {
    relays.start([&relays, port, inside = inside_, listener = std::move(listener)] {
      relays.accept_on(listener,
                       [&relays, port, inside](const Fd& client) { inside->admit(client, port, relays); });
    });
  }
}

bool Connector::is_proxy(const IpEndpoint& target) const {
  return gateway_.has_proxy && target == loopback_endpoint(AF_INET, proxy_port);
}

bool Connector::is_granted(const IpEndpoint& target) const {
  return is_proxy(target) || gateway_.filter.forwards(target.address, target.port);
}

// There is nothing to lead there, and nothing new to name.
bool Connector::is_settled(const IpEndpoint& target) const {
  return !is_granted(target) && is_loopback(target.address) &&
         (own_ports_.contains(target.port) || judged_.contains(target));
}

Answer Connector::connect(const Notice& notice, const Request& request, const IpEndpoint& target) {
  if (is_settled(target) && target.port != name_server_port) return Answer::to_kernel();
  auto socket = socket_of(notice, request);
  if (!socket)
    return is_granted(target) && socket.error() != EBADF ? fail_to_reach(target, socket.error())
                                                         : Answer::to_kernel();
  if (target.port == name_server_port && socket_option(*socket, SO_PROTOCOL) == IPPROTO_UDP)
    return overhear(std::move(*socket), target);
  return tcp_state(*socket) == TcpState::idle ? connect(notice, *socket, target) : Answer::to_kernel();
}

Answer Connector::connect(const Notice& notice, const Fd& socket, const IpEndpoint& target) {
  if (target.port == 0 || is_settled(target)) return Answer::to_kernel();
  if (is_proxy(target)) return connect_to_proxy(socket, target);
  if (is_loopback(target.address) && inside_->serves(target)) {
    note_served(target);
  } else if (is_granted(target)) {
    return forward(notice, socket, target);
  } else {
    note_refusal(target);
  }
  return Answer::to_kernel();
}

void Connector::note_served(const IpEndpoint& target) {
  if (!is_loopback(target.address)) return;
  for (const IpEndpoint& same : spellings_of(target)) {
    judged_.insert(same);
    gateway_.refused.remove(same.text());
  }
}

// Where the host has no server either, the command fails just as it would outside.
void Connector::note_refusal(const IpEndpoint& target) {
  if (is_loopback(target.address)) {
    if (!outside_) outside_ = ListeningSockets::of_this_process();
    if (!has_server(outside_->at(target.port), target)) return;
    if (target.family() == AF_INET) note_served(target);
    judged_.insert(target);
  }
  gateway_.refused.add(target.text());
}

Answer Connector::fail_to_reach(const IpEndpoint& target, int error) {
  gateway_.notes.insert(
      fmt::format("the sandbox could not lead a connection to {}: {}", target.text(), error_text(error)));
  return Answer::of(error);
}

bool Connector::has_room() {
  if (gateway_.relays().has_room()) return true;
  gateway_.notes.insert(
      fmt::format("connections failed, as {} were open at once; `ulimit -n` raises that limit",
                  gateway_.relays().most()));
  return false;
}

Answer Connector::connect_to_proxy(const Fd& socket, const IpEndpoint& target) {
  if (!has_room()) return Answer::of(ENOBUFS);
  auto splice = Splice::begin(*inside_->network, socket, target, false);
  if (!splice) return fail_to_reach(target, splice.error());
  Answer answer = splice->answer();
  gateway_.relays().start([proxy = gateway_.proxy(), splice = std::move(*splice)]() mutable {
    if (const Fd client = std::move(splice).accept(proxy.relays)) proxy.serve(client);
  });
  return answer;
}

// The server is dialled first, so that its refusal is the command's. A near one answers within the grace. For
// a slow one the command goes on with a connection that is still being made, as it would outside.
Answer Connector::forward(const Notice& notice, const Fd& socket, const IpEndpoint& target) {
  constexpr auto grace = std::chrono::milliseconds(200);
  if (!forwards_.contains(notice.id)) {
    std::erase_if(forwards_, [&](const auto& other) { return !listener_.is_waiting(other.second.notice); });
    if (!has_room()) return Answer::of(ENOBUFS);
    forwards_.emplace(notice.id, Forward{notice, Dial(target)});
  }
  Forward& waiting = forwards_.at(notice.id);
  const int state = waiting.server.state();
  if (state == EINPROGRESS && Clock::now() - waiting.start < grace) return Answer::later();
  Dial server = std::move(forwards_.extract(notice.id).mapped().server);
  if (state != 0 && state != EINPROGRESS) return Answer::of(state);
  auto splice = Splice::begin(*inside_->network, socket, target, state == EINPROGRESS);
  if (!splice) return fail_to_reach(target, splice.error());
  note_served(target);
  Answer answer = splice->answer();
  Relays& relays = gateway_.relays();
  relays.start([&relays, server = std::move(server), splice = std::move(*splice)]() mutable {
    if (server.state() == EINPROGRESS) std::ignore = relays.await(server.socket(), POLLOUT);
    if (server.state() != 0) return;
    if (const Fd client = std::move(splice).accept(relays)) relays.relay(client, server.socket());
  });
  return answer;
}

Answer Connector::overhear(Fd socket, const IpEndpoint& name_server) {
  if (is_loopback(name_server.address) && own_ports_.contains(name_server.port)) return Answer::to_kernel();
  if (!gateway_.relays().has_room()) return Answer::to_kernel();
  const auto note = [&gateway = gateway_](std::string_view question) {
    note_looked_up_name(gateway, question);
  };
  const int error =
      overhear_lookup(*inside_->network, std::move(socket), name_server.family(), gateway_.relays(), note);
  return error == 0 ? Answer::of(0) : Answer::to_kernel();
}

}  // namespace opkit::broker
