#pragma once

#include <optional>
#include <string>
#include <vector>

#include "call/settings.hpp"
#include "core/manifest/manifest.hpp"
#include "core/store/context.hpp"
#include "features/contract/expectation.hpp"

// Collects the cases of `opkit test`, runs them and reports on them.
namespace opkit::contract {

/// The ops' examples, named `OP#N`, then the `[[test]]` cases. An unknown op or a wrong pattern is
/// `bad_config`.
Result<std::vector<TestCase>> collect_cases(const Manifest& manifest);

/// Those with one of `names` as their name, group or op; all where there are no names. A name that selects
/// nothing is `invalid`, and having no cases is `not_found`.
Result<std::vector<TestCase>> select_cases(std::vector<TestCase> cases, const Strings& names);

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

/// Well-formed whatever the names and the output hold. A case that was not run is an `error`.
std::string junit_xml(std::string_view suite, const std::vector<CaseResult>& results);

}  // namespace opkit::contract
