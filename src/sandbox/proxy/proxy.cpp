#include "sandbox/proxy/proxy.hpp"

#include <poll.h>

#include "core/base/units.hpp"
#include "sandbox/process/policy.hpp"
#include "sandbox/proxy/endpoint.hpp"
#include "sandbox/proxy/resolver.hpp"

namespace opkit {
namespace {

constexpr int dial_timeout_ms = 15'000;

std::string proxy_response(std::string_view status, const std::string& body) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}\n",
      status, body.size() + 1, body);
}

std::string hosts_without_proxy(const Strings& hosts, bool forwards) {
  if (!forwards && HostFilter(hosts).names_loopback()) return {};
  Strings direct{"localhost", "127.0.0.1", "::1"};
  for (const auto& host : forwards ? hosts : Strings()) {
    const auto rule = parse_host_rule(host);
    if (rule && parse_address(rule->host) && std::ranges::count(direct, rule->host) == 0)
      direct.push_back(rule->host);
  }
  return join(direct, ",");
}

}  // namespace

std::map<std::string, std::string> proxy_environment(const Strings& hosts, bool forwards) {
  const std::string url = fmt::format("http://127.0.0.1:{}", proxy_port);
  const std::string direct = hosts_without_proxy(hosts, forwards);
  return {{"http_proxy", url},  {"https_proxy", url}, {"no_proxy", direct},       {"HTTP_PROXY", url},
          {"HTTPS_PROXY", url}, {"NO_PROXY", direct}, {"NODE_USE_ENV_PROXY", "1"}};
}

void Proxy::serve(const Fd& client) const {
  std::string received;
  std::size_t head_end = std::string::npos;
  while (head_end == std::string::npos && received.size() < max_request_head) {
    std::array<char, 8 * kib> buffer{};
    const auto count = relays.await(client, POLLIN) ? recv(client.get(), buffer.data(), buffer.size(), 0) : 0;
    if (count <= 0) return;
    received.append(buffer.data(), count);
    head_end = received.find("\r\n\r\n");
  }
  const auto answer = [&](std::string_view status, const std::string& reason) {
    std::ignore = relays.send_all(client, proxy_response(status, "opkit: " + reason));
  };
  const auto request =
      head_end == std::string::npos ? std::nullopt : parse_proxy_request(received.substr(0, head_end += 4));
  if (!request) {
    answer("400 Bad Request", "this proxy takes CONNECT and http:// requests");
    return;
  }
  const bool is_tunnel = request->forwarded_head.empty();
  const auto server = dial(request->destination);
  if (server) {
    if (!is_tunnel || relays.send_all(client, "HTTP/1.1 200 Connection established\r\n\r\n"))
      relays.relay(client, *server, request->forwarded_head + received.substr(head_end));
  } else if (server.error().outcome == Outcome::denied) {
    answer("403 Forbidden", server.error().message);
  } else if (is_tunnel) {
    answer("502 Bad Gateway", server.error().message);
  } else {
    reset_on_close(client);  // The client would take any response for the dead server's own.
  }
}

Result<Fd> Proxy::refuse(const std::string& entry) const {
  refused.add(entry);
  return fail(Outcome::denied, entry + " is not on the host list");
}

// The name is checked before it is looked up, as a look-up can carry data too. Then the very address that
// was checked is dialled.
Result<Fd> Proxy::dial(const Destination& destination) const {
  if (!filter.allows_name(destination)) {
    const bool web_port = destination.port == 80 || destination.port == 443;
    return refuse(web_port && !parse_address(destination.host) ? destination.host : destination.text());
  }
  std::string barred;
  bool tried = false;
  for (const auto& text : resolve_host(destination.host, relays.stop_token())) {
    const IpEndpoint endpoint{parse_address(text).value_or(Address{}), destination.port};
    if (!filter.allows_address(destination, endpoint.address)) {
      if (barred.empty()) barred = endpoint.text();
      continue;
    }
    tried = true;
    Dial server(endpoint);
    if (server.state() == EINPROGRESS) std::ignore = relays.await(server.socket(), POLLOUT, dial_timeout_ms);
    if (server.state() == 0) return std::move(server.socket());
  }
  if (!tried && !barred.empty()) return refuse(barred);
  return fail(Outcome::unavailable, (tried ? "cannot connect to " : "cannot find ") + destination.text());
}

}  // namespace opkit
