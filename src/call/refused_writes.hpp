#pragma once

#include <vector>

#include "core/output/masker.hpp"
#include "core/store/context.hpp"
#include "opkit/call.hpp"
#include "sandbox/broker/refusal.hpp"
#include "sandbox/policy/advice.hpp"

namespace opkit {

/// Names each refused write in the result, with the grant that allows it. A write that was dropped, although
/// the program saw it succeed, makes the outcome `denied`.
void report_refusals(const Context& context, std::vector<broker::Refusal> refusals, const Adviser& adviser,
                     const Masker& masker, CallResult& result);

}  // namespace opkit
