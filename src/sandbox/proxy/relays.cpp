#include "sandbox/proxy/relays.hpp"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>

#include <algorithm>

#include "core/base/units.hpp"
#include "sandbox/proxy/endpoint.hpp"

namespace opkit {
namespace {

std::size_t most_connections() {
  constexpr rlim_t kept_for_files = 256;
  constexpr rlim_t most = 4096;
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::min((descriptors.rlim_cur - std::min(descriptors.rlim_cur / 2, kept_for_files)) / 2, most);
}

// One direction of a connection. It reads only once it has passed on what it holds.
struct Flow {
  int from;
  int to;
  std::string held;
  bool ended = false;
  bool was_reset = false;

  [[nodiscard]] pollfd wanted() const {
    if (ended) return {-1, 0, 0};
    return held.empty() ? pollfd{from, POLLIN, 0} : pollfd{to, POLLOUT, 0};
  }

  void advance() {
    if (held.empty()) {
      std::array<char, 64 * kib> buffer;  // NOLINT(*-member-init): filled by recv
      const auto count = recv(from, buffer.data(), buffer.size(), 0);
      if (count > 0) held.assign(buffer.data(), count);
      if (count == 0) shutdown(to, SHUT_WR);
      was_reset = count < 0 && errno != EAGAIN && errno != EINTR;
      ended = count == 0 || was_reset;
    }
    if (held.empty()) return;
    const auto count = send(to, held.data(), held.size(), MSG_NOSIGNAL);
    if (count > 0) held.erase(0, count);
    ended = count < 0 && errno != EAGAIN && errno != EINTR;
  }
};

// As the kernel goes on sending for a program that has exited. What comes back is read and dropped, since
// closing on unread bytes would cut the rest off.
void flush(Flow& out) {
  const auto deadline = Clock::now() + std::chrono::seconds(5);
  std::array<char, 4 * kib> dropped{};
  while (!out.ended && Clock::now() < deadline) {
    // A process of another call may hold the socket, so only a full receiver is waited for.
    pollfd wanted = out.wanted();
    if (poll(&wanted, 1, 100) > 0) {
      out.advance();
    } else if (out.held.empty()) {
      return;
    }
    while (recv(out.to, dropped.data(), dropped.size(), 0) > 0 && Clock::now() < deadline) {
    }
  }
}

}  // namespace

Relays::Relays() : most_(most_connections()) {
  if (stopping_.fd() < 0) throw std::system_error(errno, std::system_category(), "eventfd");
}

Relays::~Relays() {
  std::list<Thread> joined;
  const std::scoped_lock lock(mutex_);
  stop_.request_stop();
  stopping_.set();
  joined.swap(threads_);
}

void Relays::start_task(std::packaged_task<void()> task) {
  const std::scoped_lock lock(mutex_);
  if (stop_.stop_requested()) return;
  threads_.remove_if([](const Thread& thread) { return thread.done.load(); });
  Thread& entry = threads_.emplace_back();
  ++running_;
  try {
    entry.thread = std::jthread([this, &entry, task = std::move(task)]() mutable {
      std::exchange(task, {})();
      --running_;
      entry.done = true;
    });
  } catch (const std::system_error&) {
    --running_;
    entry.done = true;
  }
}

void Relays::accept_on(const Fd& listener, const std::function<void(const Fd&)>& serve) {
  while (await(listener, POLLIN)) {
    Fd client(has_room() ? accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1);
    if (client) {
      start([serve, client = std::move(client)] { serve(client); });
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

bool Relays::await(const Fd& socket, short event, int timeout_ms) const {
  std::array<pollfd, 2> watched{{{socket.get(), event, 0}, {stopping_.fd(), POLLIN, 0}}};
  while (poll(watched.data(), watched.size(), timeout_ms) < 0 && errno == EINTR) {
  }
  return watched[0].revents != 0 && watched[1].revents == 0;
}

bool Relays::send_all(const Fd& socket, std::string_view bytes) const {
  while (!bytes.empty() && await(socket, POLLOUT)) {
    const auto count = send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return bytes.empty();
}

void Relays::relay(const Fd& inside, const Fd& outside, std::string sent) const {
  const int on = 1;
  for (const int socket : {inside.get(), outside.get()})
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  Flow out{inside.get(), outside.get(), std::move(sent)};
  Flow in{outside.get(), inside.get()};
  while (!(out.ended && in.ended) && !out.was_reset && !in.was_reset) {
    std::array<pollfd, 3> watched{{out.wanted(), in.wanted(), {stopping_.fd(), POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) break;
    if (watched[2].revents != 0) {
      flush(out);
      break;
    }
    if (watched[0].revents != 0) out.advance();
    if (watched[1].revents != 0) in.advance();
  }
  if (out.was_reset || !out.ended) reset_on_close(outside);
  if (in.was_reset) reset_on_close(inside);
}

}  // namespace opkit
