#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/text.hpp"
#include "opkit/agent.hpp"

// What differs between the APIs: how a conversation is written, and how a turn is read. No I/O.
namespace opkit::agent {

/// Calls or blocks in one turn, and fields in one of its objects.
inline constexpr std::size_t max_parts = 512;

/// Reads one response. Its members throw on a shape that they cannot read.
class TurnReader {
 public:
  TurnReader() = default;
  TurnReader(const TurnReader&) = delete;
  TurnReader& operator=(const TurnReader&) = delete;
  virtual ~TurnReader() = default;

  /// One event of a stream. True if it is the last.
  virtual bool add_event(const Json& event) = 0;
  /// The body from a server that did not stream.
  virtual void add_whole(const Json& body) = 0;
  /// Nothing where the response broke off. `saw_done` tells of a final `[DONE]`.
  virtual std::optional<ModelTurn> finish(bool saw_done) = 0;
};

/// A change to later requests, which a server asked for by refusing one.
struct Amendment {
  std::string_view sign;   ///< In the refusal's message.
  std::string_view field;  ///< Left alone where the caller has set it.
  std::string_view value;  ///< Empty: the field is left out.
  std::string_view note;
};

struct Wire {
  std::string_view name;
  std::string_view path;  ///< Below the API's root.
  std::string_view vendor_host;
  std::string_view vendor_key;
  Strings (*headers)(const std::string& key);
  /// Without `endpoint.extra`, which is laid over it afterwards.
  Json (*body)(const Endpoint& endpoint, const TurnRequest& request);
  std::unique_ptr<TurnReader> (*reader)(std::uint64_t max_output_tokens);
  std::vector<Amendment> amendments;
};

Wire chat_wire();
Wire responses_wire();
Wire anthropic_wire();

/// An unknown name is `invalid`.
Result<Wire> find_wire(std::string_view name);

Strings bearer_headers(const std::string& key);

/// The member as a count of tokens or an index, or 0.
std::uint64_t count_member(const Json& object, std::string_view key);

/// Throws where `count` is over `max_parts`.
void limit_parts(std::size_t count);

/// Adds a streamed piece to what has come so far: text is joined, lists grow, and objects merge by key.
void merge_delta(Json& whole, std::string_view key, const Json& piece);

/// Empty text counts as no arguments.
Result<Json> parse_arguments(std::string_view text);
/// Some servers send an object in place of its text.
std::string arguments_text(const Json& arguments);
/// Servers refuse a history with broken arguments, so those go back as `{}`. The result says what was wrong.
std::string replayed_arguments(const ToolCall& call);

}  // namespace opkit::agent
