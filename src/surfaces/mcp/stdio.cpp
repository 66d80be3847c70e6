#include "surfaces/mcp/stdio.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <mutex>
#include <thread>
#include <utility>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "surfaces/mcp/batch.hpp"
#include "surfaces/mcp/dispatcher.hpp"
#include "surfaces/mcp/reading_turns.hpp"

namespace opkit {
namespace mcp {
namespace {

// A signal may reach any thread, so no wait can rely on being interrupted by it.
constexpr int stop_check_ms = 200;

/// The process's streams, held for the protocol alone. Only `send` and `cork` may be called from several
/// threads.
class StdioChannel {
 public:
  explicit StdioChannel(std::stop_token stop) : stop_(std::move(stop)) {
    // A function op that prints would otherwise corrupt the stream.
    dup2(STDERR_FILENO, STDOUT_FILENO);
  }
  StdioChannel(const StdioChannel&) = delete;
  StdioChannel& operator=(const StdioChannel&) = delete;
  ~StdioChannel() {
    (void)std::fflush(stdout);
    dup2(output_.get(), STDOUT_FILENO);
  }

  /// Stays awake a moment for a client that calls in a loop: waking up takes longer than a quick call.
  static void linger() {
    const auto end = Clock::now() + std::chrono::microseconds(100);
    pollfd input{STDIN_FILENO, POLLIN, 0};
    while (poll(&input, 1, 0) == 0 && Clock::now() < end) sched_yield();
  }

  /// The next bytes, valid until the next call. Empty at the end of input, and once abandoned.
  std::string_view receive() {
    while (!stop_.stop_requested() && !broken_) {
      std::array<pollfd, 2> ends{{{STDIN_FILENO, POLLIN, 0}, {output_.get(), 0, 0}}};
      if (poll(ends.data(), ends.size(), stop_check_ms) <= 0) continue;
      if (ends[1].revents != 0) break;
      const auto count = read(STDIN_FILENO, input_.data(), input_.size());
      if (count >= 0) return {input_.data(), static_cast<std::size_t>(count)};
      if (errno != EINTR && errno != EAGAIN) break;
    }
    return {};
  }

  void send(const Json& message) {
    const std::string line = dump_json(message);
    const std::scoped_lock lock(writing_);
    unsent_.append(line).push_back('\n');
    if (!corked_ || unsent_.size() >= 16 * kib) flush();
  }

  /// While corked, small messages wait to go out together.
  void cork(bool corked) {
    const std::scoped_lock lock(writing_);
    corked_ = corked;
    if (!corked) flush();
  }

  [[nodiscard]] bool stopped() const { return stop_.stop_requested(); }

  /// Whether nobody will read another answer.
  [[nodiscard]] bool abandoned() const {
    pollfd end{output_.get(), 0, 0};
    return stop_.stop_requested() || broken_ || poll(&end, 1, 0) > 0;
  }

 private:
  void flush() {
    const std::string line = std::exchange(unsent_, {});
    // Writes of this size never block after a poll, so a client that does not read cannot block a stop.
    for (std::string_view rest = line; !rest.empty() && !stop_.stop_requested() && !broken_;) {
      pollfd end{output_.get(), POLLOUT, 0};
      if (poll(&end, 1, stop_check_ms) <= 0) continue;
      const auto piece = rest.substr(0, PIPE_BUF);
      if (end.revents != POLLOUT || !write_all(output_.get(), piece)) broken_ = true;
      rest.remove_prefix(piece.size());
    }
  }

  std::stop_token stop_;
  Fd output_{fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
  std::atomic<bool> broken_{!output_};
  std::mutex writing_;
  std::string unsent_;
  bool corked_ = false;
  std::array<char, 64 * kib> input_{};
};

// False at the end of input.
bool read_while_it_is_our_turn(StdioChannel& channel, LineSplitter& lines, ReadingTurns& turns,
                               WorkerPool& workers) {
  workers.release();
  channel.cork(false);
  for (auto bytes = channel.receive(); !bytes.empty(); bytes = channel.receive()) {
    const bool covered = turns.is_covered();
    if (covered) workers.hold();
    lines.feed(bytes);
    if (!covered) continue;
    channel.cork(true);
    turns.step_away();
    workers.run_queued();
    if (!turns.come_back()) return true;
    workers.release();
    channel.cork(false);
    StdioChannel::linger();
  }
  return false;
}

void finish_calls(const StdioChannel& channel, Dispatcher& dispatcher,
                  const std::shared_ptr<Session>& session) {
  dispatcher.end_input(session);
  // A call that has become a job needs no listener, so only a stop ends it.
  while (!channel.stopped()) {
    if (channel.abandoned()) session->cancel_all();
    if (dispatcher.wait_until_idle(std::chrono::milliseconds(stop_check_ms))) return;
  }
  session->cancel_all();
}

void serve_channel(const Toolbox& toolbox, StdioChannel& channel, ServerOptions options) {
  Dispatcher dispatcher(toolbox, std::move(options));
  const auto session = std::make_shared<Session>();
  const Send send = [&channel](const Json& message) { channel.send(message); };
  const auto reject = [&](Json response) { send(for_revision(std::move(response), session->revision())); };
  const auto handle = [&](Message message, const Send& reply) {
    if (message.method == "notifications/initialized") dispatcher.announce_changes(session, send);
    dispatcher.handle(std::move(message), session, reply);
  };
  const auto on_line = [&](std::string_view line) {
    if (!is_batch(line, session->revision())) {
      auto message = decode_message(line);
      message ? handle(std::move(*message), send) : reject(message.error());
    } else if (auto batch = decode_batch(line)) {
      answer_batch(std::move(*batch), send, handle);
    } else {
      reject(batch.error());
    }
  };
  LineSplitter lines(max_message_bytes, {.line = on_line, .too_long = [&] { reject(too_large_response()); }});

  ReadingTurns turns;
  const auto take_turns = [&] {
    while (turns.await_turn()) {
      if (read_while_it_is_our_turn(channel, lines, turns, dispatcher.workers())) continue;
      turns.end();
      if (!channel.abandoned()) lines.finish();
      finish_calls(channel, dispatcher, session);
      return;
    }
  };
  // A program takes far longer than a hand-over does.
  const auto catalog = toolbox.catalog();
  const bool quick = catalog && !(*catalog)->ops.empty() &&
                     std::ranges::all_of((*catalog)->ops, [](const Op& op) { return op.handler != nullptr; });
  const std::jthread second_reader = quick ? std::jthread(take_turns) : std::jthread();
  take_turns();
}

}  // namespace

void LineSplitter::feed(std::string_view bytes) {
  for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
    extend(bytes.substr(0, end));
    end_line();
    bytes.remove_prefix(end + 1);
  }
  extend(bytes);
}

void LineSplitter::extend(std::string_view piece) {
  if (skipping_) return;
  if (line_.size() + piece.size() > limit_) {
    skipping_ = true;
    receiver_.too_long();
    return;
  }
  line_ += piece;
}

void LineSplitter::end_line() {
  const std::string line = std::exchange(line_, {});
  if (!std::exchange(skipping_, false) && !trim(line).empty()) receiver_.line(line);
}

}  // namespace mcp

int serve_mcp_stdio(const Toolbox& toolbox, std::stop_token stop, mcp::ServerOptions options) {
  mcp::StdioChannel channel(std::move(stop));
  mcp::serve_channel(toolbox, channel, std::move(options));
  // A signal and a closed pipe are how hosts end a server, so they are no failure either.
  return traits(Outcome::ok).exit_code;
}

}  // namespace opkit
