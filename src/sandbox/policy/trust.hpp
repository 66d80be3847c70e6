#pragma once

#include <optional>
#include <string>

#include "sandbox/policy/git_remotes.hpp"
#include "sandbox/policy/op_files.hpp"
#include "sandbox/policy/resolved_grants.hpp"

namespace opkit {

enum class TrustState : std::uint8_t { not_needed, trusted, never_given, outdated };

constexpr bool is_missing(TrustState trust) {
  return trust == TrustState::never_given || trust == TrustState::outdated;
}
/// The name of the state, in JSON and in text alike.
std::string_view trust_name(TrustState trust);
std::string_view trust_in_words(TrustState trust);

/// The right of one op to go beyond the defaults, for as long as these files hold this content. An op that
/// needs no trust has one too, which binds nothing. Only `require_trust` and `carry_trust` give one.
class Trust {
 public:
  [[nodiscard]] const BoundFiles& files() const { return files_; }
  [[nodiscard]] const std::vector<GitRemote>& remotes() const { return remotes_; }

 private:
  friend Result<Trust> require_trust(const Context& context, const Op& op,
                                     const ResolvedGrants& resolved_grants);
  friend Result<Trust> carry_trust(const Trust& given, const Context& copy, const Op& op,
                                   const ResolvedGrants& resolved_grants);
  Trust(std::string workspace, bool binds, BoundFiles files, std::vector<GitRemote> remotes)
      : workspace_(std::move(workspace)),
        binds_(binds),
        files_(std::move(files)),
        remotes_(std::move(remotes)) {}

  std::string workspace_;
  bool binds_;
  BoundFiles files_;
  std::vector<GitRemote> remotes_;
};

/// An op's trust, compared with its definition and files as they are now.
struct TrustReview {
  TrustState trust = TrustState::not_needed;
  Strings asks;     ///< What it needs beyond the defaults, in plain words.
  Strings changes;  ///< What differs from when it was trusted.
  Json binding;     ///< What accepting would bind: the definition, the asks and the digests of its files.
  BoundFiles files;
  std::vector<GitRemote> remotes;  ///< Where it is trusted, only those that it was trusted with.
  Strings offers;                  ///< The other remotes, in plain words. Accepting again would add them.
};

Result<TrustReview> review_trust(const Context& context, const Op& op, const ResolvedGrants& resolved_grants);
/// Fails where the op's grants cannot be resolved.
Result<TrustReview> review_trust(const Context& context, const Op& op);

/// `denied` unless the op is within the defaults, or trusted as it is now.
Result<Trust> require_trust(const Context& context, const Op& op, const ResolvedGrants& resolved_grants);

/// Trust that was given in the workspace, for the same op in a copy or an old checkout of it. It is `denied`
/// if the op would run a file there whose content the user has not accepted.
Result<Trust> carry_trust(const Trust& given, const Context& copy, const Op& op,
                          const ResolvedGrants& resolved_grants);

/// Accepts exactly what was reviewed, whatever has changed since.
Result<void> accept_trust(const Context& context, const std::string& op_name, const TrustReview& review);
/// False where there was none.
Result<bool> revoke_trust(const Context& context, const std::string& op_name);
/// The ops that have been trusted in this workspace, including ones that have since gone.
Result<Strings> trusted_op_names(const Context& context);

}  // namespace opkit
