#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "opkit/outcome.hpp"

// HTTP/1.1 on loopback. Boost is slow to compile, so it stays out of this header.
namespace opkit::web {

inline constexpr std::size_t max_header_bytes = 32 * kib;
inline constexpr std::size_t max_body_bytes = 16 * mib;
/// Of all bodies that are arriving. Small ones do not count, so large ones never hold them up.
inline constexpr std::size_t max_arriving_bytes = 128 * mib;
inline constexpr std::size_t small_body_bytes = 64 * kib;
inline constexpr std::size_t max_connections = 1024;
/// A client that has left this much unread when more is written is disconnected.
inline constexpr std::size_t max_unread_bytes = 4 * mib;
/// For a whole request to arrive, and for a client to read on.
inline constexpr std::chrono::seconds client_patience{60};
inline constexpr std::chrono::seconds silence_interval{15};

enum class Status : std::uint16_t {
  ok = 200,
  accepted = 202,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  too_large = 413,
  headers_too_large = 431,
  internal = 500,
  unavailable = 503,
};

using Headers = std::map<std::string, std::string, std::less<>>;

struct Request {
  std::string method;
  std::string path;  ///< Not decoded, and without any query.
  Headers headers;   ///< By lower-case name. Repeated values are joined with commas.
  std::string body;

  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const {
    const auto found = headers.find(name);
    if (found == headers.end()) return std::nullopt;
    return found->second;
  }
};

struct Response {
  Status status = Status::ok;
  Headers headers;  ///< Never text from outside. The server adds those that frame the body.
  std::string body;
};

inline Response text_response(Status status, const std::string& line, Headers headers = {}) {
  headers["Content-Type"] = "text/plain; charset=utf-8";
  return {status, std::move(headers), line + '\n'};
}

inline Response json_response(Status status, const Json& body, Headers headers = {}) {
  headers["Content-Type"] = "application/json";
  return {status, std::move(headers), dump_json(body)};
}

/// The answer to one request: either `respond`, or `begin` and any number of `write`s. Destroying it ends
/// a stream, and gives 500 where nothing was sent. No member waits. Any thread may use it, one at a time,
/// while the server exists.
class Responder {
 public:
  /// Called on the server's thread, and dropped once the answer is complete.
  struct Watcher {
    std::function<void()> gone;    ///< The connection has closed, or the server stops.
    std::function<void()> silent;  ///< Nothing was sent for another `silence_interval`.
  };

  Responder() = default;
  Responder(const Responder&) = delete;
  Responder& operator=(const Responder&) = delete;
  virtual ~Responder() = default;

  /// Only before the handler returns.
  virtual void watch(Watcher watcher) = 0;
  virtual void respond(Response response) = 0;
  virtual void begin(Headers headers) = 0;
  virtual void write(std::string_view bytes) = 0;
  /// Bytes that the client has yet to take. A fast source waits for this to fall.
  [[nodiscard]] virtual std::size_t unread() const = 0;
};

/// Runs on the server's one thread, so it hands slow work to another.
using Handler = std::function<void(const Request&, std::unique_ptr<Responder>)>;

/// Sees a request before its body is read, and gives its handler or a refusal.
using Router = std::function<tl::expected<Handler, Response>(const Request&)>;

class HttpServer {
 public:
  /// On 127.0.0.1. Port 0 picks a free one. The caller ignores SIGPIPE.
  static Result<std::unique_ptr<HttpServer>> listen(std::uint16_t port);

  HttpServer() = default;
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  virtual ~HttpServer() = default;

  [[nodiscard]] virtual std::uint16_t port() const = 0;
  /// Serves on this thread until `stop`, which is only polled, and then closes every connection.
  virtual void run(const Router& router, const std::stop_token& stop) = 0;
};

}  // namespace opkit::web
