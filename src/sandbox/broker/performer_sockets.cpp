#include "sandbox/broker/performer.hpp"
#include "sandbox/proxy/endpoint.hpp"

namespace opkit::broker {

int Performer::allow_socket_file(const Place& place) {
  const Ruling ruling = gate_.judge_below(place.path, EntryKind::link);
  if (ruling.permit == Permit::refused || guard_of(gate_.rules(), place.path, EntryKind::file) != Guard::none)
    return gate_.refuse(place.path);
  return gate_.save(place.path, {}, ruling, Stake::name);
}

// The socket is the caller's, so the kernel must bind it. Landlock lets a command make nothing else by
// itself.
Answer Performer::bind(const Request& request) {
  auto place = resolver_.resolve(request.thread, request.path, Links::keep);
  if (!place || place->status) return Answer::to_kernel();
  const int refusal = allow_socket_file(*place);
  const int error = refusal != 0 ? refusal : gate_.conclude(0, *place);
  return error == 0 ? Answer::to_kernel() : Answer::of(error);
}

OrErrno<Fd> Performer::bind_socket_file(pid_t thread, const std::string& path, const Fd& socket) {
  const auto place = resolver_.resolve(thread, {.text = path}, Links::keep);
  if (!place) return errno_of(place.error().error);
  if (place->status) return errno_of(EADDRINUSE);
  if (place->has_final_slash) return errno_of(ENOENT);
  FileStatus status{};
  if (fstat(socket.get(), &status) != 0) return errno_of();
  const auto mode = new_mode({.thread = thread, .mode = status.st_mode & ACCESSPERMS});
  if (const int error = mode ? allow_socket_file(*place) : mode.error(); error != 0) return errno_of(error);
  // The file takes its mode from the socket.
  fchmod(socket.get(), mode->given);
  const std::string address = unix_address(own_link(place->folder) + '/' + place->name);
  if (const int error = gate_.conclude(bind_address(socket, address), *place); error != 0)
    return errno_of(error);
  Fd file(openat(place->folder.get(), place->name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!file) return errno_of();
  add_to_mode(file, mode->missing);
  return file;
}

}  // namespace opkit::broker
