#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/text.hpp"
#include "features/trace/history.hpp"
#include "opkit/outcome.hpp"

// Reads recorded agent transcripts as a stream of calls and runs, in bounded memory.
namespace opkit::trace {

enum class Format : std::uint8_t { unknown, opkit, claude_code, codex_exec, codex_rollout };

/// "unknown", "opkit", "claude-code", "codex-exec" or "codex-rollout".
std::string_view format_name(Format format);

struct Tokens {
  std::uint64_t input = 0;  ///< Cached ones included.
  std::uint64_t output = 0;
  std::uint64_t cached = 0;
  bool estimated = false;

  Tokens& operator+=(const Tokens& more);
};

/// A tool call joined with its result. All text is as recorded: not masked, and not safe to print.
struct Call {
  std::uint64_t line = 0;         ///< Of the call, from 1.
  std::string name;               ///< As the host names the tool; an MCP tool is `mcp__SERVER__TOOL`.
  std::string arguments;          ///< JSON text, for `parse_json`. Empty unless `Listener::wants_arguments`.
  std::string command;            ///< The script, where the tool is a shell; else empty.
  std::uint64_t fingerprint = 0;  ///< Equal for calls that ask the same thing.
  Identity identity = 0;          ///< Equal for records of the very same call.

  bool answered = false;  ///< Whether a result was recorded. The rest is unset without one.
  bool error = false;     ///< The host told the model that the call failed.
  bool declined = false;  ///< It failed because the user, or a rule of theirs, said no.
  bool timed_out = false;
  std::optional<int> exit_code;
  std::optional<Outcome> outcome;  ///< Only in opkit's own transcripts.
  std::string text;                ///< The start of the output, without the host's header.
  std::string ending;              ///< Its end, where `text` is not all of it.
  std::uint64_t output_bytes = 0;  ///< Before any cut by the host, where that is recorded.
  std::uint64_t shown_bytes = 0;   ///< What the model was given.
};

/// One task given to an agent. A file may hold several.
struct Run {
  std::string task;    ///< The first prompt, where the format records it.
  std::string answer;  ///< The model's last text.
  std::string model;
  std::string labels;           ///< JSON text: the `labels` of opkit's own transcripts, else empty.
  bool scripted = false;        ///< No real model ran.
  bool ended = false;           ///< It has a closing record; files of interactive sessions have none.
  bool infrastructure = false;  ///< The host or the model's server failed, not the agent.
  Tokens tokens;
  std::optional<double> cost_usd;
  std::optional<std::chrono::milliseconds> duration;
};

/// Each call is told once, in the order of the results, and before the run that it belongs to. Calls
/// without a result come last.
struct Listener {
  std::function<void(const Call&)> on_call;
  std::function<void(const Run&)> on_run;
  bool wants_arguments = false;
  /// A result whose call is not in the file, as when that line is broken. It has no name.
  std::function<void(const Call&)> on_stray_result;
  /// Where it is given, a run's tokens leave out those that it has counted for any earlier run.
  History* history = nullptr;
};

struct FileSummary {
  Format format = Format::unknown;
  std::uint64_t broken_lines = 0;  ///< No JSON object, or past the reader's limits.
};

/// The `.jsonl` files at any depth below a folder, sorted. Links to folders are not followed.
Result<Strings> transcripts_below(const std::string& folder);

/// A missing file is `not_found`, and one that cannot be read `invalid`. An unknown format is no error:
/// the summary names it, and the listener hears nothing.
Result<FileSummary> read_transcript(const std::string& path, const Listener& listener);

}  // namespace opkit::trace
