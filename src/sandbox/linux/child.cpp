#include "sandbox/process/child.hpp"

#include "sandbox/linux/idle_sandboxes.hpp"
#include "sandbox/linux/usage.hpp"

namespace opkit {

// A server first looks for a used sandbox, and for that it needs the launch.
Child::Child(const Isolation& isolation)
    : isolation_(isolation), sandbox_(isolation.is_kept_ready() ? nullptr : take_new_sandbox(isolation)) {}

Child::~Child() {
  if (sandbox_ && sandbox_->await_next_command()) keep_used_sandbox(std::move(sandbox_));
}

Result<void> Child::start(const Launch& launch) {
  if (!sandbox_) {
    sandbox_ = take_used_sandbox(isolation_, view_signature_of(isolation_, launch));
    if (sandbox_ && sandbox_->start(launch)) return {};
    sandbox_ = take_new_sandbox(isolation_);
  }
  auto started = sandbox_->start(launch);
  if (started && isolation_.is_kept_ready()) prepare_spare_sandbox(isolation_);
  if (started || level() != SandboxLevel::full || !sandbox_->machine_refused()) return started;
  if (isolation_.least == SandboxLevel::full) {
    return fail(Outcome::unavailable, "the full sandbox is needed, but " + started.error().message,
                doctor_hint);
  }
  sandbox_ = std::make_unique<Sandbox>(isolation_, SandboxLevel::basic);
  return sandbox_->start(launch);
}

SandboxLevel Child::level() const { return sandbox_->level; }
Fd& Child::output(Stream stream) { return sandbox_->outputs.at(static_cast<std::size_t>(stream)); }
Fd Child::take_proxy_listener() { return std::move(sandbox_->proxy_listener); }
int Child::ended_fd() const { return sandbox_->control.get(); }
void Child::terminate() { sandbox_->order(bare::Order::terminate); }
void Child::kill() { sandbox_->order(bare::Order::kill); }
ChildEnding Child::wait() { return sandbox_->wait(); }

BrokerLink Child::take_broker_link() { return sandbox_->take_broker_link(); }

bool Child::show(const std::string& path) { return sandbox_->show(path); }

bool Child::lacks_listener() const { return sandbox_ && sandbox_->lacks_listener(); }

bool Child::asleep() const { return descendants_asleep(sandbox_->supervisor.pid()); }

Ceilings Child::usage(const Ceilings& ceilings) const {
  Ceilings usage = measure_descendants(sandbox_->supervisor.pid(), ceilings.memory);
  // At the full level the size of the tmpfs is the limit.
  if (const auto& scratch = sandbox_->scratch.path(); !scratch.empty()) usage.temp = measure_folder(scratch);
  return usage;
}

}  // namespace opkit
