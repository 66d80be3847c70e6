#pragma once

#include <optional>
#include <string>

#include "call/settings.hpp"
#include "features/audit/audit.hpp"

namespace opkit::audit {

enum class End : std::uint8_t {
  not_run,
  exited,
  signalled,
  waiting,  ///< Asleep and silent for longer than the audit's patience.
  busy,     ///< Still at work at the deadline.
  flooded,  ///< Stopped for printing more than is kept.
};

/// What one call did.
struct Observation {
  Strings argv;
  Wiring wiring = Wiring::pipes;
  End end = End::not_run;
  int code = 0;  ///< The exit code, or the signal.
  std::string out;
  std::string err;
  Duration duration{};

  [[nodiscard]] bool exited() const { return end == End::exited; }
  [[nodiscard]] bool succeeded() const { return exited() && code == 0; }
  [[nodiscard]] bool shows(std::string_view text) const { return contains(out, text) || contains(err, text); }

  /// Such as "exit 2".
  [[nodiscard]] std::string ending() const;
  /// The ending, and how each stream starts.
  [[nodiscard]] std::string summary() const;
  /// Such as "at a terminal".
  [[nodiscard]] std::string_view setting() const;

  // Verdicts on this call, still without their check's name.
  [[nodiscard]] Verdict passes(std::string seen) const;
  [[nodiscard]] Verdict fails(std::string seen, std::string fix) const;
  [[nodiscard]] Verdict settles_nothing(std::string seen, std::string fix) const;
};

}  // namespace opkit::audit
