// Turns a launch's policy into the blueprint's mounts, rules and filters.

#include <linux/capability.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/digest.hpp"
#include "sandbox/linux/landlock_rights.hpp"
#include "sandbox/linux/lookup_calls.hpp"
#include "sandbox/linux/sandbox.hpp"
#include "seccomp_filters.hpp"

namespace opkit {
namespace {

// Calls that share their processes and network may reach each other's.
bare::LandlockRuleset ruleset_for(int abi, const bare::Blueprint& plan) {
  const std::uint64_t scopes = (plan.joins_network ? 0 : landlock::scope_abstract_sockets) |
                               (plan.joins ? 0 : landlock::scope_signals);
  const auto from = [abi](int first_abi, std::uint64_t rights) { return abi >= first_abi ? rights : 0; };
  return {landlock::all_of_abi_1 | from(landlock::abi_with_refer, landlock::refer) |
              from(landlock::abi_with_truncate, landlock::truncate) |
              from(landlock::abi_with_sockets, landlock::connect_socket),
          0, from(landlock::abi_with_scopes, scopes)};
}

// Root still needs to work on files that others own. Landlock does not cover ownership, so only the full
// level, whose mounts do, can leave it that too.
std::uint32_t capabilities_for(SandboxLevel level) {
  if (geteuid() != 0) return 0;
  constexpr std::uint32_t owning = (1U << CAP_CHOWN) | (1U << CAP_FOWNER) | (1U << CAP_NET_BIND_SERVICE);
  return (1U << CAP_DAC_OVERRIDE) | (level == SandboxLevel::full ? owning : 0);
}

bool is_regular_file(int fd) {
  FileStatus status{};
  return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

// In TMPDIR, unless commands can see into that, as when it lies in the workspace. Where one of TMPDIR and
// /tmp cannot be written, the other serves.
Result<TempFolder> make_scratch_folder(const Policy& policy) {
  std::array<std::string, 2> parents{temp_root(), temp_root("/tmp")};
  if (policy.access_to(parents[0]) != Access::hidden) parents[0].swap(parents[1]);
  auto made = TempFolder::make("opkit-", parents[0]);
  if (made || parents[0] == parents[1]) return made;
  return TempFolder::make("opkit-", parents[1]).map_error([&](const Error&) { return made.error(); });
}

// Empty for a view that is built for its own call alone: nothing checks later that it still holds.
std::string signature_of(const Layout& layout, const Launch& launch) {
  if (!layout.pins.empty() || !layout.overlays.empty() || !layout.layers.empty() || layout.shows_later)
    return {};
  std::string signature = fmt::format("{} {}", launch.ceilings.temp, layout.host_files);
  const auto add = [&](const char* text, auto... facts) {
    signature.append(text).push_back('\0');
    (signature.append(std::to_string(static_cast<std::uint64_t>(facts))).push_back('\0'), ...);
  };
  for (const auto& node : layout.nodes) {
    add(node.path, node.kind);
    add(node.text);
  }
  for (const auto& mount : layout.mounts) add(mount.path, mount.kind, mount.writable, mount.guards);
  for (const auto& rule : layout.rules) add(rule.path, rule.rights);
  return digest(signature);
}

}  // namespace

Result<void> Sandbox::furnish(const std::string& folder) {
  auto opened = LastingFolders::open(folder);
  if (!opened) return fail(opened.error());
  layout_.host_files += own_folders_.emplace(std::move(*opened)).identity();
  return own_folders_->furnish(layout_.furniture).map([&](bool is_new) { has_new_mount_points_ = is_new; });
}

Result<void> Sandbox::lay_out_with_mounts(const Launch& launch) {
  const std::string& lasting = launch.policy.lasting;
  lay_out_full(launch.policy, isolation.brokered, layout_);
  if (auto furnished = lasting.empty() ? Result<void>() : furnish(lasting); !furnished) return furnished;
  if (plan_.joins || (plan_.made_ahead && lasting.empty())) view_signature_ = signature_of(layout_, launch);
  if (plan_.joins && !has_new_mount_points_) {
    const auto kept = std::ranges::find(joining_->views, view_signature_, &KeptView::signature);
    plan_.has_kept_view = kept != joining_->views.end();
    if (plan_.has_kept_view) plan_.kept_view = kept->mounts.get();
  }
  return {};
}

Result<void> Sandbox::lay_out_on_host(const Launch& launch) {
  const std::string& lasting = launch.policy.lasting;
  if (!launch.policy.overlays.empty()) {
    if (!isolation.brokered || !launch.fill_overlays)
      return fail(Outcome::unavailable, "overlays need the full sandbox", doctor_hint);
    if (auto filled = launch.fill_overlays(); !filled) return filled;
  }
  auto made = make_scratch_folder(launch.policy);
  if (!made) return fail(made.error());
  scratch = std::move(*made);
  plan_.temp_folder = scratch.path().c_str();
  if (auto laid_out = lay_out_basic(launch.policy, scratch.path(), {abi_, isolation.brokered}, layout_);
      !laid_out)
    return laid_out;
  if (auto furnished = furnish(lasting.empty() ? scratch.path() : lasting); !furnished) return furnished;
  if (layout_.paths) plan_.broker_filter = filter_of(filters::brokered_with_reads);
  if (isolation.brokered) also_trap(filters::sockets);
  return {};
}

Result<void> Sandbox::lay_out(const Launch& launch) {
  is_laid_out_ = true;
  Result<void> laid_out;
  if (level == SandboxLevel::full) laid_out = lay_out_with_mounts(launch);
  if (level == SandboxLevel::basic) laid_out = lay_out_on_host(launch);
  if (!laid_out) return laid_out;
  if (isolation.traps_lookups && plan_.broker_filter.length != 0 && !layout_.paths)
    also_trap(filters::lookups);
  plan_.tmpfs_size = layout_.keep(std::to_string(launch.ceilings.temp));
  if (prepared_ && !layout_.overlays.empty()) return fail(Outcome::internal, "overlays were not announced");
  if (!prepared_) plan_.overlays = list_of(layout_.overlays);
  plan_.shows_later = layout_.shows_later;
  plan_.layers = list_of(layout_.layers);
  plan_.layers_top = layout_.keep(launch.policy.layers_top);
  plan_.nodes = list_of(layout_.nodes);
  plan_.mounts = list_of(layout_.mounts);
  plan_.pins = list_of(layout_.pins);
  plan_.rules = list_of(layout_.rules);
  // ABI 1 forbids every rename across folders, which breaks cargo unless a broker renames. At the full level
  // the mounts keep the promises alone, except for a file on standard input, which could be opened again for
  // writing.
  const bool mounts_alone = !isolation.brokered && level == SandboxLevel::full && !plan_.joins &&
                            abi_ < landlock::abi_with_refer && !is_regular_file(plan_.input) &&
                            isolation.passed.empty();
  if (!mounts_alone) plan_.ruleset = ruleset_for(abi_, plan_);
  if (level == SandboxLevel::basic && isolation.brokered) trap_process_calls(!launch.policy.lasting.empty());
  plan_.capabilities = capabilities_for(level);
  return {};
}

void Sandbox::also_trap(std::span<const sock_filter> more) {
  const auto* steps = static_cast<const sock_filter*>(plan_.broker_filter.instructions);
  chained_filter_ = chained_filters(more, {steps, plan_.broker_filter.length});
  plan_.broker_filter = {static_cast<std::uint16_t>(chained_filter_.size()), chained_filter_.data()};
}

// Landlock's scope cannot let a signal through to another call, so in the shared sandbox the broker checks
// them.
void Sandbox::trap_process_calls(bool is_shared) {
  if (is_shared) plan_.ruleset.scopes &= ~landlock::scope_signals;
  if ((plan_.ruleset.scopes & landlock::scope_signals) != 0) {
    also_trap(filters::separation);
  } else {
    also_trap(filters::separation_with_signals);
  }
}

std::string view_signature_of(const Isolation& isolation, const Launch& launch) {
  Layout layout;
  lay_out_full(launch.policy, isolation.brokered, layout);
  return signature_of(layout, launch);
}

}  // namespace opkit
