#include "sandbox/broker/broker.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "sandbox/broker/capabilities.hpp"
#include "sandbox/broker/connector.hpp"
#include "sandbox/broker/lookups.hpp"
#include "sandbox/broker/performer.hpp"
#include "sandbox/broker/separation.hpp"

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

class Server {
 public:
  Server(const Setting& setting, Fd listener)
      : setting_(setting), listener_(std::move(listener)), connector_(*setting.gateway, listener_) {}

  void serve_until(const Fd& stopping) {
    // Nothing tells when a file is closed or a FIFO gets its reader, so those are looked at: often at first.
    constexpr int longest_pause_ms = 20;
    for (int pause_ms = 1;;) {
      std::array<pollfd, 2> watched{{{listener_.fd(), POLLIN, 0}, {stopping.get(), POLLIN, 0}}};
      const bool is_waiting =
          !blocked_.empty() || !readers_.empty() || (performer_ && performer_->is_waiting());
      const int ready = poll(watched.data(), watched.size(), is_waiting ? pause_ms : -1);
      if (ready < 0 && errno != EINTR) require(errno, "poll");
      pause_ms = ready == 0 ? std::min(pause_ms + 1, longest_pause_ms) : 1;
      if ((watched[0].revents & POLLIN) != 0) {
        receive();
      } else if (ready > 0) {
        return;
      } else if (performer_) {
        performer_->settle();
      }
      for (const auto& [notice, request] : std::exchange(blocked_, {})) perform(notice, request);
      for (auto& [notice, result] : std::exchange(readers_, {})) {
        if (listener_.is_waiting(notice)) answer(notice, std::move(result));
      }
    }
  }

  std::vector<Refusal> finish() { return performer_ ? performer_->finish() : std::vector<Refusal>(); }

 private:
  void receive() {
    const auto notice = listener_.receive();
    require(notice ? 0 : notice.error(), "receiving a system call");
    if (!*notice) return;
    if (auto result = setting_.separation != nullptr ? setting_.separation->perform(**notice, listener_)
                                                     : std::nullopt) {
      answer(**notice, std::move(*result));
      return;
    }
    if (setting_.lookups != nullptr && setting_.lookups->watch(**notice, listener_)) {
      answer(**notice, Answer::to_kernel());
      return;
    }
    const auto request = read_request(**notice);
    if (is_network_call(**notice)) {
      request ? perform(**notice, *request) : answer(**notice, Answer::to_kernel());
      return;
    }
    Fd root =
        performer_ ? Fd() : Fd::open(fmt::format("/proc/{}/root", (*notice)->thread), O_PATH | O_DIRECTORY);
    const int error = !request ? request.error() : (performer_ || root ? 0 : errno);
    if (root) mounts_ = Fd::open(fmt::format("/proc/{}/ns/mnt", (*notice)->thread), O_RDONLY);
    if (root && listener_.is_waiting(**notice)) performer_.emplace(setting_, std::move(root));
    if (error == 0 && performer_) {
      perform(**notice, *request);
      return;
    }
    // A process whose memory is closed can still open what Landlock allows, such as /dev/null.
    const bool is_opening = (*notice)->number == SYS_openat && setting_.landlock_stops_truncation;
    answer(**notice, is_opening || (*notice)->number == SYS_bind ? Answer::to_kernel()
                                                                 : Answer::of(error != 0 ? error : EINTR));
  }

  void perform(const Notice& notice, const Request& request) {
    if (!listener_.is_waiting(notice)) return;
    if (performer_) performer_->settle();
    Answer result =
        is_network_call(notice) ? connector_.perform(notice, request) : performer_->perform(request);
    if (result.kind == Answer::Kind::later) {
      blocked_.emplace_back(notice, request);
    } else {
      answer(notice, std::move(result));
    }
  }

  void answer(const Notice& notice, Answer result) {
    if (result.awaits_writer && !has_had_writer(result.file)) {
      readers_.emplace_back(notice, std::move(result));
    } else {
      require(listener_.answer(notice, std::move(result)), "answering a system call");
    }
  }

  const Setting& setting_;
  Listener listener_;
  Connector connector_;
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
  Fd listener = std::move(listener_);
  stopping_.reset(eventfd(0, EFD_CLOEXEC));
  require(stopping_ ? 0 : errno, "eventfd");
  thread_ = std::thread([this, listener = std::move(listener)]() mutable {
    try {
      // A signal would cut short the handing over of a descriptor.
      sigset_t all{};
      sigfillset(&all);
      require(pthread_sigmask(SIG_BLOCK, &all, nullptr), "blocking signals");
      require(limit_capabilities(setting_.capabilities) ? 0 : errno, "dropping capabilities");
      Server server(setting_, std::move(listener));
      server.serve_until(stopping_);
      report_.refusals = server.finish();
    } catch (const std::exception& fault) {
      give_up(fault.what());
    }
  });
} catch (const std::exception& fault) {
  give_up(fault.what());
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
