#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "opkit/toolbox.hpp"
#include "surfaces/cli/parse.hpp"
#include "surfaces/cli/report.hpp"

namespace opkit {
struct BuiltinRow;
}

namespace opkit::cli {

class Invocation;

struct Positional {
  std::string name;
  std::string help;
  bool optional = false;
  bool repeats = false;
  Strings choices;  ///< For completion.
};

/// What a command's operands are.
enum class Operands : std::uint8_t {
  plain,    ///< Those of `positionals`, with flags anywhere among them.
  op,       ///< An op and its arguments: the handler goes on with `read_op_call`.
  program,  ///< A program and its arguments, which are left as they are.
};

/// Parsing and help are both derived from this.
struct Command {
  std::string details;  ///< For help, below the summary.
  std::vector<Positional> positionals;
  Flags flags;       ///< Beside `common_flags`.
  Strings examples;  ///< Whole command lines.
  Operands operands = Operands::plain;
  ExitStyle exit_style = ExitStyle::outcome;
  bool records_refusals = false;  ///< A usage error, or an error from the handler, goes into the log.
  Result<Report> (*handler)(Invocation&) = nullptr;
  const BuiltinRow* builtin = nullptr;
};

struct CommandEntry {
  std::string_view name;     ///< Two words for a subcommand, as in "job start".
  std::string_view summary;  ///< Empty for a command that only opkit itself runs.
  Command (*define)() = nullptr;
  const BuiltinRow* builtin = nullptr;  ///< In place of `define`.

  [[nodiscard]] Command make() const;
};

/// In the order of `--help`.
std::span<const CommandEntry> command_table();

/// The flags that every command takes.
Flags common_flags(const Speaker& speaker = {});

/// One use of a command.
class Invocation {
 public:
  Invocation() = default;
  Invocation(Speaker program, const Toolbox& toolbox) : speaker(std::move(program)), toolbox_(toolbox) {}

  Speaker speaker;
  CommandLine line;
  Command command;
  std::string_view command_name;
  std::string subject;  ///< The result's `op`: the command's name, or that of the op it calls.

  /// The workspace's toolbox, opened at first use.
  Result<Toolbox> toolbox();
  void use(const Toolbox& toolbox) { toolbox_ = toolbox; }
  Result<std::shared_ptr<const Catalog>> catalog();
  Result<std::shared_ptr<const Op>> op(std::string_view name);

 private:
  std::optional<Result<Toolbox>> toolbox_;
};

/// The table's entry of that name, or null for a group of subcommands such as "job" (or "" for all).
/// An unknown name is `invalid`.
Result<const CommandEntry*> find_command(std::string_view name);

/// Reads the rest of the line for `invocation.command`, which is that of `entry`, and runs it.
Result<Report> invoke_command(Invocation& invocation, const CommandEntry& entry);

/// Delivers what `invoke` reports or throws, and gives the exit code.
int conclude(Invocation& invocation, const std::function<Result<Report>(Invocation&)>& invoke);

/// Runs the words after the program's name, and gives the exit code.
int run_command_line(Strings words);
/// The same for those in its operands.
int run_invocation(Invocation& invocation);

}  // namespace opkit::cli
