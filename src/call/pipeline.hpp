#pragma once

#include <string>

#include "call/plan.hpp"
#include "call/settings.hpp"
#include "core/base/units.hpp"
#include "core/output/masker.hpp"

// Validate, authorise, execute, record. Every surface comes through here, and none has a step of its own.
namespace opkit {

/// A plan that may run: trusted, approved, and with its secrets at hand.
struct AuthorisedCall {
  Plan plan;
  Trust trust;
  Secrets secrets;
};

/// The whole way.
CallResult call_op(const Context& context, const Request& request, const CallSettings& options);

/// The first half, for a caller that runs the call later or elsewhere. A refusal is recorded, and is
/// the error. So is a dry run's result, since nothing follows it either.
tl::expected<AuthorisedCall, CallResult> authorise_call(const Context& context, const Request& request,
                                                        const CallSettings& options);

/// Corrects a result before it is recorded, for a caller that knows better why the program ended.
using Amendment = std::function<void(CallResult&)>;

/// The second half.
CallResult perform_call(const Context& context, const AuthorisedCall& authorised, const CallSettings& options,
                        const std::string& id, const Amendment& amend = {});

/// Records a call that never got as far as a request.
CallResult refuse_call(const Context& context, std::string_view op, Error error, const CallSettings& options,
                       const Strings& secret_names = {});

}  // namespace opkit
