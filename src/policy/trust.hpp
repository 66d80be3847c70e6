#pragma once

#include <optional>
#include <string>

#include "policy/reach.hpp"

namespace opkit {

enum class Trust : std::uint8_t { not_needed, trusted, never_given, outdated };

constexpr bool is_missing(Trust trust) { return trust == Trust::never_given || trust == Trust::outdated; }
/// As JSON spells it, and for a person.
std::string_view trust_name(Trust trust);
std::string_view trust_in_words(Trust trust);

/// How an op stands, as the disk is now.
struct TrustReview {
  Trust trust = Trust::not_needed;
  Strings asks;     ///< In plain words.
  Strings changes;  ///< What differs from when it was trusted.
  Json binding;     ///< What accepting would bind: the definition, the asks and the digests of its files.
};

TrustReview review_trust(const Site& site, const Op& op, const Reach& reach);
/// Fails where the op's grants cannot be resolved.
Result<TrustReview> review_trust(const Site& site, const Op& op);

/// `denied` unless the op is within the defaults, or trusted as it is now.
Result<void> require_trust(const Site& site, const Op& op, const Reach& reach);

/// Accepts exactly what was reviewed, whatever has changed since.
Result<void> accept_trust(const Site& site, const std::string& op_name, const TrustReview& review);
/// False where there was none.
Result<bool> revoke_trust(const Site& site, const std::string& op_name);
/// The ops that have been trusted in this workspace, including ones that have since gone.
Strings trusted_op_names(const Site& site);

}  // namespace opkit
