#pragma once

#include <string>
#include <vector>

#include "ledger/tree.hpp"
#include "opkit/op.hpp"

// What is known of each gate: its latest runs, and the trees that they were about.
namespace opkit {

/// What a run is bound to, beside the tree.
struct GateBinding {
  std::string definition;
  std::string program;

  bool operator==(const GateBinding&) const = default;
};

/// As the disk is now. `tree` spares looking at a program that is part of it.
GateBinding bind_gate(const Site& site, const Repository& repository, const Tree& tree, const Op& gate);

struct GateRun {
  std::string tree;  ///< Its digest.
  GateBinding binding;
  Outcome outcome = Outcome::internal;
  Json facts;  ///< `id`, `time`, `argv`, `duration_ms`, `machine`, and where known `exit_code`, `sandbox`,
               ///< `head`, `message`.
};

/// Newest first.
Result<std::vector<GateRun>> gate_runs(const Site& site, const std::string& gate);
Result<Tree> stored_tree(const Site& site, const std::string& digest);

/// Safe beside other writers, and on the disk once it returns. Keeps the latest run for each of a gate's
/// last 20 trees.
Result<void> store_gate_runs(const Site& site, const Tree& tree,
                             const std::vector<std::pair<std::string, GateRun>>& runs);

}  // namespace opkit
