#pragma once

#include <vector>

#include "call/standing.hpp"
#include "core/output/masker.hpp"
#include "sandbox/broker/lookups.hpp"
#include "sandbox/policy/advice.hpp"

// What the sandbox refused a call, in results and records, and the standing grants that would allow it.
namespace opkit {

/// For `--explain`: lists them as `refused_reads`, and each in a note.
void report_unseen(const Context& context, const broker::Unseen& unseen, const Adviser& adviser,
                   const Masker& masker, CallResult& result);

/// Keeps what a hint has advised as `advised_grants`, so that `opkit allow` can offer it later.
void report_advice(const Context& context, const std::vector<Advice>& advice, const Masker& masker,
                   CallResult& result);

/// Adds `allow`: the line that would allow to every later call what this one was refused.
void offer_standing_grants(const Context& context, const Plan& plan, CallResult& result);

/// The grants that the call of this record lacked. None for a call that takes no standing grants.
StandingGrants grants_lacked(const Context& context, const Json& record);

}  // namespace opkit
