#pragma once

#include <optional>
#include <string>

#include "features/evidence/check.hpp"

namespace opkit {

/// What is proven about the working tree as it is now, or about a commit. Runs no gate.
/// `data.gates` gives each gate's `state`: `passed`, `failed`, `not_run`, `stale` or `never_run`.
Result<CheckReport> evidence(const Toolbox& toolbox, const std::optional<std::string>& revision,
                             const std::stop_token& stop = {});

/// That answer's `data` as a note for a pull request.
std::string evidence_markdown(const Json& data);

}  // namespace opkit
