#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "surfaces/mcp/dispatcher.hpp"
#include "surfaces/mcp/message.hpp"
#include "surfaces/web/http.hpp"

namespace opkit::web {

inline constexpr std::size_t max_sessions = 1024;

/// MCP's Streamable HTTP transport, in both eras. Used on the server's thread alone.
class McpEndpoint {
 public:
  McpEndpoint(const Toolbox& toolbox, mcp::ServerOptions options)
      : dispatcher_(toolbox, std::move(options)) {}
  McpEndpoint(const McpEndpoint&) = delete;
  McpEndpoint& operator=(const McpEndpoint&) = delete;
  /// Cancels every call, and waits for its end.
  ~McpEndpoint();

  void handle(const Request& request, std::unique_ptr<Responder> responder);

 private:
  using SessionPtr = std::shared_ptr<mcp::Session>;

  struct NamedSession {
    SessionPtr session;
    Clock::time_point used;
  };

  void post(const Request& request, std::unique_ptr<Responder> responder);
  void post_batch(const Request& request, std::unique_ptr<Responder> responder);
  /// The session's, else the header's, else the one that MCP says to assume.
  [[nodiscard]] std::string revision_of(const Request& request) const;
  /// Adds the header that names a new session to `headers`.
  tl::expected<SessionPtr, Response> session_for(const Request& request, const mcp::Message& message,
                                                 Headers& headers);
  tl::expected<SessionPtr, Response> named_session(std::string_view id, std::string_view revision);
  SessionPtr new_session();
  bool make_room();

  std::map<std::string, NamedSession, std::less<>> named_;
  std::vector<std::weak_ptr<mcp::Session>> living_;
  mcp::Dispatcher dispatcher_;
};

}  // namespace opkit::web
