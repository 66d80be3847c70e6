#include "call/connections.hpp"

#include "call/standing.hpp"
#include "call/view/preview.hpp"
#include "sandbox/os/networks.hpp"
#include "sandbox/policy/advice.hpp"

namespace opkit {
namespace {

// Without a network no retry can succeed, and pnpm's would take 70 seconds.
constexpr auto retry_counts = std::to_array<const char*>(
    {"npm_config_fetch_retries", "pnpm_config_fetch_retries", "PIP_RETRIES", "UV_HTTP_RETRIES"});

bool is_cut_off(const Grants& grants, const CallSettings& options) {
  return options.mode != CallMode::run && (options.view == nullptr || !LazyView::keeps_connections(grants));
}

bool publishes(const Grants& grants, const CallSettings& options) {
  return !grants.publish.empty() && options.mode == CallMode::run;
}

}  // namespace

Network network_for(const Grants& grants, const CallSettings& options) {
  if (!grants.sandbox) return Network::host;
  if (is_cut_off(grants, options)) return Network::none;
  if (grants.network) return Network::host;
  return grants.hosts.empty() && !publishes(grants, options) ? Network::none : Network::proxy;
}

Connections::Connections(const AuthorisedCall& authorised, const CallSettings& options)
    : authorised_(authorised),
      grants_(authorised.plan.op->grants),
      network_(network_for(grants_, options)),
      is_cut_off_(is_cut_off(grants_, options)),
      publishes_(publishes(grants_, options)),
      gateway_(network_ == Network::proxy ? grants_.hosts : Strings()) {}

void Connections::add_variables(Variables& variables, bool is_brokered) const {
  if (gateway_.has_proxy) {
    for (auto& [name, value] : proxy_environment(grants_.hosts, is_brokered)) variables[name] = value;
    // These two take the proxy's refusal for a passing fault, and would go on for about 10 seconds.
    variables.emplace("PIP_RETRIES", "2");
    variables.emplace("CARGO_NET_RETRY", "1");
  } else if (network_ != Network::host) {
    for (const char* name : retry_counts) variables.emplace(name, "0");
  }
}

Result<void> Connections::prepare(bool is_brokered) {
  if (!publishes_) return {};
  if (network_ != Network::host && !is_brokered) {
    return fail(Outcome::unavailable, "a published port needs the broker, which this machine does not allow",
                "with --network a server listens on this machine itself; `opkit doctor` says more");
  }
  // In the host's network the server takes its port itself.
  PublishedPorts only_tried;
  // Every call has the standing ports, so each goes to the call whose server listens there.
  for (const auto port : grants_.publish) gateway_.published.add(port);
  const auto& standing = authorised_.plan.standing;
  for (const auto port : standing ? standing->own.op->grants.publish : grants_.publish) {
    auto reserved = (network_ == Network::host ? only_tried : gateway_.published).reserve(port);
    if (!reserved) return reserved;
  }
  return {};
}

void Connections::begin(const Context& context, const Placement& placement, const Policy& policy) {
  Child& child = placement.child();
  const bool guards_sockets =
      isolation_for(context, grants_).map(landlock_abi).map(landlock_guards_sockets).value_or(false);
  if (child.level() == SandboxLevel::full && !placement.loopback().empty())
    gateway_.shared_sandbox = {placement.loopback(), guards_sockets};
  if (child.level() == SandboxLevel::basic && child.is_brokered()) {
    SharedHost& host = gateway_.shared_host.emplace();
    host = {.supervisor = child.membership().supervisor,
            .loopback = placement.loopback(),
            .has_network = network_ == Network::host,
            .landlock_guards_sockets = guards_sockets};
    for (const auto& [path, access] : policy.paths) {
      if (access == Access::connect) host.granted_sockets.push_back(path);
    }
  }
  // Without a broker the command has a network of its own, in which the proxy simply listens.
  Fd listener = child.take_proxy_listener();
  if (!listener) return;
  Relays& relays = gateway_.relays();
  relays.start([&relays, proxy = gateway_.proxy(), listener = std::move(listener)] {
    relays.accept_on(listener, [proxy](const Fd& client) { proxy.serve(client); });
  });
}

// The command chose these names, and could have put a secret into one.
Strings Connections::masked(Strings hosts) const {
  Secrets in_lower_case = authorised_.secrets;
  for (auto& [name, value] : in_lower_case) value = lower_case(value);
  for (auto& host : hosts) host = Masker(in_lower_case).mask(host);
  return hosts;
}

ConnectionsSeen Connections::seen(const Child& child) const {
  if (!gateway_.refused.all().empty() || !gateway_.looked_up.all().empty()) return ConnectionsSeen::refused;
  return child.is_brokered() ? ConnectionsSeen::none_refused : ConnectionsSeen::unknown;
}

void Connections::report(CallResult& result) const {
  const Adviser adviser{*authorised_.plan.op, authorised_.plan.ad_hoc};
  result.notes.insert(result.notes.end(), gateway_.notes.begin(), gateway_.notes.end());
  const auto say = [&](const std::string& refusal, const std::string& remedy) {
    const bool is_hint = !result.ok() && result.hint.empty() && !adviser.is_for_shell();
    result.notes.push_back(is_hint ? refusal : fmt::format("{}; {}", refusal, remedy));
    if (is_hint) result.hint = remedy;
  };
  if (const Strings refused = masked(gateway_.refused.all()); !refused.empty()) {
    result.details["refused_hosts"] = refused;
    say("the sandbox refused to connect to " + join(refused, ", "),
        is_cut_off_ ? "a preview has no network" : adviser.network(refused));
  }
  if (const Strings names = masked(gateway_.looked_up.all()); !names.empty()) {
    say(fmt::format("a program looked up {} itself, but names work only through the HTTP proxy",
                    join(names, ", ")),
        "give that program an address that is on the host list, or " + adviser.network({}));
  }
}

}  // namespace opkit
