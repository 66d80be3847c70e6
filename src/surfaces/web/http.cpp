#include "surfaces/web/http.hpp"

#include <atomic>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <list>

#include "core/base/text.hpp"
#include "surfaces/web/listener.hpp"

namespace opkit::web {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Fault = boost::system::error_code;
using Parser = http::request_parser<http::string_body>;
using Serializer = http::response_serializer<http::buffer_body>;
using Socket = asio::ip::tcp::socket;
using asio::awaitable;
using asio::use_awaitable;

constexpr std::chrono::milliseconds tick{200};
/// Closing on unread input resets the connection, and the client may then never see its answer.
constexpr std::chrono::seconds linger{5};

Request request_from(const Parser::value_type& message) {
  const std::string_view target = message.target();
  Request request{.method = message.method_string(), .path = std::string(target.substr(0, target.find('?')))};
  for (const auto& field : message) {
    const auto [entry, is_new] = request.headers.try_emplace(lower_case(field.name_string()), field.value());
    if (!is_new) entry->second.append(", ").append(field.value());
  }
  return request;
}

bool is_malformed_request(const Fault& fault) {
  return fault.category() == make_error_code(http::error::bad_method).category() &&
         fault != http::error::end_of_stream && fault != http::error::partial_message;
}

Response refusal_for(const Fault& fault) {
  if (fault == http::error::body_limit)
    return text_response(Status::too_large, "a body may be at most " + format_size(max_body_bytes));
  if (fault == http::error::header_limit || fault == http::error::buffer_overflow)
    return text_response(Status::headers_too_large,
                         "headers may be at most " + format_size(max_header_bytes));
  return text_response(Status::bad_request, "not an HTTP request: " + fault.message());
}

/// One body's part of `max_arriving_bytes`.
class BodyShare {
 public:
  explicit BodyShare(std::size_t& taken_by_all) : taken_by_all_(taken_by_all) {}
  BodyShare(const BodyShare&) = delete;
  BodyShare& operator=(const BodyShare&) = delete;
  ~BodyShare() { taken_by_all_ -= own_; }

  /// False where there is no room for a body of this size.
  [[nodiscard]] bool cover(std::size_t bytes) {
    if (bytes <= std::max(own_, small_body_bytes)) return true;
    if (taken_by_all_ - own_ + bytes > max_arriving_bytes) return false;
    taken_by_all_ += bytes - std::exchange(own_, bytes);
    return true;
  }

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

/// What a handler has given of its answer.
struct Answer {
  std::optional<Response> response;  ///< The body of a stream holds what has yet to be sent.
  bool streams = false;
  bool complete = false;
};

/// Used on the server's thread alone. A step that fails or runs out of time throws, which ends `serve`.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Socket socket, const Router& router, std::size_t& arriving_bytes)
      : stream_(std::move(socket)),
        news_(stream_.get_executor()),
        router_(router),
        arriving_bytes_(arriving_bytes) {
    stream_.socket().non_blocking(true);
    input_.reserve(max_header_bytes / 2);
  }

  /// With a `refusal`, it sends that and reads no request.
  static awaitable<void> serve(std::shared_ptr<Connection> self, std::optional<Response> refusal);

  void watch(Responder::Watcher watcher) { watcher_ = std::move(watcher); }
  void add_to_answer(Answer part, std::string_view bytes = {});
  void close();
  [[nodiscard]] bool is_closed() const { return closed_; }

 private:
  awaitable<std::optional<Response>> read_and_dispatch();
  void watch_for_departure();
  awaitable<void> send_answer();
  awaitable<void> wait_for_handler();
  awaitable<void> write(Serializer& serializer, std::size_t counted_as_unread);

  boost::beast::tcp_stream stream_;
  asio::steady_timer news_;  ///< Cancelled whenever the answer grows.
  const Router& router_;
  std::size_t& arriving_bytes_;
  boost::beast::flat_buffer input_{max_header_bytes};
  bool closed_ = false;
  std::uint64_t answers_sent_ = 0;
  // Of the current request.
  bool keep_alive_ = false;
  bool headers_only_ = false;
  Answer answer_;
  Responder::Watcher watcher_;
  std::shared_ptr<std::atomic<std::size_t>> unread_ = std::make_shared<std::atomic<std::size_t>>();
};

/// Hands each part of an answer to the server's thread.
class PostingResponder final : public Responder {
 public:
  PostingResponder(asio::any_io_executor loop, std::weak_ptr<Connection> connection,
                   std::shared_ptr<std::atomic<std::size_t>> unread)
      : loop_(std::move(loop)), connection_(std::move(connection)), unread_(std::move(unread)) {}
  PostingResponder(const PostingResponder&) = delete;
  PostingResponder& operator=(const PostingResponder&) = delete;
  ~PostingResponder() override {  // NOLINT(bugprone-exception-escape): only for lack of memory.
    if (streams_) post({.complete = true});
    if (!complete_)
      post({.response = text_response(Status::internal, "the request got no answer"), .complete = true});
  }

  void watch(Watcher watcher) override {
    if (const auto connection = connection_.lock()) connection->watch(std::move(watcher));
  }
  void respond(Response response) override { post({.response = std::move(response), .complete = true}); }
  void begin(Headers headers) override {
    streams_ = true;
    post({.response = Response{.headers = std::move(headers)}, .streams = true});
  }
  void write(std::string_view bytes) override { post({}, std::string(bytes)); }
  [[nodiscard]] std::size_t unread() const override { return *unread_; }

 private:
  void post(Answer part, std::string bytes = {}) {
    if (complete_) return;
    const bool overrun = !bytes.empty() && *unread_ > max_unread_bytes;
    complete_ = part.complete || overrun;
    *unread_ += bytes.size();
    asio::post(loop_,
               [weak = connection_, part = std::move(part), bytes = std::move(bytes), overrun]() mutable {
                 if (const auto connection = weak.lock())
                   overrun ? connection->close() : connection->add_to_answer(std::move(part), bytes);
               });
  }

  asio::any_io_executor loop_;
  std::weak_ptr<Connection> connection_;
  std::shared_ptr<std::atomic<std::size_t>> unread_;
  bool streams_ = false;
  bool complete_ = false;
};

awaitable<void> Connection::serve(std::shared_ptr<Connection> self, std::optional<Response> refusal) {
  try {
    for (bool goes_on = true; goes_on; goes_on = self->keep_alive_) {
      if (!refusal) refusal = co_await self->read_and_dispatch();
      if (refusal) {
        self->keep_alive_ = false;
        self->add_to_answer({.response = refusal, .complete = true});
      }
      co_await self->send_answer();
    }
    self->stream_.socket().shutdown(Socket::shutdown_send);
    self->stream_.expires_after(linger);
    self->input_.clear();
    const auto discarded = self->input_.prepare(self->input_.capacity());
    while (true) co_await self->stream_.async_read_some(discarded, use_awaitable);
  } catch (const std::exception&) {
    self->close();
  }
}

// Gives a refusal, or nothing once a handler has the request.
awaitable<std::optional<Response>> Connection::read_and_dispatch() {
  static constexpr std::string_view go_on = "HTTP/1.1 100 Continue\r\n\r\n";
  Parser parser;
  parser.header_limit(max_header_bytes);
  parser.body_limit(max_body_bytes);
  BodyShare share(arriving_bytes_);
  headers_only_ = false;
  stream_.expires_after(client_patience);
  try {
    co_await http::async_read_header(stream_, input_, parser, use_awaitable);
    Request request = request_from(parser.get());
    keep_alive_ = parser.get().keep_alive() && parser.get().version() == 11;
    headers_only_ = request.method == "HEAD";
    auto handler = router_(request);
    if (!handler) co_return std::move(handler.error());
    if (!share.cover(parser.content_length().value_or(0))) co_return no_room_for_body();
    if (lower_case(request.header("expect").value_or("")) == "100-continue")
      co_await asio::async_write(stream_, asio::buffer(go_on), use_awaitable);
    parser.eager(true);
    while (!parser.is_done()) {
      co_await http::async_read_some(stream_, input_, parser, use_awaitable);
      // A body without a stated length is counted as it comes.
      if (!share.cover(parser.get().body().size())) co_return no_room_for_body();
    }
    request.body = std::move(parser.get().body());
    watch_for_departure();
    try {
      (*handler)(request,
                 std::make_unique<PostingResponder>(stream_.get_executor(), weak_from_this(), unread_));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the dropped responder answers 500.
    }
    co_return std::nullopt;
  } catch (const boost::system::system_error& error) {
    if (!is_malformed_request(error.code())) throw;
    co_return refusal_for(error.code());
  }
}

// Only reading shows that a client has left, so this reads ahead until the answer is sent.
void Connection::watch_for_departure() {  // NOLINT(misc-no-recursion): it only schedules itself.
  stream_.socket().async_wait(
      Socket::wait_read, [this, self = shared_from_this(), sent = answers_sent_](Fault fault) {
        if (sent != answers_sent_) return;
        if (input_.size() == input_.max_size()) {  // Requests sent this far ahead are not kept.
          keep_alive_ = false;
          input_.clear();
        }
        if (!fault)
          input_.commit(stream_.socket().read_some(input_.prepare(input_.max_size() - input_.size()), fault));
        fault&& fault != asio::error::would_block ? close() : watch_for_departure();
      });
}

void Connection::add_to_answer(Answer part, std::string_view bytes) {
  answer_.complete = part.complete;
  if (part.response) answer_ = std::move(part);
  if (answer_.response) answer_.response->body += bytes;
  if (answer_.complete) watcher_ = {};
  news_.cancel();
}

awaitable<void> Connection::send_answer() {
  while (!answer_.response) co_await wait_for_handler();
  Response& response = *answer_.response;
  http::response<http::buffer_body> message(static_cast<http::status>(response.status), 11);
  for (const auto& [name, value] : response.headers) message.set(name, value);
  message.set(http::field::cache_control, "no-store");
  message.set("X-Content-Type-Options", "nosniff");
  message.keep_alive(keep_alive_);
  // Without keep-alive, the connection's end is that of a stream.
  message.chunked(answer_.streams && keep_alive_ && !headers_only_);
  if (!answer_.streams) message.content_length(response.body.size());
  Serializer serializer(message);
  serializer.split(answer_.streams);  // Its headers go out before there is any of its body.
  while (!serializer.is_done()) {
    std::string piece = std::exchange(response.body, {});
    message.body().data = piece.empty() || headers_only_ ? nullptr : piece.data();
    message.body().size = piece.size();
    message.body().more = !answer_.complete;
    co_await write(serializer, answer_.streams ? piece.size() : 0);
    while (response.body.empty() && !answer_.complete) co_await wait_for_handler();
  }
  answer_ = {};
  ++answers_sent_;
}

awaitable<void> Connection::wait_for_handler() {
  if (closed_) throw boost::system::system_error(asio::error::connection_aborted);
  Fault cancelled;
  news_.expires_after(silence_interval);
  co_await news_.async_wait(asio::redirect_error(use_awaitable, cancelled));
  if (!cancelled && watcher_.silent) watcher_.silent();
}

// Writes what the serializer has. The time limit is for each pause in the client's reading.
awaitable<void> Connection::write(Serializer& serializer, std::size_t counted_as_unread) {
  Fault fault;
  while (!fault && !serializer.is_done()) {
    stream_.expires_after(client_patience);
    const auto written =
        co_await http::async_write_some(stream_, serializer, asio::redirect_error(use_awaitable, fault));
    const auto taken = std::min(written, counted_as_unread);
    counted_as_unread -= taken;
    *unread_ -= taken;
  }
  *unread_ -= counted_as_unread;
  if (fault && fault != http::error::need_buffer) throw boost::system::system_error(fault);
}

void Connection::close() {
  closed_ = true;
  stream_.close();
  news_.cancel();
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
    }
    door_.release();
    listener_.socket.reset();
    for (const auto& connection : connections_) connection->close();
  }

 private:
  void admit(const Router& router) {  // NOLINT(misc-no-recursion)
    connections_.remove_if([](const auto& connection) { return connection->is_closed(); });
    for (int accepted = listener_.accept(); accepted >= 0; accepted = listener_.accept()) {
      Socket socket(loop_, asio::ip::tcp::v4(), accepted);
      if (connections_.size() >= 2 * max_connections) continue;  // Too many even to refuse in words.
      const auto& added =
          connections_.emplace_back(std::make_shared<Connection>(std::move(socket), router, arriving_bytes_));
      std::optional<Response> refusal;
      if (connections_.size() > max_connections) {
        refusal = text_response(Status::unavailable,
                                fmt::format("the server holds at most {} connections", max_connections),
                                {{"Retry-After", "1"}});
      }
      asio::co_spawn(loop_, Connection::serve(added, std::move(refusal)), asio::detached);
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
