#pragma once

#include "opkit/agent.hpp"
#include "surfaces/cli/command.hpp"

// What the commands that talk to a model have in common.
namespace opkit::cli {

/// `--base-url`, `--model`, `--api`, `--key-name` and `--extra`.
Flags model_flags();
/// `--max-turns`, `--max-tokens`, `--max-output-tokens` and `--timeout`.
Flags budget_flags();

Result<Budget> read_budget(const CommandLine& line);

/// The model that the flags name. `opkit` has no HTTP client, so there this replaces the process with
/// `opkit-agent`, which starts the same command again: call it before reading input or changing anything.
Result<Model> read_model(Invocation& invocation);

/// Makes this process the one that is handed over to.
void provide_transport(Transport (*make)());

}  // namespace opkit::cli
