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

/// Exactly what would run. It holds the names of secrets, never their values.
struct CallPlan {
  std::string op;
  std::vector<std::string> argv;  ///< Empty for a function.
  Json arguments;                 ///< Of a function.
  std::string cwd;
  Duration timeout{};
  std::optional<std::string> input;
  std::map<std::string, std::string> env;
  Grants grants;  ///< With every path resolved. A function is never confined.

  [[nodiscard]] Json to_json() const;
};

/// How far a function has come.
struct ProgressNotice {
  double done = 0;
  std::optional<double> total;
  std::string message;
};

struct CallOptions {
  CallMode mode = CallMode::run;
  std::stop_token stop;
  /// Gets the program's bytes as they come, secrets masked, and the result then holds no output.
  /// Returning false says that the reader has gone, which cancels the call.
  std::function<bool(Stream, std::string_view)> on_output;
  std::map<std::string, std::string> masked;  ///< By name: values to mask in output, like the op's secrets.
  /// Asked once before a destructive op, about the plan that then runs. Unset, the call is `denied`.
  std::function<bool(const CallPlan& plan)> approve;
  std::function<void(const ProgressNotice&)> on_progress;  ///< Called on the thread that reports.
};

enum class ChangeKind : std::uint8_t { added, modified, deleted };

struct FileChange {
  std::string path;  ///< Relative to the workspace, where it lies in it.
  ChangeKind kind = ChangeKind::modified;
};

struct Changes {
  std::vector<FileChange> listed;
  std::size_t omitted = 0;          ///< Further changes, for which the list had no room.
  std::optional<std::string> diff;  ///< Set by a preview, whose changes never reached the disk.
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
  std::optional<Image> image;
  std::string message;
  std::string hint;
  std::vector<std::string> notes;  ///< What else the caller should know, whatever the outcome.
  std::optional<CallPlan> plan;    ///< Of a dry run.
  std::optional<Changes> changes;
  Json details = Json::object();  ///< Further top-level fields, such as `refused_hosts`.

  [[nodiscard]] bool ok() const { return traits(outcome).ok; }

  /// The result object of `--json` and of MCP's structured content.
  [[nodiscard]] Json to_json() const;
  /// The text for a model of `--brief` and of MCP's text content. It stands alone.
  [[nodiscard]] std::string brief() const;

  static CallResult from(Error error, std::string op = {});
};

}  // namespace opkit
