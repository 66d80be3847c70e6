#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "features/trace/json_lines.hpp"
#include "features/trace/transcript.hpp"

// What the readers of all formats share.
namespace opkit::trace {

/// Joins calls with their results, and tells the listener.
class Reading {
 public:
  explicit Reading(const Listener& listener) : listener_(&listener) {}

  std::uint64_t line = 0;

  /// The open run; asking for it opens one.
  Run& run();
  void close_run();

  /// Adds to the run what has not yet been counted of a message's tokens.
  void count_tokens(Identity message, const Tokens& tokens);
  /// All that has been counted of a message. Nothing more will be, whatever another file says of it.
  Tokens settle_tokens(Identity message);

  /// A call on the current line.
  [[nodiscard]] Call new_call(std::string_view name, Value arguments, std::string_view command = {}) const;
  /// Holds a call until its result comes. Where too many wait, the oldest is told without one.
  void hold(std::string_view id, Call call);
  Call* held(std::string_view id);
  /// The held call; where there is none, a nameless one on the current line.
  Call release(std::string_view id);
  /// Tells of a call that has its result.
  void answer(Call& call);

 private:
  struct Held {
    std::uint64_t id;
    Call call;
  };

  History& history() { return listener_->history != nullptr ? *listener_->history : run_history_; }
  Call take(const std::deque<Held>::iterator& place);
  void give_up_oldest();

  const Listener* listener_;
  std::optional<Run> run_;
  History run_history_;
  std::deque<Held> held_;
  std::size_t held_bytes_ = 0;
};

/// A result's text, which lasts as long as its record.
struct Output {
  std::string_view text;          ///< Of several blocks, the first.
  std::string_view last;          ///< The last block, where there are several.
  std::uint64_t other_bytes = 0;  ///< Those not in `text`.
};

/// From a string, or from a list of blocks with `text`.
Output output_of(Value content);
void set_output(Call& call, const Output& output);

/// The number after `label` at the start of `text`. Commas may group its digits.
std::optional<std::int64_t> number_after(std::string_view text, std::string_view label);
std::uint64_t hash_of(std::string_view text);
/// 0 where `id` is no text, or is empty.
Identity identity_of(Value id);

class FormatReader {
 public:
  FormatReader() = default;
  FormatReader(const FormatReader&) = delete;
  FormatReader(FormatReader&&) = delete;
  FormatReader& operator=(const FormatReader&) = delete;
  FormatReader& operator=(FormatReader&&) = delete;
  virtual ~FormatReader() = default;

  virtual void read(Value record, Reading& reading) = 0;
};

std::unique_ptr<FormatReader> opkit_reader();
std::unique_ptr<FormatReader> claude_code_reader();
std::unique_ptr<FormatReader> codex_exec_reader();
std::unique_ptr<FormatReader> codex_rollout_reader();

}  // namespace opkit::trace
