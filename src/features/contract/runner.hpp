#pragma once

#include <optional>
#include <string>
#include <vector>

#include "call/settings.hpp"
#include "core/manifest/test_case.hpp"
#include "core/store/context.hpp"
#include "features/contract/expectation.hpp"

namespace opkit::contract {

enum class Status : std::uint8_t {
  passed,
  failed,
  not_run,  ///< It could not be set up, or was cancelled. That is no pass either.
};

std::string_view status_name(Status status);

struct CaseResult {
  const TestCase* test = nullptr;
  Status status = Status::not_run;
  Mismatches mismatches;  ///< For one that was not run, the reason.
  std::string hint;
  Duration duration{};
  std::optional<SandboxLevel> sandbox;

  /// The mismatches and the hint, as lines for a person.
  [[nodiscard]] std::string explanation() const;
};

/// Runs the cases side by side, each through the pipeline on a throwaway view of its own. The results are
/// in the cases' order. Of `options`, the surface and the stop token count.
std::vector<CaseResult> run_cases(const Context& context, const Catalog& catalog,
                                  const std::vector<TestCase>& cases, const CallSettings& options);

}  // namespace opkit::contract
