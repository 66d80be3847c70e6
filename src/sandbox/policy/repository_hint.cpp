#include "sandbox/policy/repository_hint.hpp"

#include "sandbox/policy/git_signing.hpp"

namespace opkit {
namespace {

std::string signing_hint(const Mishap& mishap) {
  const SigningAgent agent = find_signing_agent(mishap.context, mishap.resolved_grants);
  const std::string cause = "git is set to sign, which needs the socket of your signing agent; ";
  if (!agent.socket) {
    return fmt::format("{}{}, then {}", cause, agent.how_to_start, mishap.adviser.socket("SOCKET"));
  }
  if (mishap.launch.policy.access_to(*agent.socket) == Access::connect)
    return "the signing agent is granted; see that it holds the key that `user.signingkey` names";
  return cause + mishap.adviser.socket(spell_path(mishap.context, *agent.socket));
}

}  // namespace

std::string repository_hint(const Mishap& mishap, const std::string& text) {
  const auto& repository = mishap.resolved_grants.repository;
  if (repository && !repository->unverified.empty() &&
      mentions(text, {"not a git repository", "alternate object", "object directory", "object pack directory",
                      "bad object"})) {
    const std::string place = spell_path(mishap.context, repository->unverified.front());
    return fmt::format("the repository keeps data in {}, outside the workspace; {}", place,
                       mishap.adviser.read(place));
  }
  // SSH signers word their errors differently, so match git's own last line. git prints that line after a
  // refused write too, but then with further words.
  const bool lacks_signature =
      mentions(text, {"failed to sign the data", "unable to sign the tag"}) ||
      (mentions(text, {"failed to write commit object"}) && !mentions(text, {"unable to", "insufficient"}));
  return lacks_signature ? signing_hint(mishap) : "";
}

}  // namespace opkit
