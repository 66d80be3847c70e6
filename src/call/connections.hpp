#pragma once

#include "call/pipeline.hpp"
#include "call/placement.hpp"
#include "call/settings.hpp"
#include "sandbox/policy/environment.hpp"
#include "sandbox/policy/hints.hpp"
#include "sandbox/proxy/gateway.hpp"

namespace opkit {

/// The network that a confined call gets. A preview has none, and only a real call publishes.
Network network_for(const Grants& grants, const CallSettings& options);

/// One program's network: its gateway, and what the result says of it.
class Connections {
 public:
  Connections(const AuthorisedCall& authorised, const CallSettings& options);

  void add_variables(Variables& variables, bool is_brokered) const;
  /// Before the launch. Takes the published ports.
  Result<void> prepare(bool is_brokered);
  /// Once the program has started.
  void begin(const Context& context, const Placement& placement, const Policy& policy);
  /// For the broker.
  [[nodiscard]] Gateway& gateway() { return gateway_; }

  /// Once the broker has finished.
  void end() { gateway_.close(); }

  [[nodiscard]] ConnectionsSeen seen(const Child& child) const;
  void report(CallResult& result) const;

 private:
  [[nodiscard]] Strings masked(Strings hosts) const;

  const AuthorisedCall& authorised_;
  const Grants& grants_;
  Network network_;
  bool is_cut_off_;
  bool publishes_;
  Gateway gateway_;
};

}  // namespace opkit
