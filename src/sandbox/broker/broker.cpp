#include "sandbox/broker/broker.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "sandbox/broker/capabilities.hpp"
#include "sandbox/broker/connector.hpp"
#include "sandbox/broker/door_keeping.hpp"
#include "sandbox/broker/lookups.hpp"
#include "sandbox/broker/performer.hpp"
#include "sandbox/broker/separation.hpp"
#include "sandbox/broker/shared_sockets.hpp"
#include "sandbox/broker/sockets.hpp"

namespace opkit::broker {
namespace {

void require(int error, const char* step) {
  if (error != 0) throw std::system_error(error, std::system_category(), step);
}

// Reading would tell too, but take the bytes.
bool has_had_writer(const Fd& fifo) {
  pollfd watched{fifo.get(), POLLIN, 0};
  std::array<int, 2> ends{};
  if (poll(&watched, 1, 0) > 0) return true;
  require(error_of(pipe2(ends.data(), O_CLOEXEC)), "pipe");
  const std::array<Fd, 2> unused{Fd(ends[0]), Fd(ends[1])};
  return tee(fifo.get(), ends[1], 1, SPLICE_F_NONBLOCK) != 0;
}

// The flags of `openat2` are in memory, where they can still change. Any other open that may write is safe,
// as Landlock lets the command write no hidden file.
bool could_read(const Notice& notice) {
  const auto* call = std::ranges::find(trapped_calls, notice.number, &TrappedCall::number);
  if (call == trapped_calls.end() || call->operation != Operation::open) return false;
  const auto at = call->arguments.find('o');
  if (at == std::string_view::npos) return notice.number == SYS_openat2;
  return (notice.arguments.at(at) & (O_ACCMODE | O_PATH)) == O_RDONLY;
}

std::optional<Notice> next_notice(Listener& listener) {
  const auto notice = listener.receive();
  require(notice ? 0 : notice.error(), "receiving a system call");
  return *notice;
}

// bash does this as it starts, and most lines write nothing else. Landlock decides, as for any device.
bool only_looks_for_terminal(const Notice& notice) {
  if (notice.number != SYS_openat || notice.int_at(2) != (O_RDWR | O_NONBLOCK)) return false;
  const auto request = read_request(notice);
  return request && request->path.text == "/dev/tty";
}

class Server {
 public:
  Server(const Setting& setting, Listener listener, std::atomic<std::uint64_t>& steps)
      : setting_(setting),
        steps_(steps),
        listener_(std::move(listener)),
        connector_(*setting.gateway, listener_) {}

  void serve_until(const Fd& stopping) {
    // Nothing tells when a file is closed or a FIFO gets its reader, so those are looked at: often at first.
    constexpr int longest_pause_ms = 20;
    for (int pause_ms = 1;;) {
      std::array<pollfd, 2> watched{{{listener_.fd(), POLLIN, 0}, {stopping.get(), POLLIN, 0}}};
      const bool is_waiting = !blocked_.empty() || !readers_.empty() ||
                              (performer_ && performer_->is_waiting()) ||
                              (sockets_ && sockets_->is_waiting());
      const int ready = poll(watched.data(), watched.size(), is_waiting ? pause_ms : -1);
      if (ready < 0 && errno != EINTR) require(errno, "poll");
      pause_ms = ready == 0 ? std::min(pause_ms + 1, longest_pause_ms) : 1;
      if ((watched[0].revents & POLLIN) != 0) {
        if (const auto notice = next_notice(listener_)) serve(*notice);
      } else if (ready > 0) {
        return;
      } else if (performer_) {
        performer_->settle();
      }
      if (sockets_) sockets_->settle();
      for (const auto& [notice, request] : std::exchange(blocked_, {})) perform(notice, request);
      for (auto& [notice, result] : std::exchange(readers_, {})) {
        if (listener_.is_waiting(notice)) answer(notice, std::move(result));
      }
    }
  }

  Report so_far() {
    if (!performer_) return {};
    performer_->settle();
    return {performer_->refusals(), performer_->left_in_scratch(), performer_->queries().out_of_reach()};
  }

  void finish(Report& report) {
    if (!performer_) return;
    report.refusals = performer_->finish();
    report.left_in_scratch = performer_->left_in_scratch();
    report.out_of_reach = performer_->queries().out_of_reach();
  }

  void serve(const Notice& notice) {
    ++steps_;
    route(notice);
    ++steps_;
  }

 private:
  void route(const Notice& notice) {
    if (auto result =
            setting_.separation != nullptr ? setting_.separation->perform(notice, listener_) : std::nullopt) {
      answer(notice, std::move(*result));
      return;
    }
    if (setting_.lookups != nullptr && setting_.lookups->watch(notice, listener_)) {
      answer(notice, Answer::to_kernel());
      return;
    }
    if (is_socket_call(notice)) {
      make_performer(notice);
      perform(notice, {.operation = Operation::connect});
      return;
    }
    if (const auto* query = setting_.paths ? path_query_of(notice.number, notice.arguments) : nullptr) {
      serve_query(notice, *query);
      return;
    }
    const auto request = read_request(notice);
    if (is_network_call(notice)) {
      request ? perform(notice, *request) : answer(notice, Answer::to_kernel());
      return;
    }
    const int error = request ? make_performer(notice) : request.error();
    if (error == 0) {
      perform(notice, *request);
      return;
    }
    // A process whose memory is closed can still open what Landlock allows, such as /dev/null.
    const bool is_opening = notice.number == SYS_openat && error == EPERM &&
                            (setting_.landlock_stops_truncation || (notice.arguments[2] & O_TRUNC) == 0);
    answer(notice, is_opening || notice.number == SYS_bind ? Answer::to_kernel() : Answer::of(error));
  }

  // Gives 0 or an errno.
  int make_performer(const Notice& notice) {
    if (performer_) return 0;
    Fd root = Fd::open(fmt::format("/proc/{}/root", notice.thread), O_PATH | O_DIRECTORY);
    if (!root) return errno;
    mounts_ = Fd::open(fmt::format("/proc/{}/ns/mnt", notice.thread), O_RDONLY);
    if (!listener_.is_waiting(notice)) return EINTR;
    performer_.emplace(setting_, std::move(root));
    return 0;
  }

  void serve_query(const Notice& notice, const PathQuery& query) {
    const int error = make_performer(notice);
    if (error == 0) performer_->settle();
    auto result = error == 0 ? performer_->queries().serve(notice, query, listener_) : Answer::of(error);
    if (!result) return;
    result->only_looks = true;
    answer(notice, std::move(*result));
  }

  [[nodiscard]] bool is_socket_call(const Notice& notice) const {
    return setting_.gateway->shared_host && Sockets::serves(notice);
  }

  Answer dispatch(const Notice& notice, const Request& request) {
    if (is_socket_call(notice)) {
      if (!sockets_) sockets_.emplace(*setting_.gateway, listener_, connector_);
      return sockets_->perform(notice, performer_);
    }
    if (auto entered = answer_door(setting_, request)) return std::move(*entered);
    if (!is_network_call(notice)) return performer_->perform(request);
    auto shared = serve_shared_socket(notice, request);
    return shared ? std::move(*shared) : connector_.perform(notice, request);
  }

  std::optional<Answer> serve_shared_socket(const Notice& notice, const Request& request) {
    const auto& shared = setting_.gateway->shared_sandbox;
    if (!shared) return std::nullopt;
    if (!shared_sockets_)
      shared_sockets_.emplace(OwnLoopback(shared->loopback), shared->landlock_guards_sockets, listener_);
    if (request.operation == Operation::listen) shared_sockets_->note_server(notice, request);
    if (family_of_address(request.value) != AF_UNIX || make_performer(notice) != 0) return std::nullopt;
    return shared_sockets_->connect(notice, request, performer_->resolver());
  }

  void perform(const Notice& notice, const Request& request) {
    // Opening for reading changes nothing, and the answer fails where the caller has gone.
    const bool only_reads = !is_socket_call(notice) && request.operation == Operation::open &&
                            (request.flags & writing_open_flags) == 0;
    if (!only_reads && !listener_.is_waiting(notice)) return;
    if (performer_) performer_->settle();
    Answer result = dispatch(notice, request);
    result.only_looks = only_reads;
    if (result.kind == Answer::Kind::later) {
      blocked_.emplace_back(notice, request);
    } else {
      answer(notice, std::move(result));
    }
  }

  void answer(const Notice& notice, Answer result) {
    if (result.kind == Answer::Kind::to_kernel && setting_.serves_reads && could_read(notice))
      result = Answer::of(notice.number == SYS_openat2 ? ENOSYS : EACCES);
    if (result.awaits_writer && !has_had_writer(result.file)) {
      readers_.emplace_back(notice, std::move(result));
    } else {
      require(listener_.answer(notice, std::move(result)), "answering a system call");
    }
  }

  const Setting& setting_;
  std::atomic<std::uint64_t>& steps_;
  Listener listener_;
  Connector connector_;
  std::optional<Sockets> sockets_;
  std::optional<SharedSockets> shared_sockets_;
  Fd mounts_;  // Else they would go with the last process, while `finish` still follows paths in them.
  std::optional<Performer> performer_;
  std::vector<std::pair<Notice, Request>> blocked_;
  std::vector<std::pair<Notice, Answer>> readers_;
};

}  // namespace

void Broker::give_up(std::string fault) {
  report_.fault = std::move(fault);
  has_given_up_ = true;
}

void Broker::start() try {
  auto listener = *std::exchange(listener_, std::nullopt);
  const auto first = next_notice(listener);
  if (!first || (!setting_.paths && only_looks_for_terminal(*first))) {
    if (first) require(listener.answer(*first, Answer::to_kernel()), "answering a system call");
    listener_ = std::move(listener);
    return;
  }
  stopping_.reset(eventfd(0, EFD_CLOEXEC));
  require(stopping_ ? 0 : errno, "eventfd");
  thread_ = std::thread([this, first, listener = std::move(listener)]() mutable {
    bool was_asked = false;
    try {
      // A signal would cut short the handing over of a descriptor.
      sigset_t all{};
      sigfillset(&all);
      require(pthread_sigmask(SIG_BLOCK, &all, nullptr), "blocking signals");
      require(limit_capabilities(setting_.capabilities) ? 0 : errno, "dropping capabilities");
      Server server(setting_, std::move(listener), steps_);
      server.serve(*first);
      server.serve_until(stopping_);
      if (eventfd_t unused = 0; meanwhile_ != nullptr && eventfd_read(stopping_.get(), &unused) == 0) {
        Report report = server.so_far();
        (*meanwhile_)();
        was_asked = true;
        interim_.set_value(std::move(report));
        server.serve_until(stopping_);
      }
      server.finish(report_);
    } catch (const std::exception& fault) {
      give_up(fault.what());
    }
    if (!was_asked) interim_.set_value(std::nullopt);
  });
} catch (const std::exception& fault) {
  give_up(fault.what());
}

bool Broker::has_served() {
  const std::uint64_t steps = steps_;
  return std::exchange(steps_seen_, steps) != steps || steps % 2 == 1;
}

Report Broker::so_far(const std::function<void()>& meanwhile) {
  if (thread_.joinable()) {
    meanwhile_ = &meanwhile;
    eventfd_write(stopping_.get(), 1);
    if (auto report = interim_.get_future().get()) return std::move(*report);
    thread_.join();
  }
  meanwhile();
  return report_;
}

Report Broker::finish() {
  if (thread_.joinable()) {
    // Where this fails, the listener hangs up once the last process has been reaped.
    eventfd_write(stopping_.get(), 1);
    thread_.join();
  }
  return std::move(report_);
}

}  // namespace opkit::broker
