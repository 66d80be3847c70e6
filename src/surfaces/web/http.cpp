#include "surfaces/web/http.hpp"

#include <sys/socket.h>

#include <array>
#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>

#include "core/base/text.hpp"
#include "surfaces/web/listener.hpp"

namespace opkit::web {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Fault = boost::system::error_code;
using Parser = http::request_parser<http::string_body>;

constexpr std::chrono::milliseconds tick{200};
/// Closing on unread input resets the connection, and the client may then never see its answer.
constexpr std::chrono::seconds linger{5};

std::string head_text(Status status, const Headers& headers) {
  const std::string_view reason = http::obsolete_reason(static_cast<http::status>(status));
  std::string text = fmt::format("HTTP/1.1 {} {}\r\n", static_cast<int>(status), reason);
  for (const auto& [name, value] : headers) text += fmt::format("{}: {}\r\n", name, value);
  return text + "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n\r\n";
}

Request request_from(const Parser::value_type& message) {
  const std::string_view target = message.target();
  const auto mark = target.find('?');
  Request request{.method = message.method_string(), .path = std::string(target.substr(0, mark))};
  if (mark != std::string_view::npos) request.query = target.substr(mark + 1);
  for (const auto& field : message) {
    const auto [entry, is_new] = request.headers.try_emplace(lower_case(field.name_string()), field.value());
    if (!is_new) entry->second.append(", ").append(field.value());
  }
  return request;
}

Response refusal_for(const Fault& fault) {
  if (fault == http::error::body_limit)
    return text_response(Status::too_large, "a body may be at most " + format_size(max_body_bytes));
  if (fault == http::error::header_limit || fault == http::error::need_more)
    return text_response(Status::headers_too_large,
                         "headers may be at most " + format_size(max_header_bytes));
  return text_response(Status::bad_request, "not an HTTP request: " + fault.message());
}

/// How the client wants its answer.
struct Framing {
  bool keep_alive = false;
  bool headers_only = false;

  [[nodiscard]] std::string head(Status status, Headers headers) const {
    if (!keep_alive) headers["Connection"] = "close";
    return head_text(status, headers);
  }

  [[nodiscard]] std::string whole(Response response) const {
    response.headers["Content-Length"] = std::to_string(response.body.size());
    return head(response.status, std::move(response.headers)) + (headers_only ? "" : response.body);
  }

  /// Of a stream, which an empty piece ends. Without keep-alive, the connection's end does.
  [[nodiscard]] std::string piece(std::string_view bytes) const {
    if (headers_only) return {};
    return keep_alive ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes) : std::string(bytes);
  }
};

/// One body's part of `max_arriving_bytes`.
class BodyShare {
 public:
  explicit BodyShare(std::size_t& taken_by_all) : taken_by_all_(taken_by_all) {}
  BodyShare(const BodyShare&) = delete;
  BodyShare& operator=(const BodyShare&) = delete;
  ~BodyShare() { release(); }

  /// False where there is no room for a body of this size.
  [[nodiscard]] bool cover(std::size_t bytes) {
    if (bytes <= std::max(own_, small_body_bytes)) return true;
    if (taken_by_all_ - own_ + bytes > max_arriving_bytes) return false;
    taken_by_all_ += bytes - std::exchange(own_, bytes);
    return true;
  }
  void release() { taken_by_all_ -= std::exchange(own_, 0); }

 private:
  std::size_t& taken_by_all_;
  std::size_t own_ = 0;
};

Response no_room_for_body() {
  return text_response(Status::unavailable,
                       "the bodies that are arriving may be at most " + format_size(max_arriving_bytes) +
                           " together; try again",
                       {{"Retry-After", "1"}});
}

/// Used on the server's thread alone. It always reads, which is how it sees a client leave.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(asio::io_context& loop, Fd socket, const Router& router, std::size_t& arriving_bytes)
      : loop_(loop),
        socket_(std::move(socket)),
        stream_(loop, socket_.get()),
        router_(router),
        body_share_(arriving_bytes) {
    expect_request();
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { stream_.release(); }

  void read();
  void send(const std::string& bytes, bool completes);
  void refuse(Response response);
  void watch(Responder::Watcher watcher) { watcher_ = std::move(watcher); }
  void check_time(Clock::time_point now);
  void close();
  [[nodiscard]] bool is_closed() const { return phase_ == Phase::closed; }

 private:
  enum class Phase : std::uint8_t { reading, answering, finishing, lingering, closed };

  void enter(Phase phase);
  void expect_request();
  void take(std::string_view bytes);
  void parse();
  void route();
  void dispatch();
  void flush();
  void after_answer();

  asio::io_context& loop_;
  Fd socket_;
  asio::posix::stream_descriptor stream_;
  const Router& router_;
  BodyShare body_share_;
  Phase phase_ = Phase::reading;
  Clock::time_point since_;  ///< The start of the phase, or the last progress of an answer.
  std::array<char, 16 * kib> arrived_{};
  std::string input_;
  std::optional<Parser> parser_;
  Request request_;
  Handler handler_;
  Framing framing_;
  Responder::Watcher watcher_;
  std::string queued_;
  std::string sending_;
  std::size_t sent_ = 0;
  std::shared_ptr<std::atomic<std::size_t>> unread_ = std::make_shared<std::atomic<std::size_t>>();
};

/// Hands each part of an answer to the server's thread.
class PostingResponder final : public Responder {
 public:
  PostingResponder(asio::io_context& loop, std::weak_ptr<Connection> connection, Framing framing,
                   std::shared_ptr<std::atomic<std::size_t>> unread)
      : loop_(loop), connection_(std::move(connection)), framing_(framing), unread_(std::move(unread)) {}
  PostingResponder(const PostingResponder&) = delete;
  PostingResponder& operator=(const PostingResponder&) = delete;
  ~PostingResponder() override {  // NOLINT(bugprone-exception-escape): only for lack of memory.
    if (streaming_) post(framing_.piece({}), true);
    if (!complete_) respond(text_response(Status::internal, "the request got no answer"));
  }

  void watch(Watcher watcher) override {
    if (const auto connection = connection_.lock()) connection->watch(std::move(watcher));
  }
  void respond(Response response) override { post(framing_.whole(std::move(response)), true); }
  void begin(Headers headers) override {
    streaming_ = true;
    if (framing_.keep_alive) headers["Transfer-Encoding"] = "chunked";
    post(framing_.head(Status::ok, std::move(headers)), false);
  }
  void write(std::string_view bytes) override {
    if (!bytes.empty()) post(framing_.piece(bytes), false);
  }
  [[nodiscard]] std::size_t unread() const override { return *unread_; }

 private:
  void post(std::string bytes, bool completes) {
    if (complete_) return;
    const bool overrun = !completes && *unread_ > max_unread_bytes;
    complete_ = completes || overrun;
    *unread_ += bytes.size();
    asio::post(loop_, [weak = connection_, bytes = std::move(bytes), completes, overrun] {
      if (const auto connection = weak.lock())
        overrun ? connection->close() : connection->send(bytes, completes);
    });
  }

  asio::io_context& loop_;
  std::weak_ptr<Connection> connection_;
  Framing framing_;
  std::shared_ptr<std::atomic<std::size_t>> unread_;
  bool streaming_ = false;
  bool complete_ = false;
};

// NOLINTBEGIN(misc-no-recursion): each step only schedules the next.
void Connection::read() {
  stream_.async_read_some(asio::buffer(arrived_),
                          [self = shared_from_this()](Fault fault, std::size_t count) {
                            if (fault) self->close();
                            if (!self->is_closed()) self->take({self->arrived_.data(), count});
                            if (!self->is_closed()) self->read();
                          });
}

void Connection::enter(Phase phase) {
  phase_ = phase;
  since_ = Clock::now();
  if (phase == Phase::reading) return;
  parser_.reset();
  body_share_.release();
}

void Connection::expect_request() {
  enter(Phase::reading);
  parser_.emplace();
  parser_->header_limit(max_header_bytes);
  parser_->body_limit(max_body_bytes);
  framing_ = {};
}

void Connection::take(std::string_view bytes) {
  if (phase_ != Phase::reading && !framing_.keep_alive) return;
  input_ += bytes;
  if (phase_ == Phase::reading) {
    parse();
  } else if (input_.size() > max_header_bytes) {
    framing_.keep_alive = false;  // Requests sent this far ahead are not kept.
  }
}

void Connection::parse() {
  while (phase_ == Phase::reading && !input_.empty()) {
    Fault fault;
    input_.erase(0, parser_->put(asio::buffer(input_), fault));
    if (fault == http::error::need_more && input_.size() <= max_header_bytes) return;
    if (fault) {
      refuse(refusal_for(fault));
      return;
    }
    if (!handler_ && parser_->is_header_done()) route();
    // A body without a stated length is counted as it comes.
    if (handler_ && !body_share_.cover(parser_->get().body().size())) refuse(no_room_for_body());
    if (handler_ && parser_->is_done()) dispatch();
  }
}

void Connection::route() {
  const auto& message = parser_->get();
  request_ = request_from(message);
  framing_ = {message.keep_alive() && message.version() == 11, request_.method == "HEAD"};
  auto handler = router_(request_);
  if (!handler) {
    refuse(std::move(handler.error()));
    return;
  }
  if (!body_share_.cover(parser_->content_length().value_or(0))) {
    refuse(no_room_for_body());
    return;
  }
  handler_ = std::move(*handler);
  if (lower_case(request_.header("expect").value_or("")) != "100-continue") return;
  const std::string go_on = "HTTP/1.1 100 Continue\r\n\r\n";
  *unread_ += go_on.size();
  send(go_on, false);
}

void Connection::dispatch() {
  Request request = std::exchange(request_, {});
  request.body = std::move(parser_->get().body());
  enter(Phase::answering);
  const Handler handler = std::exchange(handler_, {});
  try {
    handler(request, std::make_unique<PostingResponder>(loop_, weak_from_this(), framing_, unread_));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the dropped responder answers 500.
  }
}

void Connection::refuse(Response response) {
  framing_.keep_alive = false;
  handler_ = {};
  send(framing_.whole(std::move(response)), true);
}

void Connection::send(const std::string& bytes, bool completes) {
  if (is_closed()) return;
  queued_ += bytes;
  if (completes) {
    watcher_ = {};
    enter(Phase::finishing);
  }
  if (sending_.empty()) flush();
}

void Connection::flush() {
  if (sent_ == sending_.size()) {
    sending_ = std::exchange(queued_, {});
    sent_ = 0;
  }
  if (phase_ != Phase::reading) since_ = Clock::now();
  if (sending_.empty()) {
    if (phase_ == Phase::finishing) after_answer();
    return;
  }
  stream_.async_write_some(asio::buffer(sending_) + sent_,
                           [self = shared_from_this()](Fault fault, std::size_t count) {
                             self->sent_ += count;
                             *self->unread_ -= count;
                             if (fault) self->close();
                             if (!self->is_closed()) self->flush();
                           });
}

void Connection::after_answer() {
  if (framing_.keep_alive) {
    expect_request();
    parse();
  } else {
    shutdown(socket_.get(), SHUT_WR);
    enter(Phase::lingering);
  }
}
// NOLINTEND(misc-no-recursion)

void Connection::check_time(Clock::time_point now) {
  if (phase_ != Phase::answering || !sending_.empty()) {
    if (now - since_ > (phase_ == Phase::lingering ? linger : client_patience)) close();
  } else if (now - since_ > silence_interval && watcher_.silent) {
    since_ = now;
    watcher_.silent();
  }
}

void Connection::close() {
  if (is_closed()) return;
  enter(Phase::closed);
  stream_.release();
  socket_.reset();
  if (const auto watcher = std::exchange(watcher_, {}); watcher.gone) watcher.gone();
}

class AsioServer final : public HttpServer {
 public:
  explicit AsioServer(Listener listener) : listener_(std::move(listener)) {}
  AsioServer(const AsioServer&) = delete;
  AsioServer& operator=(const AsioServer&) = delete;
  ~AsioServer() override { door_.release(); }

  [[nodiscard]] std::uint16_t port() const override { return listener_.port; }

  void run(const Router& router, const std::stop_token& stop) override {
    const auto keep_running = asio::make_work_guard(loop_);
    while (!stop.stop_requested()) {
      // Also the retry after a lack of descriptors.
      admit(router);
      loop_.run_for(tick);
      const auto now = Clock::now();
      for (const auto& connection : connections_) connection->check_time(now);
    }
    door_.release();
    listener_.socket.reset();
    for (const auto& connection : connections_) connection->close();
  }

 private:
  void admit(const Router& router) {  // NOLINT(misc-no-recursion)
    connections_.remove_if([](const auto& connection) { return connection->is_closed(); });
    while (Fd socket = listener_.accept()) {
      if (connections_.size() >= 2 * max_connections) continue;  // Too many even to refuse in words.
      const auto& added = connections_.emplace_back(
          std::make_shared<Connection>(loop_, std::move(socket), router, arriving_bytes_));
      added->read();
      if (connections_.size() > max_connections) {
        added->refuse(text_response(Status::unavailable,
                                    fmt::format("the server holds at most {} connections", max_connections),
                                    {{"Retry-After", "1"}}));
      }
    }
    if (errno != EAGAIN || std::exchange(waiting_, true)) return;
    door_.async_wait(Descriptor::wait_read, [this, &router](Fault fault) {
      waiting_ = false;
      if (!fault) admit(router);
    });
  }

  using Descriptor = asio::posix::stream_descriptor;

  std::size_t arriving_bytes_ = 0;  ///< Outlives the loop, whose handlers own connections.
  asio::io_context loop_;
  Listener listener_;
  Descriptor door_{loop_, listener_.socket.get()};
  bool waiting_ = false;
  std::list<std::shared_ptr<Connection>> connections_;
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::listen(std::uint16_t port) {
  auto listener = listen_on_loopback(port);
  if (!listener) return fail(listener.error());
  return std::make_unique<AsioServer>(std::move(*listener));
}

}  // namespace opkit::web
