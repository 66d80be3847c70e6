#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/op/allowed_words.hpp"
#include "opkit/toolbox.hpp"
#include "sandbox/policy/resolved_grants.hpp"
#include "sandbox/policy/trust.hpp"

namespace opkit {

struct Standing;

/// What a surface asks the pipeline for.
struct Request {
  std::shared_ptr<const Op> op;
  Json arguments;
  std::optional<Strings> literal_argv;  ///< Set for an ad hoc command.
  Duration default_timeout = std::chrono::minutes(2);
  /// Set where the context is a copy of the workspace: the trust that the op has in the real one.
  std::optional<Trust> carried_trust;
  bool in_check = false;                     ///< Then the check stores what becomes of it.
  std::shared_ptr<const Standing> standing;  ///< Set where the op takes standing grants.
  bool inherits_environment = false;         ///< It gets the caller's variables, less credentials.
  Strings recorded_argv;  ///< If set, the command without the wrapping that `literal_argv` has.
  std::string cwd;        ///< A real path in the workspace, for an op that names no folder of its own.
};

/// An unknown op is `invalid`.
Result<Request> op_request(const Toolbox& toolbox, std::string_view op, Json arguments);

/// An ad hoc command as an op named `exec`, so that it takes the same way as any other.
Request ad_hoc_request(const Context& context, const AdHocCommand& command);

/// A request that has been validated and resolved. It holds the names of secrets, never their values.
struct Plan {
  std::shared_ptr<const Op> op;
  bool ad_hoc = false;
  Json arguments;
  Strings argv;  ///< Empty for a function.
  std::optional<std::string> input;
  std::string cwd;
  Duration timeout{};
  ResolvedGrants resolved_grants;
  std::optional<Trust> carried_trust;
  bool in_check = false;
  std::shared_ptr<const Standing> standing;
  bool inherits_environment = false;
  Strings recorded_argv;
  CheckedWords words;
  bool has_callers_cwd = false;
  std::shared_ptr<const Op> declared;             ///< Set where `op` is that op with its remotes granted.
  std::map<std::string, std::string> home_files;  ///< Content by name.
  Strings notes;                                  ///< For the result.

  [[nodiscard]] bool is_destructive() const {
    return op->grants.effect == Effect::destructive || words.needs_approval.has_value();
  }
};

/// Validates the arguments and resolves the grants. Changes nothing.
Result<Plan> make_plan(const Context& context, const Request& request);

/// What a dry run prints, and what an approval is about.
CallPlan shown_plan(const Context& context, const Plan& plan);

}  // namespace opkit
