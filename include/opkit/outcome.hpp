#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tl/expected.hpp>

namespace opkit {

/// How a call ended: one closed set, on every surface.
enum class Outcome : std::uint8_t {
  ok,
  empty,
  failed,
  invalid,
  not_found,
  absent,
  running,
  denied,
  timeout,
  killed,
  cancelled,
  unavailable,
  lost,
  stale,
  bad_output,
  bad_config,
  internal,
};

struct OutcomeTraits {
  Outcome outcome;
  std::string_view name;
  int exit_code;
  bool ok;
  bool refusal;  ///< There is no result to give, so the command line reports it on stderr.
  std::string_view meaning;
};

inline constexpr std::array<OutcomeTraits, 17> outcome_table{{
    {Outcome::ok, "ok", 0, true, false, "done"},
    {Outcome::empty, "empty", 0, true, false, "done, and the answer is \"nothing\""},
    {Outcome::failed, "failed", 1, false, false, "the program ran and failed"},
    {Outcome::invalid, "invalid", 2, false, true, "bad usage or arguments"},
    {Outcome::not_found, "not_found", 3, false, true, "a well-formed id names nothing"},
    {Outcome::absent, "absent", 4, true, false, "the job ended well and left no such artifact"},
    {Outcome::running, "running", 5, true, false, "the job has not ended yet"},
    {Outcome::denied, "denied", 6, false, true, "refused by trust, approval, path policy or ownership"},
    {Outcome::timeout, "timeout", 7, false, false, "out of time"},
    {Outcome::killed, "killed", 8, false, false, "ended by a signal or a resource limit"},
    {Outcome::cancelled, "cancelled", 9, false, false, "ended on request"},
    {Outcome::unavailable, "unavailable", 10, false, true,
     "a needed program, secret, service or protection is missing"},
    {Outcome::lost, "lost", 11, false, false, "the job's supervisor vanished"},
    {Outcome::stale, "stale", 12, false, false, "the files have changed since the evidence or the call"},
    {Outcome::bad_output, "bad_output", 13, false, false, "the output broke the op's declared format"},
    {Outcome::bad_config, "bad_config", 14, false, true, "the manifest or other configuration is wrong"},
    {Outcome::internal, "internal", 70, false, true, "a fault in opkit"},
}};

constexpr const OutcomeTraits& traits(Outcome outcome) {
  return outcome_table.at(static_cast<std::size_t>(outcome));
}

constexpr std::optional<Outcome> outcome_named(std::string_view name) {
  for (const auto& row : outcome_table) {
    if (row.name == name) return row.outcome;
  }
  return std::nullopt;
}

/// Why something could not be done: `message` names the cause, `hint` the fix.
struct Error {
  Outcome outcome = Outcome::internal;
  std::string message;
  std::string hint;
};

template <class T>
using Result = tl::expected<T, Error>;

inline tl::unexpected<Error> fail(Outcome outcome, std::string message, std::string hint = {}) {
  return tl::unexpected(Error{outcome, std::move(message), std::move(hint)});
}

inline tl::unexpected<Error> fail(Error error) { return tl::unexpected(std::move(error)); }

}  // namespace opkit
