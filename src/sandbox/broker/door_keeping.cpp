#include "sandbox/broker/door_keeping.hpp"

#include "sandbox/broker/capabilities.hpp"
#include "sandbox/policy/door.hpp"

namespace opkit::broker {
namespace {

// Another opkit, such as one that the workspace builds, is a program like any other. This is no protection:
// what comes through the door is checked outside.
bool runs_this_program(pid_t thread) {
  const auto ours = status_of("/proc/self/exe");
  const auto its = status_of(fmt::format("/proc/{}/exe", thread));
  return ours && its && ours->st_dev == its->st_dev && ours->st_ino == its->st_ino;
}

}  // namespace

std::optional<Answer> answer_door(const Setting& setting, const Request& request) {
  if (request.operation != Operation::open || request.path.text != door_path) return std::nullopt;
  if (!setting.open_door || !runs_this_program(request.thread)) return Answer::of(ENOENT);
  const FullCapabilities as_the_user;
  Fd connection = setting.open_door();
  if (!connection) return Answer::of(ECONNREFUSED);
  return Answer{.kind = Answer::Kind::descriptor, .file = std::move(connection), .closes_on_exec = true};
}

}  // namespace opkit::broker
