#include "sandbox/policy/credential_hint.hpp"

namespace opkit {

std::string credential_hint(const Mishap& mishap, const std::vector<FoundPlace>& places) {
  const std::string output = lower_case(mishap.output);
  if (!mentions(output, {"unauthorized", "e401", "e403", "eneedauth", "403 forbidden", "error 401",
                         "authentication", "no token found"}))
    return {};
  for (const auto& found : places) {
    if (!found.holds_credential() || !is_run_by(*found.tool, words_of(mishap.launch.argv)) ||
        mishap.launch.policy.access_to(real_path(found.path).value_or(found.path)) != Access::hidden)
      continue;
    const std::string file = mishap.adviser.spell(mishap.context, found.path);
    return fmt::format("the sandbox holds back the credentials in {}; {}", file,
                       mishap.adviser.is_for_shell() ? leave_to_user : mishap.adviser.read(file));
  }
  return {};
}

}  // namespace opkit
