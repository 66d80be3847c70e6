#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "core/store/context.hpp"
#include "features/audit/cases.hpp"
#include "opkit/op.hpp"

// Judges a command-line program by what it does in the sandbox.
namespace opkit::audit {

enum class Status : std::uint8_t { pass, fail, untested };

struct Verdict {
  std::string check;
  Status status = Status::untested;
  Strings argv;  ///< The call that decided it; empty where none was made.
  std::string seen;
  std::string fix;  ///< For an untested check, how to have it tested.
};

struct Subject {
  Strings command;
  Strings read;  ///< Further paths that it may read.
  Cases cases;
  bool strict = false;
  /// How long all of a call's processes may sleep in silence before it counts as waiting.
  Duration patience = std::chrono::seconds(3);
};

struct Findings {
  std::vector<Verdict> verdicts;  ///< At least one for every check.
  Strings left_out;               ///< The subcommands in the help that no check has tried.
};

/// A program that cannot start is `unavailable`.
Result<Findings> run_audit(const Context& context, const Subject& subject, const std::stop_token& stop);

}  // namespace opkit::audit
