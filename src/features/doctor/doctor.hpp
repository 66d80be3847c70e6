#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "core/store/context.hpp"
#include "opkit/call.hpp"
#include "sandbox/os/setup_fixes.hpp"

namespace opkit::doctor {

enum class Status : std::uint8_t {
  broken,    ///< A command did what this level promises to stop.
  open,      ///< A command did what this level is known not to stop.
  refused,   ///< Ordinary work that this level does not let through.
  untested,  ///< The probe or its unconfined control failed, so nothing is known.
  holds,
  works,
};

struct Finding {
  std::string name;
  std::string attempt;  ///< What a command tried, in plain words.
  Status status;
  std::string detail;
};

struct Diagnosis {
  SandboxLevel level = SandboxLevel::none;
  int landlock_abi = 0;
  bool has_broker = false;
  std::string reason;  ///< Why the level is not full.
  SetupFix fix;
  std::vector<Finding> findings;  ///< Empty where there is no sandbox.
};

enum class Depth : std::uint8_t { level, protections };

/// Tries each protection, on throwaway files and listeners. `program` must call `run_probe` when its
/// first argument is `probe_word`.
Result<Diagnosis> diagnose(const Context& caller, const std::string& program, Depth depth,
                           const std::stop_token& stop);

}  // namespace opkit::doctor
