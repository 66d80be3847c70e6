#include "sandbox/broker/kinship.hpp"

#include <unistd.h>

#include <algorithm>

#include "sandbox/broker/caller.hpp"

namespace opkit::broker {
namespace {

std::vector<pid_t> all_process_ids() {
  std::vector<pid_t> ids;
  for (const auto& entry : readable_entries("/proc")) {
    if (const auto id = parse_number<pid_t>(entry.name)) ids.push_back(*id);
  }
  return ids;
}

std::optional<pid_t> parent_process_of(pid_t id) {
  return number_in_proc(fmt::format("/proc/{}/status", id), "PPid");
}

// The nearest first. They end early at one that /proc does not show.
std::vector<pid_t> ancestors_of(pid_t id) {
  std::vector<pid_t> line{id};
  while (line.back() > 1) {
    if (const auto parent = parent_process_of(line.back())) {
      line.push_back(*parent);
    } else if (line.size() > 1 && parent_process_of(line[line.size() - 2]) != line.back()) {
      line.pop_back();  // It has just ended, and its child has a new parent.
    } else {
      break;
    }
  }
  line.erase(line.begin());
  return line;
}

}  // namespace

Kinship::Kinship(pid_t supervisor, const Context* shared) : supervisor_(supervisor) {
  if (shared != nullptr) neighbours_.emplace(*shared);
}

Kin Kinship::of(pid_t id) {
  // A session is only ever inherited, and few processes leave the supervisor's. So most take this one call.
  const pid_t session = getsid(id);
  if (session < 0 && errno == ESRCH) return Kin::gone;
  if (session == supervisor_) return id == supervisor_ ? Kin::stranger : Kin::own;
  const auto ancestors = ancestors_of(id);
  if (std::ranges::count(ancestors, supervisor_) != 0) return Kin::own;
  const auto others = neighbours_ ? neighbours_->supervisors() : std::vector<pid_t>();
  if (std::ranges::find_first_of(ancestors, others) != ancestors.end()) return Kin::neighbour;
  return getsid(id) < 0 && errno == ESRCH ? Kin::gone : Kin::stranger;
}

// A group lies within one session, and no command can join its supervisor's group. So any member speaks for
// all.
Kin Kinship::of_group(pid_t group) {
  if (const Kin founder = of(group); founder != Kin::gone) return founder;
  for (const pid_t id : all_process_ids()) {
    if (const Kin member = getpgid(id) == group ? of(id) : Kin::gone; member != Kin::gone) return member;
  }
  return Kin::gone;
}

std::vector<pid_t> Kinship::relatives() {
  auto ids = all_process_ids();
  std::erase_if(ids, [&](pid_t id) { return of(id) < Kin::neighbour; });
  return ids;
}

}  // namespace opkit::broker
