#include <algorithm>

#include "call/record.hpp"
#include "call/refusals.hpp"
#include "core/base/columns.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/store/records.hpp"
#include "features/builtins/table.hpp"

namespace opkit {
namespace {

constexpr std::size_t most_examined_calls = 100;
constexpr std::size_t most_listed_lacks = 20;

// As typed: a path counts from where that was.
Result<StandingGrant> typed_grant(const Context& context, GrantKind kind, const std::string& value) {
  if (value.empty()) return fail(Outcome::invalid, allow_flag(kind) + " is empty", "give it a value");
  if (kind == GrantKind::host) return StandingGrant{kind, lower_case(value)};
  if (!is_path(kind)) return StandingGrant{kind, value};
  const bool from_home = value == "~" || value.starts_with("~/");
  if (from_home && context.home.empty())
    return fail(Outcome::unavailable, "HOME is not set, so " + value + " is nowhere");
  return StandingGrant{
      kind, normal_path(from_home ? context.home + value.substr(1) : join_path(context.start, value))};
}

Result<StandingGrants> typed_grants(const BuiltinCall& call) {
  StandingGrants grants;
  for (const auto kind : grant_kinds) {
    for (const auto& value : call.list(name_of(kind))) {
      auto grant = typed_grant(call.context(), kind, value);
      if (!grant) return fail(grant.error());
      grants.push_back(std::move(*grant));
    }
  }
  return grants;
}

// Refuses what no call could be granted, and notes where a path leads now. A socket need not be there yet.
Result<void> vet_grant(const Context& context, StandingGrant& grant) {
  if (auto sound = check_grant_value(grant); !sound || !is_path(grant.kind)) return sound;
  const auto resolved = resolve_grants(context, {.read = {grant.value}});
  if (!resolved) return fail(resolved.error());
  grant.target = resolved->paths.front().path;
  // In a linked worktree `.git` stands for a folder elsewhere.
  if (resolve_path(grant.value) != grant.target) grant.value = grant.target;
  if (!is_utf8(grant.value) || !is_utf8(grant.target))
    return fail(Outcome::invalid, in_quotes(grant.target) + " is not UTF-8", "allow the folder above it");
  const auto status = status_of(grant.target);
  if (grant.kind == GrantKind::socket && status && !S_ISSOCK(status->st_mode))
    return fail(Outcome::invalid, grant.target + " is not a socket",
                "a file or a folder takes --read or --write");
  return {};
}

Result<void> add_grants(const Context& context, StandingGrants added, bool exact, StandingGrants& stored) {
  for (auto& grant : added) {
    const std::string given = grant.value;
    if (auto vetted = vet_grant(context, grant); !vetted) return vetted;
    if (exact && is_path(grant.kind) && grant.target != given) {
      return fail(Outcome::stale, fmt::format("{} leads to {}, so nothing was allowed", in_quotes(given),
                                              in_quotes(grant.target)));
    }
    std::erase_if(stored, [&](const StandingGrant& old) { return old.is(grant); });
    stored.push_back(std::move(grant));
  }
  return {};
}

Result<void> remove_grants(const Context& context, const StandingGrants& removed, StandingGrants& stored) {
  const StandingGrants before = stored;
  for (const auto& grant : removed) {
    StandingGrant vetted = grant;
    std::ignore = vet_grant(context, vetted);
    const auto is_meant = [&](const StandingGrant& old) {
      return old.is(grant) || old.is(vetted) || (old.kind == grant.kind && old.target == grant.value);
    };
    if (std::ranges::none_of(before, is_meant)) {
      return fail(Outcome::not_found, "there is no standing grant " + allow_flags(context, {grant}),
                  "nothing was removed; `opkit allow` lists them");
    }
    std::erase_if(stored, is_meant);
  }
  return {};
}

Json grant_item(const Context& context, const StandingGrant& grant) {
  return {{"kind", name_of(grant.kind)},
          {"value", is_path(grant.kind) ? spell_path(context, grant.value) : grant.value}};
}

Json listed_grants(const Context& context, const StandingGrants& grants) {
  Json list = Json::array();
  for (const auto& grant : grants) {
    Json item = grant_item(context, grant);
    item["flags"] = allow_flags(context, {grant});
    if (is_path(grant.kind)) item["path"] = grant.value;
    if (is_path(grant.kind) && grant.target != grant.value)
      item["target"] = spell_path(context, grant.target);
    if (const std::string obstacle = obstacle_to(context, grant); !obstacle.empty())
      item["unused"] = obstacle;
    list.push_back(std::move(item));
  }
  return list;
}

// A folder's grant does not open what is hidden or protected in it, so that counts only if it was not yet
// there for the refused call.
bool is_allowed_since(const Context& context, const StandingGrant& lacked, const Json& record,
                      const StandingGrants& stored) {
  return std::ranges::any_of(stored, [&](const StandingGrant& grant) {
    if (grant.is(lacked)) return true;
    const bool reaches =
        grant.kind == lacked.kind || (grant.kind == GrantKind::write && lacked.kind == GrantKind::read);
    if (!reaches || !is_path(grant.kind) || !is_within(lacked.value, grant.value)) return false;
    const Json& had = member(member(record, "standing_grants"), name_of(grant.kind));
    return std::ranges::count(had, Json(spell_path(context, grant.value))) == 0;
  });
}

// With the real `path` that the grant would open now, and whether that is one that should stay closed.
Json lack_item(const Context& context, StandingGrant lacked) {
  Json item = grant_item(context, lacked);
  if (!is_path(lacked.kind)) return item;
  const std::string path = vet_grant(context, lacked) ? lacked.target : lacked.value;
  item["path"] = to_utf8(path);
  if (is_users_credential(context, path) ||
      (is_within(path, context.workspace) && lacked.kind != GrantKind::socket))
    item["guarded"] = true;
  return item;
}

void add_lack(Json item, const Json& record, const std::string& line, Json& list) {
  const auto is_same = [&](const Json& other) { return member(other, "allow") == line; };
  if (list.size() == most_listed_lacks || std::ranges::any_of(list, is_same)) return;
  item["call"] = member(record, "id");
  item["time"] = member(record, "time");
  item["allow"] = line;
  list.push_back(std::move(item));
}

void add_missed_variables(const Context& context, const Json& record, const StandingGrants& stored,
                          Json& list) {
  const Json& missed = member(record, missed_key);
  if (!missed.is_object() || !record.contains("standing_grants")) return;
  for (const auto& variable : missed.items()) {
    const StandingGrant passed{GrantKind::pass_env, variable.key()};
    const std::string& flags = text_member(missed, variable.key());
    const auto allows_it = [&](const auto& grant) {
      return grant.is(passed) || allow_flags(context, {grant}) == flags;
    };
    if (std::ranges::any_of(stored, allows_it)) continue;
    // Neither a secret nor the whole network is ever given for good.
    const bool is_for_one_call = flags.starts_with("--secret") || flags == "--network";
    add_lack(grant_item(context, passed), record,
             is_for_one_call ? "opkit exec " + flags + " -- ..." : "opkit allow " + flags, list);
  }
}

Result<std::vector<Json>> latest_ad_hoc_calls(const Context& context) {
  std::vector<Json> calls;
  for (const char* op : {"exec", shell_op_name}) {
    const auto records = read_records(context, {.limit = most_examined_calls, .op = op});
    if (!records) return fail(records.error());
    std::vector<Json> merged;
    const auto time_of = [](const Json& record) { return text_member(record, "time"); };
    std::ranges::merge(calls, *records, std::back_inserter(merged), std::greater(), time_of, time_of);
    calls = std::move(merged);
  }
  return calls;
}

// The newest first, each once. Variables come last, as every failed call may have missed the same ones.
Result<Json> refused_lately(const Context& context, const StandingGrants& stored) {
  const auto records = latest_ad_hoc_calls(context);
  if (!records) return fail(records.error());
  Json list = Json::array();
  for (const auto& record : *records) {
    for (const auto& lacked : grants_lacked(context, record)) {
      if (check_grant_value(lacked) && !is_allowed_since(context, lacked, record, stored))
        add_lack(lack_item(context, lacked), record, "opkit allow " + allow_flags(context, {lacked}), list);
    }
  }
  for (const auto& record : *records) add_missed_variables(context, record, stored, list);
  return list;
}

Result<CallResult> list_allowed(const Context& context) {
  const auto stored = require_state(context).and_then([&] { return load_standing_grants(context); });
  if (!stored) return fail(stored.error());
  return refused_lately(context, *stored).map([&](const Json& refused) {
    return CallResult{.outcome = stored->empty() && refused.empty() ? Outcome::empty : Outcome::ok,
                      .data = Json{{"grants", listed_grants(context, *stored)}, {"refused", refused}}};
  });
}

Result<CallResult> run_allow(const BuiltinCall& call) {
  const Context& context = call.context();
  const auto given = typed_grants(call);
  if (!given) return fail(given.error());
  const bool removes = call.is_set("remove");
  if (given->empty() && removes) {
    return fail(Outcome::invalid, "--remove needs the grants to remove",
                "name them as they were given, or remove them all with `opkit clean allowed`");
  }
  if (given->empty()) return list_allowed(context);
  const auto change = [&](StandingGrants& stored) {
    return removes ? remove_grants(context, *given, stored)
                   : add_grants(context, *given, call.is_set("exact"), stored);
  };
  return change_standing_grants(context, change).map([&](const StandingGrants& stored) {
    return CallResult{.data = Json{{"grants", listed_grants(context, stored)}}};
  });
}

std::string render_allowed(CallResult& result) {
  Rows grants;
  for (const auto& grant : member(*result.data, "grants")) {
    Strings& row = grants.emplace_back(Strings{text_member(grant, "flags")});
    if (grant.contains("unused")) {
      row.push_back("not used: " + text_member(grant, "unused"));
    } else if (grant.contains("target")) {
      row.push_back("leads to " + text_member(grant, "target"));
    }
  }
  Rows refused;
  for (const auto& lack : member(*result.data, "refused"))
    refused.push_back({text_member(lack, "call"), text_member(lack, "allow")});
  const std::string heading = grants.empty() ? "No standing grants.\n" : "Standing grants:\n";
  return heading + columns(std::move(grants), "  ") +
         section("Refused lately, by call, with the line that allows it", std::move(refused));
}

Parameter grant_option(GrantKind kind, std::string value, std::string description) {
  Parameter parameter = text_option(std::string(name_of(kind)), std::move(value), std::move(description));
  parameter.argument.list = true;
  return parameter;
}

}  // namespace

Builtin allow_builtin() {
  return {
      .details =
          "Standing grants join each later `opkit exec` and ad hoc job of this workspace, and no op.\n"
          "With no flag it lists them, and what was refused lately, each with the line that allows it.",
      .parameters = {grant_option(GrantKind::host, "HOST", "Let them reach HOST, such as *.example.org"),
                     grant_option(GrantKind::read, "PATH", "Let them read PATH"),
                     grant_option(GrantKind::write, "PATH", "Let them write PATH, unless --read-only"),
                     grant_option(GrantKind::socket, "PATH", "Let them connect to a socket file"),
                     grant_option(GrantKind::pass_env, "NAME", "Pass a variable that would be withheld"),
                     grant_option(GrantKind::publish, "PORT", "Offer their PORT on this machine's loopback"),
                     switch_option("exact", "Refuse a path that leads through a link"),
                     switch_option("remove", "Take these grants away")},
      .examples = {"opkit allow", "opkit allow --host example.org --read ~/datasets",
                   "opkit allow --remove --host example.org"},
      .effect = Effect::write,
      .run = run_allow,
      .render = render_allowed};
}

}  // namespace opkit
