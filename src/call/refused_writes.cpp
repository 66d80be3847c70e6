#include "call/refused_writes.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/op/names.hpp"
#include "sandbox/policy/resolved_grants.hpp"

namespace opkit {
namespace {

using broker::Refusal;

constexpr std::size_t most_listed_refusals = 20;
constexpr std::size_t most_named_refusals = 3;

// Whether a plain shell would have done anything else. Python's cache of compiled modules changes only speed.
bool makes_a_difference(const Context& context, const Refusal& refusal) {
  if (refusal.is_dropped || refusal.cause != Refusal::Cause::not_granted) return true;
  if (contains(refusal.path + '/', "/__pycache__/")) return false;
  const std::string folder(parent_of(refusal.path));
  return is_within(refusal.path, context.workspace) || access(refusal.path.c_str(), W_OK) == 0 ||
         access(folder.c_str(), W_OK) == 0;
}

// As few as will do.
Strings grants_for(const Context& context, const std::vector<Refusal>& refusals) {
  std::set<std::string> plain;
  std::set<std::string> named;
  for (const auto& refusal : refusals) {
    if (refusal.grant.empty() || is_within(refusal.grant, context.state) || refusal.grant == "/") continue;
    const bool is_plain = refusal.cause == Refusal::Cause::not_granted &&
                          is_within(refusal.grant, context.workspace) && name_of(refusal.grant) != ".git";
    (is_plain ? plain : named).insert(refusal.grant);
  }
  if (plain.size() > most_named_refusals) plain = {context.workspace};
  Strings grants;
  for (const auto& path : plain) {
    if (std::ranges::none_of(grants, [&](const auto& wider) { return is_within(path, wider); }))
      grants.push_back(path);
  }
  for (const auto& path : named) {
    if (grants.size() < most_listed_refusals) grants.push_back(path);
  }
  return grants;
}

std::string_view cause_in_words(Refusal::Cause cause) {
  constexpr std::array<std::string_view, 4> words{"not granted", "protected", "hidden",
                                                  "it makes opkit the agent's shell"};
  return words.at(static_cast<std::size_t>(cause));
}

}  // namespace

void report_refusals(const Context& context, std::vector<Refusal> refusals, const Adviser& adviser,
                     const Masker& masker, CallResult& result) {
  std::erase_if(refusals, [&](const Refusal& refusal) { return !makes_a_difference(context, refusal); });
  if (refusals.empty()) return;
  std::ranges::partition(refusals, &Refusal::is_dropped);
  const auto shown = [&](const std::string& path) { return to_utf8(masker.mask(spell_path(context, path))); };
  Strings named;
  for (const auto& refusal : refusals) {
    if (named.size() < most_listed_refusals)
      result.details["refused_writes"].push_back(
          {{"path", shown(refusal.path)}, {"grant", refusal.grant.empty() ? "" : shown(refusal.grant)}});
    named.push_back(
        fmt::format("{} ({})", utf8_head(shown(refusal.path), longest_quote), cause_in_words(refusal.cause)));
  }
  Strings grants = grants_for(context, refusals);
  const bool stays_shut = adviser.is_for_shell() && std::erase_if(grants, [&](const std::string& grant) {
                                                      return is_within(grant, context.workspace) ||
                                                             is_users_credential(context, grant);
                                                    }) > 0;
  for (auto& grant : grants) grant = to_utf8(masker.mask(adviser.spell(context, grant)));
  const std::string no_grant = stays_shut ? leave_to_user : "";
  const std::string way = grants.empty() ? no_grant : adviser.write(grants);
  const std::string advice = way.empty() ? "" : "; " + way;
  const auto dropped = static_cast<std::size_t>(std::ranges::count(refusals, true, &Refusal::is_dropped));
  if (dropped > 0 && result.exit_code) {
    result.outcome = Outcome::denied;
    named.resize(dropped);
    result.message = "what the command wrote to " + list_some(named, most_named_refusals) + " was dropped";
    const bool changed_more = result.changes && !result.changes->diff && !result.changes->listed.empty();
    if (changed_more) result.details["partly_done"] = true;
    result.hint = changed_more ? way : "nothing else has changed" + advice;
    return;
  }
  std::string text = "the sandbox refused to write " + list_some(named, most_named_refusals) + advice;
  if (!result.ok() && result.hint.empty()) {
    result.hint = std::move(text);
  } else {
    result.notes.push_back(std::move(text));
  }
}

}  // namespace opkit
