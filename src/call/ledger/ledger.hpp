#pragma once

#include <map>
#include <string>
#include <vector>

#include "call/ledger/tree.hpp"
#include "core/base/files.hpp"
#include "opkit/op.hpp"

// What is known of each gate: its latest runs, and the trees that they were about.
namespace opkit {

/// What a run is bound to, beside the tree.
struct GateBinding {
  std::string definition;
  std::string program;
  std::string variables;  ///< A digest of the values of its `pass_env`.

  bool operator==(const GateBinding&) const = default;
};

/// Reads the binding from the disk. A program that is part of `tree` needs no entry of its own.
GateBinding bind_gate(const Context& context, const Repository& repository, const Tree& tree, const Op& gate);

/// Of the caller's values for these names; empty for no names.
std::string variables_digest(const Context& context, const Strings& names);

/// Whether a gate that ran and ended so has failed. The other outcomes say nothing about the content.
bool is_gate_failure(Outcome outcome);

struct GateRun {
  std::string tree;       ///< The tree's digest. A run on an unknown tree has none, and voids every pass.
  std::string committed;  ///< The digest of what a commit of that tree would hold, where known.
  GateBinding binding;
  std::string needs_variables;  ///< As `binding.variables`, of the ops that it needs.
  Outcome outcome = Outcome::lost;
  std::int64_t ended = 0;    ///< In nanoseconds since the epoch.
  std::size_t failures = 0;  ///< On this tree and binding so far, this run included.
  Json facts;  ///< `id`, `time`, `argv`, `duration_ms`, `machine`, and where known `exit_code`, `sandbox`,
               ///< `head`, `message`, `notes`, `may_hide_failure`; `ran` is false if its `needs` failed.

  void end_with(Outcome its_outcome, Json its_facts);
  [[nodiscard]] bool is_failure() const;
};

/// Newest first, one for each tree and binding.
Result<std::vector<GateRun>> gate_runs(const Context& context, const std::string& gate);
bool may_have_runs(const Context& context, const std::string& gate);
Result<Tree> stored_tree(const Context& context, const std::string& digest);

/// Safe beside other writers, and on the disk once it returns. `trees` are those that the runs name, by
/// digest. Sets each run's `failures`.
Result<void> store_gate_runs(const Context& context, const std::map<std::string, const Tree*>& trees,
                             std::vector<std::pair<std::string, GateRun>>& runs);

/// A file that says that a gate is running. Unless it is closed, it counts as a run without a result once its
/// owner has gone. So an earlier pass outlives neither a failure that cannot be stored nor a killed opkit.
class OpenRun {
 public:
  OpenRun() = default;
  OpenRun(OpenRun&&) = default;
  OpenRun& operator=(OpenRun&&) = default;
  OpenRun(const OpenRun&) = delete;
  OpenRun& operator=(const OpenRun&) = delete;
  ~OpenRun();

  /// Fails only if the file cannot be made while the gate has a pass that `run` could void.
  static Result<OpenRun> begin(const Context& context, const std::string& gate, GateRun run);

  /// Writes the result into this file too, so that it survives if `store_gate_runs` fails.
  void note(const GateRun& run) const;
  void close();

 private:
  std::string path_;
  Fd file_;
};

}  // namespace opkit
