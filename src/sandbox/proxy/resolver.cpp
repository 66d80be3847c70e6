#include "sandbox/proxy/resolver.hpp"

#include <algorithm>

#include "sandbox/process/run.hpp"
#include "sandbox/proxy/host_filter.hpp"

namespace opkit {

// A static program cannot load the system's resolver, so getent does the look-up.
Strings resolve_host(const std::string& host, const std::stop_token& stop) {
  if (parse_address(host)) return {host};
  if (host == "localhost") return {"127.0.0.1", "::1"};
  constexpr std::uint64_t unlimited = ~std::uint64_t{0};
  const Launch launch{.program = "/usr/bin/getent",
                      .argv = {"getent", "ahosts", "--", host},
                      .cwd = "/",
                      .timeout = std::chrono::seconds(30),
                      .ceilings = {unlimited, unlimited, unlimited}};
  Child child({SandboxLevel::none, SandboxLevel::none, Network::host});
  if (!child.start(launch)) return {};
  std::string listing;
  const auto collect = [&](Stream stream, std::string_view bytes) {
    if (stream == Stream::out) listing += bytes;
    return true;
  };
  follow(child, launch, collect, stop);
  Strings addresses;
  for (const auto line : split(listing, '\n')) {
    std::string address(line.substr(0, line.find(' ')));
    if (parse_address(address) && std::ranges::count(addresses, address) == 0)
      addresses.push_back(std::move(address));
  }
  return addresses;
}

}  // namespace opkit
