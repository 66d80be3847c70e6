#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "call/toolbox.hpp"
#include "core/base/text.hpp"

// A built-in is a command of opkit's own that several surfaces offer. The command line, the MCP tool, the
// page's route and the agent's tool are all derived from its definition.
namespace opkit {

class Promotion;

/// No op's name starts with this, so a built-in's tool never clashes with an op.
inline constexpr char builtin_prefix = '_';

enum class Caller : std::uint8_t {
  owner,
  agent,  ///< With tools.
  shell,  ///< An agent at the command line, inside `opkit shell`. That checks its flags.
};

/// Who may call a built-in. Each includes those before it.
enum class Audience : std::uint8_t {
  owner,       ///< The command line and the page.
  agents,      ///< `opkit mcp` lists it, and `opkit agent --builtin` offers it.
  all_models,  ///< Every tool loop and MCP server has it, a library's too, as results refer to it.
};

struct Parameter {
  Argument argument;        ///< A path is a string here: the handler checks it.
  std::string value;        ///< What help calls the value, such as `ID`; empty for a boolean.
  bool positional = false;  ///< On the command line; else it is `--name`. Only the last may be a list.
  bool owner_only = false;
};

/// The usual kinds of parameter.
Parameter text_option(std::string name, std::string value, std::string description);
Parameter switch_option(std::string name, std::string description);
Parameter for_owner(Parameter parameter);
Parameter limit_parameter();

/// One use of a built-in.
struct BuiltinCall {
  const Toolbox& toolbox;
  Caller caller = Caller::agent;
  Json arguments;  ///< Validated by the time that the handler sees them.
  /// `on_output` is set in a terminal's plain mode, and takes output of any size.
  CallSettings settings;
  Promotion* promotion = nullptr;  ///< Set by a server, where long work becomes a job.
  std::function<void(const std::string& line)> progress;
  Json op_arguments;       ///< For a built-in that `takes_op`.
  std::string shell_call;  ///< For `Caller::shell`: the id of the call that it is in, and its current folder.
  std::string shell_folder;

  [[nodiscard]] const Context& context() const { return context_of(toolbox); }
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  [[nodiscard]] Strings list(std::string_view name) const;
  [[nodiscard]] bool is_set(std::string_view name) const;

  /// Sets `target` to a text argument as `parse` reads it, if it was given. An error names the argument.
  template <class Target, class Parse>
  Result<void> read(std::string_view name, Parse parse, Target& target) const {
    const auto given = text(name);
    if (!given) return {};
    const auto parsed = parse(*given);
    if (!parsed)
      return fail(Outcome::invalid, fmt::format("{}: {}", name, parsed.error().message), parsed.error().hint);
    target = *parsed;
    return {};
  }
};

struct Builtin {
  std::string name;         ///< From its row.
  std::string description;  ///< For a model; the row's summary by default.
  std::string details;      ///< For help, below the summary.
  std::vector<Parameter> parameters;
  Strings examples;  ///< Whole command lines.
  Effect effect = Effect::read;
  Result<CallResult> (*run)(const BuiltinCall&) = nullptr;
  /// The text of plain mode, for a result that has `data`. It may drop a message that the text repeats.
  std::string (*render)(CallResult&) = nullptr;
  /// Every listed tool costs a model context. Unset, the tool is always listed.
  bool (*is_listed)(const Catalog&) = nullptr;
  /// The ops that it may run, if it runs any. Its tool's annotations are the worst of theirs.
  bool (*may_run)(const Op&) = nullptr;
  bool takes_op = false;  ///< It calls one op, whose arguments come as the object `arguments`.

  /// As a tool: `job status` is `_job_status`, with the arguments that `caller` may give.
  [[nodiscard]] Op tool(Caller caller = Caller::agent) const;
};

struct BuiltinRow {
  std::string_view name;  ///< Two words for a subcommand, as in "job status".
  std::string_view summary;
  Audience audience;
  Builtin (*define)();

  [[nodiscard]] Builtin make() const;
};

/// In the order of help and of tool lists.
std::span<const BuiltinRow> builtin_table();
/// The built-ins whose audience includes this one.
std::vector<Builtin> builtins_for(Audience audience);

/// Validates the arguments and runs the handler. An agent's bad arguments are recorded, as for an op.
CallResult call_builtin(const Builtin& builtin, BuiltinCall call);

/// For an agent, drops the last items of the array `data[key]` until it fits the budget, and says so.
CallResult fit_list(const BuiltinCall& call, CallResult result, const char* key);

}  // namespace opkit
