#include "sandbox/process/child.hpp"

#include <atomic>

#include "sandbox/linux/idle_sandboxes.hpp"
#include "sandbox/linux/usage.hpp"

namespace opkit {

// A server first looks for a sandbox with the right view, and for that it needs the launch.
Child::Child(const Isolation& isolation, Joining joining)
    : isolation_(isolation), joining_(std::move(joining)) {
  if (joining_.first_process) {
    sandbox_ = std::make_unique<Sandbox>(isolation, SandboxLevel::full, &joining_);
  } else if (!isolation.is_kept_ready()) {
    sandbox_ = take_sandbox(isolation);
  }
}

Child::~Child() = default;

// The host may have replaced a file since a kept view was built.
Result<void> Child::start_joined(const Launch& launch) {
  auto started = sandbox_->start(launch);
  if (started || !sandbox_->has_stale_view()) return started;
  joining_.views.clear();
  sandbox_ = std::make_unique<Sandbox>(isolation_, SandboxLevel::full, &joining_);
  return sandbox_->start(launch);
}

Result<void> Child::start_fresh(const Launch& launch) {
  if (!isolation_.is_kept_ready()) {
    if (!sandbox_) sandbox_ = take_sandbox(isolation_);
    return sandbox_->start(launch);
  }
  const std::string signature = launch.policy.lasting.empty() ? view_signature_of(isolation_, launch) : "";
  sandbox_ = take_sandbox(isolation_, signature);
  auto started = sandbox_->start(launch);
  if (!started && sandbox_->has_stale_view()) {
    sandbox_ = take_sandbox(isolation_);
    started = sandbox_->start(launch);
  }
  return started;
}

Result<void> Child::start(const Launch& launch) {
  if (joining_.first_process) {
    if (!launch.policy.lasting.empty()) {
      if (auto started = start_joined(launch); started || !sandbox_->machine_refused()) return started;
    }
    sandbox_.reset();
    joining_ = {};
  }
  auto started = start_fresh(launch);
  if (started || level() != SandboxLevel::full || !sandbox_->machine_refused()) return started;
  if (isolation_.least == SandboxLevel::full) {
    return fail(Outcome::unavailable, "the full sandbox is needed, but " + started.error().message,
                doctor_hint);
  }
  sandbox_ = std::make_unique<Sandbox>(isolation_, SandboxLevel::basic);
  return sandbox_->start(launch);
}

SandboxLevel Child::level() const { return sandbox_->level; }
bool Child::has_joined() const { return static_cast<bool>(joining_.first_process); }

Membership Child::membership() const {
  return {sandbox_->supervisor.pid(), has_joined() ? sandbox_->open_namespace("uts") : Fd()};
}

std::optional<KeptView> Child::view_to_keep() const {
  if (!has_joined() || sandbox_->has_kept_view() || sandbox_->view_signature().empty()) return std::nullopt;
  return KeptView{sandbox_->view_signature(), sandbox_->open_namespace("mnt")};
}

std::function<void()> Child::next_like_it(const Launch& launch) const {
  if (has_joined() || !isolation_.is_kept_ready() || level() != SandboxLevel::full) return {};
  if (sandbox_->view_signature().empty())
    return [isolation = isolation_] { prepare_spare_sandbox(isolation); };
  return [isolation = isolation_, view = Launch{.ceilings = launch.ceilings, .policy = launch.policy}] {
    prepare_sandbox_like(isolation, view);
  };
}

Fd& Child::output(Stream stream) { return sandbox_->outputs.at(static_cast<std::size_t>(stream)); }
Fd Child::take_proxy_listener() { return std::move(sandbox_->proxy_listener); }
int Child::ended_fd() const { return sandbox_->control.get(); }

void Child::terminate(int signal) {
  std::atomic_ref(sandbox_->supervisor.blueprint().command.ending_signal) = signal;
  sandbox_->order(bare::Order::terminate);
}

void Child::signal(int number) { sandbox_->order(static_cast<bare::Order>(number)); }
void Child::kill() { sandbox_->order(bare::Order::kill); }
ChildEnding Child::wait() { return sandbox_->wait(); }

BrokerLink Child::take_broker_link() { return sandbox_->take_broker_link(); }

bool Child::show(const std::string& path) { return sandbox_->show(path); }

bool Child::lacks_listener() const { return sandbox_ && sandbox_->lacks_listener(); }

bool Child::asleep() const { return are_asleep(membership()); }

Ceilings Child::usage(const Ceilings& ceilings) const {
  Ceilings usage = measure_members(membership(), ceilings.memory);
  // At the full level the size of the tmpfs is the limit.
  if (const auto& scratch = sandbox_->scratch.path(); !scratch.empty()) usage.temp = measure_folder(scratch);
  return usage;
}

}  // namespace opkit
