#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit::audit {

using Files = std::map<std::string, std::string>;

/// The checks that need a case.
inline constexpr auto case_checks =
    std::to_array<std::string_view>({"json", "bounded", "absence", "dry_run", "idempotent", "hostile"});

/// Where a hostile case takes its text.
inline constexpr std::string_view text_placeholder = "{text}";

/// A real use of the program. All arguments follow the audited command.
struct Case {
  std::string check;  ///< Empty for one that only gets the checks of every call.
  Strings args;
  Files files;
  std::vector<Strings> setup;
  std::optional<std::string> input;
  std::uint64_t max_bytes = 32 * kib;
  std::optional<Strings> failure;  ///< A call that really fails, to set against an absence.
  std::optional<Strings> read;     ///< A call that shows what is stored.
  Strings ignore;                  ///< Paths whose changes do not count.
};

struct Cases {
  Strings secrets;  ///< Variables from which the program takes a secret.
  std::vector<Case> cases;
};

/// A mistake in the file is `bad_config`, with its line.
Result<Cases> load_cases(const std::string& path, std::string_view label);

}  // namespace opkit::audit
