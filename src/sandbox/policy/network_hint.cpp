#include "sandbox/policy/network_hint.hpp"

#include <re2/re2.h>

#include "core/base/text.hpp"
#include "sandbox/os/networks.hpp"

namespace opkit {
namespace {

bool host_listens_on(std::string_view port) {
  const auto number = parse_number<std::uint16_t>(port).value_or(0);
  return number != 0 && !ListeningSockets::of_this_process().at(number).empty();
}

// The broker sees every TCP connection, but not a program that makes none, nor each way to look up a name.
bool seems_cut_off(const Mishap& mishap, const std::string& text) {
  if (mishap.connections == ConnectionsSeen::refused) return false;
  if (mentions(text, {"resolve host", "name resolution", "network is unreachable", "eai_again", "enotfound",
                      "enetunreach", "service not known", "offline mode", "--offline was", "no such host"}))
    return true;
  return mishap.connections == ConnectionsSeen::unknown &&
         mentions(text, {"failed to connect", "couldn't connect", "connection refused", "econnrefused"});
}

}  // namespace

std::string network_hint(const Mishap& mishap, const std::string& text) {
  // Only without the broker does the basic level refuse sockets as such.
  const bool basic = mishap.level == SandboxLevel::basic && mishap.connections == ConnectionsSeen::unknown;
  const Grants& grants = mishap.adviser.op.grants;
  const bool previewing = !mishap.launch.policy.overlays.empty();
  const bool no_socket = basic && mentions(text, {"permission denied", "eacces"}) &&
                         mentions(text, {"socket", "listen", "connect", "urlopen"});
  if (no_socket && mentions(text, {"multiprocessing/", "af_unix"})) {
    return "without the broker, the basic sandbox of this kernel allows no named sockets; `opkit doctor` "
           "says more";
  }
  if (grants.network && !previewing) return {};
  const bool unreachable = seems_cut_off(mishap, text);
  if (!unreachable && !no_socket) return {};
  if (previewing) return "a preview has no network";
  static const RE2 host_in_text(
      R"re((?:resolve host(?:name)?:? |eai_again |enotfound |connect to |econnrefused |https?://(?:[^/@\s]*@)?)((?:[a-z0-9-]+\.)+[a-z0-9]+|localhost)(?:(?::| port )(\d+))?)re");
  std::string host;
  std::string port;
  const std::string command = lower_case(join(mishap.launch.argv, " "));
  if (!RE2::PartialMatch(text, host_in_text, &host, &port))
    RE2::PartialMatch(command, host_in_text, &host, &port);
  const bool local = host == "localhost" || host.starts_with("127.");
  if (!basic && local && !port.empty() && !host_listens_on(port)) return {};
  if (!port.empty() && port != "80" && port != "443") host += ':' + port;
  const std::string subject = host.empty() ? "the network" : host;
  if (basic)
    return fmt::format("without the broker, the basic sandbox blocks {}, its own loopback included; {}",
                       subject, mishap.adviser.network({}));
  if (!grants.hosts.empty())
    return "a host list works only for programs that use the HTTP proxy; " + mishap.adviser.network({});
  if (host.empty() && mentions(text, {"connection refused", "econnrefused"}))
    return "if the server runs outside the sandbox, " + mishap.adviser.network({});
  const bool takes_proxy = !host.empty() && mentions(text + ' ' + command, {"http", "curl", "npm"});
  return fmt::format("{} is outside the sandbox; {}", subject,
                     mishap.adviser.network(takes_proxy ? Strings{host} : Strings{}));
}

}  // namespace opkit
