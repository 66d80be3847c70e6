#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "opkit/toolbox.hpp"
#include "surfaces/mcp/options.hpp"

namespace opkit {
namespace mcp {

/// Cuts a stream into lines, holding at most `limit` bytes. Blank lines are skipped.
class LineSplitter {
 public:
  struct Receiver {
    std::function<void(std::string_view)> line;
    std::function<void()> too_long;  ///< Once for each such line, as soon as it passes the limit.
  };

  LineSplitter(std::size_t limit, Receiver receiver) : limit_(limit), receiver_(std::move(receiver)) {}

  void feed(std::string_view bytes);
  /// At the end of the stream, for a last line that has no newline.
  void finish() { feed("\n"); }

 private:
  void extend(std::string_view piece);
  void end_line();

  std::size_t limit_;
  Receiver receiver_;
  std::string line_;
  bool skipping_ = false;
};

}  // namespace mcp

/// Serves MCP on standard input and output, and gives the exit code. At the end of input it answers the
/// calls in flight; once `stop` is set or the client stops listening, it cancels them. `stop` is only
/// polled, so a signal handler may set it. Meanwhile, whatever else the process prints goes to stderr.
/// The caller ignores SIGPIPE.
int serve_mcp_stdio(const Toolbox& toolbox, std::stop_token stop, mcp::ServerOptions options = {});

}  // namespace opkit
