#include "call/refusals.hpp"

#include <algorithm>

#include "core/base/json.hpp"

namespace opkit {
namespace {

std::string unspelled(const Context& context, const std::string& path) {
  const bool from_home = path == "~" || path.starts_with("~/");
  return normal_path(from_home ? context.home + path.substr(1) : join_path(context.workspace, path));
}

// A result's details and its record have the same keys.
StandingGrants grants_named_in(const Context& context, const Json& details, bool with_writes) {
  StandingGrants grants;
  const auto add = [&](GrantKind kind, const Json& value) {
    if (!value.is_string()) return;
    const auto& text = value.get_ref<const std::string&>();
    if (contains(text, "[masked ")) return;  // A line with that in it would allow nothing.
    const StandingGrant grant{kind, is_path(kind) ? unspelled(context, text) : text};
    const bool is_barred = is_path(kind) && (grant.value == "/" || is_within(grant.value, context.state));
    if (!is_barred && std::ranges::none_of(grants, [&](const auto& known) { return known.is(grant); }))
      grants.push_back(grant);
  };
  for (const auto& read : member(details, "refused_reads")) add(GrantKind::read, member(read, "grant"));
  for (const auto& write : member(details, "refused_writes")) {
    if (with_writes) add(GrantKind::write, member(write, "grant"));
  }
  for (const auto& host : member(details, "refused_hosts")) add(GrantKind::host, host);
  for (const auto kind : grant_kinds) {
    for (const auto& value : member(member(details, "advised_grants"), name_of(kind))) add(kind, value);
  }
  return grants;
}

}  // namespace

void report_unseen(const Context& context, const broker::Unseen& unseen, const Adviser& adviser,
                   const Masker& masker, CallResult& result) {
  Json listed = Json::array();
  for (const auto& path : unseen.paths) {
    const std::string shown = to_utf8(masker.mask(spell_path(context, path)));
    const bool is_barred = is_within(path, context.state);
    listed.push_back({{"path", shown}, {"grant", is_barred ? Json() : Json(shown)}});
    result.notes.push_back(
        fmt::format("it could not see {}; {}", shown,
                    is_barred ? "no command may reach opkit's state folder"
                              : adviser.read(to_utf8(masker.mask(adviser.spell(context, path))))));
  }
  result.details["refused_reads"] = std::move(listed);
  if (unseen.omitted > 0) {
    result.details["refused_reads_omitted"] = unseen.omitted;
    result.notes.push_back(fmt::format("it could not see {} more", counted(unseen.omitted, "path")));
  }
  if (unseen.has_gaps) {
    result.details["refused_reads_incomplete"] = true;
    result.notes.emplace_back(
        "a process closed its memory to opkit, so the paths that it tried are not known");
  } else if (unseen.paths.empty()) {
    result.notes.emplace_back("the sandbox hid no path that it tried");
  }
}

void report_advice(const Context& context, const std::vector<Advice>& advice, const Masker& masker,
                   CallResult& result) {
  StandingGrants grants;
  for (const auto& [kind, value] : advice) {
    const bool is_typed_path = is_path(kind) && !value.starts_with("~/");
    const std::string typed = is_typed_path ? join_path(context.start, value) : value;
    grants.push_back({kind, is_path(kind) ? unspelled(context, typed) : typed});
  }
  if (!grants.empty()) masker.mask_strings(result.details["advised_grants"] = grants_json(context, grants));
}

void offer_standing_grants(const Context& context, const Plan& plan, CallResult& result) {
  constexpr std::size_t most_offered = 5;
  // The shell's remarks hold that line already.
  if (!plan.standing || Adviser{*plan.op, plan.ad_hoc}.is_for_shell()) return;
  StandingGrants grants =
      grants_named_in(context, result.details, takes_standing_writes(plan.standing->own.op->grants));
  // In the workspace only protected and hidden files need a write grant. Those should stay as they are, like
  // the user's credentials, so the result does not suggest otherwise.
  std::erase_if(grants, [&](const StandingGrant& grant) {
    return (grant.kind == GrantKind::write && is_within(grant.value, context.workspace)) ||
           is_users_credential(context, grant.value);
  });
  if (grants.empty()) return;
  result.details["allow"] =
      to_utf8(grants.size() > most_offered ? "opkit allow # lists the lines to choose from"
                                           : "opkit allow " + allow_flags(context, grants));
}

StandingGrants grants_lacked(const Context& context, const Json& record) {
  if (!record.contains("standing_grants")) return {};
  const Json& writes = member(member(record, "grants"), "write");
  return grants_named_in(context, record, std::ranges::count(writes, Json(".")) > 0);
}

}  // namespace opkit
