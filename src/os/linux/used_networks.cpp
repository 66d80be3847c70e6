#include "os/linux/used_networks.hpp"

#include <mutex>
#include <vector>

namespace opkit {
namespace {

constexpr std::size_t most_used_networks = 16;

struct UsedNetworks {
  std::mutex mutex;
  std::vector<Fd> kept;
};

UsedNetworks& used_networks() {
  static auto* const all = new UsedNetworks;  // Never freed: a spare child may outlast it.
  return *all;
}

}  // namespace

Fd take_used_network() {
  auto& [mutex, kept] = used_networks();
  const std::scoped_lock lock(mutex);
  if (kept.empty()) return {};
  Fd network = std::move(kept.back());
  kept.pop_back();
  return network;
}

void keep_used_network(Fd network) {
  auto& [mutex, kept] = used_networks();
  const std::scoped_lock lock(mutex);
  if (kept.size() < most_used_networks) kept.push_back(std::move(network));
}

}  // namespace opkit
