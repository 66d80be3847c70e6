#include "sandbox/keeper/neighbours.hpp"

#include "sandbox/policy/environment.hpp"

namespace opkit::keeper {

std::vector<pid_t> Neighbours::supervisors() {
  if (!link_) {
    auto link = isolation_for(context_, {}).and_then([&](const Isolation& isolation) {
      return Link::open(context_, isolation.most, Starting::never);
    });
    if (!link) return {};
    link_.emplace(std::move(*link));
  }
  const auto calls = link_->running_calls();
  if (!calls) {
    link_.reset();
    return {};
  }
  std::vector<pid_t> supervisors;
  for (const auto& [id, membership] : *calls) supervisors.push_back(membership.supervisor);
  return supervisors;
}

}  // namespace opkit::keeper
