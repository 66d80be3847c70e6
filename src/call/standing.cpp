#include "call/standing.hpp"

#include <algorithm>

#include "core/base/files.hpp"
#include "core/op/definition.hpp"
#include "sandbox/policy/advice.hpp"

namespace opkit {
namespace {

std::uint16_t port_of(const StandingGrant& grant) {
  return parse_number<std::uint16_t>(grant.value).value_or(0);
}

// False where the grants have it already.
bool add_grant(const StandingGrant& grant, Grants& grants) {
  const auto add = [](auto& list, const auto& value) {
    const bool is_new = std::ranges::count(list, value) == 0;
    if (is_new) list.push_back(value);
    return is_new;
  };
  switch (grant.kind) {
    case GrantKind::read: return add(grants.read, grant.value);
    case GrantKind::write:
      if (grants.write.empty()) grants.write.emplace_back(".");
      return add(grants.write, grant.value);
    case GrantKind::socket: return add(grants.sockets, grant.value);
    case GrantKind::host: return !grants.network && add(grants.hosts, grant.value);
    case GrantKind::pass_env:
      return std::ranges::count(grants.secrets, grant.value) == 0 && add(grants.pass_env, grant.value);
    case GrantKind::publish: return !grants.network && add(grants.publish, port_of(grant));
  }
  return false;
}

Request joined_request(Standing standing) {
  Request request = standing.own;
  if (!standing.applied.empty()) {
    auto op = std::make_shared<Op>(*request.op);
    for (const auto& grant : std::exchange(standing.applied, {})) {
      if (add_grant(grant, op->grants)) standing.applied.push_back(grant);
    }
    request.op = std::move(op);
  }
  request.standing = std::make_shared<const Standing>(std::move(standing));
  return request;
}

std::string left_out_note(const Context& context, const StandingGrants& grants, std::string_view why) {
  return fmt::format("the standing grant {0} was left out: {1}; remove it with `opkit allow --remove {0}`",
                     allow_flags(context, grants), why);
}

bool is_absent_socket(const StandingGrant& grant) {
  const auto status = grant.kind == GrantKind::socket ? status_of(grant.value) : std::nullopt;
  return grant.kind == GrantKind::socket && (!status || !S_ISSOCK(status->st_mode));
}

}  // namespace

bool takes_standing_writes(const Grants& own) {
  return own.effect != Effect::read && (own.write.empty() || std::ranges::count(own.write, ".") > 0);
}

Result<void> check_grant_value(const StandingGrant& grant) {
  if (grant.kind == GrantKind::publish && port_of(grant) == 0)
    return fail(Outcome::invalid, in_quotes(grant.value) + " is not a port", "give a number from 1 to 65535");
  Grants alone{.effect = Effect::write};
  add_grant(grant, alone);
  if (const auto flaw = find_flaw(alone)) return fail(Outcome::invalid, flaw->message, flaw->hint);
  return {};
}

std::string obstacle_to(const Context& context, const StandingGrant& grant) {
  if (const auto sound = check_grant_value(grant); !sound) return sound.error().message;
  if (!is_path(grant.kind)) return {};
  if (is_absent_socket(grant)) return "there is no such socket now";
  const auto target = resolve_path(grant.value);
  if (!target) return "it is a loop of links, or cannot be looked at";
  if (*target == grant.target) return {};
  return fmt::format("it now leads to {}, and no longer to {}", spell_path(context, *target),
                     spell_path(context, grant.target));
}

Request owners_request(const Context& context, const AdHocCommand& command) {
  return owners_request(context, ad_hoc_request(context, command));
}

Request owners_request(const Context& context, Request own) {
  Standing standing{std::move(own)};
  auto stored = load_standing_grants(context);
  if (!stored) {
    standing.notes.push_back(
        fmt::format("no standing grant was used: {}; {}", stored.error().message, stored.error().hint));
  }
  for (auto& grant : std::move(stored).value_or(StandingGrants())) {
    if (is_absent_socket(grant)) continue;  // The command fails to connect, as it would outside.
    if (const std::string obstacle = obstacle_to(context, grant); !obstacle.empty()) {
      standing.notes.push_back(left_out_note(context, {grant}, obstacle));
      continue;
    }
    if (grant.kind == GrantKind::write && !takes_standing_writes(standing.own.op->grants))
      grant.kind = GrantKind::read;
    standing.applied.push_back(std::move(grant));
  }
  return joined_request(std::move(standing));
}

Result<void> check_standing_targets(const Context& context, const Plan& plan) {
  if (!plan.standing) return {};
  for (const auto& grant : plan.standing->applied) {
    const auto has_moved = [&](const PathGrant& resolved) {
      return resolved.spelled == grant.value && resolved.path != grant.target;
    };
    if (!is_path(grant.kind) || std::ranges::none_of(plan.resolved_grants.paths, has_moved)) continue;
    return fail(Outcome::denied,
                spell_path(context, grant.value) + " no longer leads where it was allowed to",
                "`opkit allow` shows the standing grants");
  }
  return {};
}

std::vector<Plan> with_fewer_connections(const Context& context, const Plan& plan, const Error& cause) {
  std::vector<Plan> plans;
  if (!plan.standing) return plans;
  // A sandbox that cannot filter hosts cannot publish either.
  const std::vector<std::vector<GrantKind>> choices{{GrantKind::socket},
                                                    {GrantKind::publish},
                                                    {GrantKind::publish, GrantKind::host},
                                                    {GrantKind::publish, GrantKind::host, GrantKind::socket}};
  for (const auto& kinds : choices) {
    Standing fewer{plan.standing->own, {}, plan.standing->notes};
    StandingGrants dropped;
    for (const auto& grant : plan.standing->applied)
      (std::ranges::count(kinds, grant.kind) > 0 ? dropped : fewer.applied).push_back(grant);
    if (std::ranges::count(dropped, kinds.back(), &StandingGrant::kind) == 0) continue;
    fewer.notes.push_back(left_out_note(context, dropped, cause.message));
    fewer.own.default_timeout = plan.timeout;
    if (auto other = make_plan(context, joined_request(std::move(fewer)))) plans.push_back(std::move(*other));
  }
  return plans;
}

std::string allow_flag(GrantKind kind) {
  std::string flag = fmt::format("--{}", name_of(kind));
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::string allow_flags(const Context& context, const StandingGrants& grants) {
  Strings words;
  for (const auto& grant : grants) {
    words.push_back(allow_flag(grant.kind));
    words.push_back(is_path(grant.kind) ? typed_path(context, grant.value) : grant.value);
  }
  return shell_words(words);
}

Json grants_json(const Context& context, const StandingGrants& grants) {
  Json json = Json::object();
  for (const auto& grant : grants)
    json[name_of(grant.kind)].push_back(is_path(grant.kind) ? spell_path(context, grant.value) : grant.value);
  return json;
}

}  // namespace opkit
