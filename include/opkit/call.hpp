#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "opkit/op.hpp"

namespace opkit {

enum class SandboxLevel : std::uint8_t { none, basic, full };
enum class Stream : std::uint8_t { out, err };

enum class CallMode : std::uint8_t {
  run,
  dry_run,  ///< Give the plan and run nothing.
  preview,  ///< Run on a throwaway copy-on-write view and list the changes.
};

/// What a program's standard streams are connected to.
enum class Wiring : std::uint8_t {
  pipes,
  one_pipe,       ///< Where the output is text, standard error goes to stdout, which keeps their order.
  silent_input,   ///< Standard input stays open, and nothing comes.
  closed_output,  ///< Standard output is a pipe whose reader has gone.
  terminal,       ///< A fresh pseudo-terminal is all three, and the controlling one. It reads as stdout.
};

class CallObserver;
class Throwaway;

struct CallOptions {
  CallMode mode = CallMode::run;
  std::string surface = "library";  ///< Named in the record.
  std::stop_token stop;
  /// Gets the program's bytes as they come, secrets masked, and the result then holds no output.
  /// Returning false says that the reader has gone, which cancels the call.
  std::function<bool(Stream, std::string_view)> on_output;
  bool bound_output = false;  ///< Put the bounded output into the result even so.
  bool save_output = false;   ///< Save all output as it comes, not just that of a shortened result.
  std::optional<Duration> idle_timeout;  ///< End a program that prints nothing for this long.
  bool prepare_next = false;             ///< Keep a sandbox ready for the next call, until this process ends.
  bool idle_only_asleep = false;         ///< Time spent computing, or waiting for a core, is not idle.
  Wiring wiring = Wiring::pipes;
  std::vector<std::string> unset_env;         ///< Left out of the environment that opkit builds.
  std::map<std::string, std::string> masked;  ///< By name: values to mask in output, like the op's secrets.
  /// Asked once before a destructive op, about the plan that then runs. Unset, the call is `denied`.
  std::function<bool(const Json& plan)> approve;
  bool pass_stdin = false;           ///< Hand on this process's standard input, if it is a pipe or a file.
  CallObserver* observer = nullptr;  ///< For opkit's own front ends.
  Throwaway* throwaway = nullptr;    ///< Likewise: the view that a preview runs on.
};

struct CallResult {
  std::string id;
  std::string op;
  Outcome outcome = Outcome::ok;
  std::optional<int> exit_code;  ///< The program's own; 126 or 127 where it could not start.
  std::optional<int> signal;
  Duration duration{};
  std::string stdout_text;  ///< Valid UTF-8; both streams together fit the op's budget.
  std::string stderr_text;
  std::uint64_t stdout_bytes = 0;  ///< As the program wrote them.
  std::uint64_t stderr_bytes = 0;
  bool truncated = false;
  std::optional<SandboxLevel> sandbox;  ///< Unset where nothing ran.
  std::optional<Json> data;
  std::string message;
  std::string hint;
  std::vector<std::string> notes;  ///< What else the caller should know, whatever the outcome.
  Json details = Json::object();   ///< Further top-level fields, such as `plan` and `changes`.

  [[nodiscard]] bool ok() const { return traits(outcome).ok; }

  /// The result object of `--json` and of MCP's structured content.
  [[nodiscard]] Json to_json() const;
  /// The text for a model of `--brief` and of MCP's text content. It stands alone.
  [[nodiscard]] std::string brief() const;

  static CallResult from(Error error, std::string op = {});
};

}  // namespace opkit
