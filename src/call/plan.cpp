#include "call/plan.hpp"

#include "call/path_arguments.hpp"
#include "call/standing.hpp"
#include "core/base/files.hpp"
#include "core/op/definition.hpp"
#include "core/op/expand.hpp"
#include "sandbox/policy/environment.hpp"

namespace opkit {
namespace {

Result<void> check_ad_hoc(const Request& request) {
  if (request.literal_argv->empty() || request.literal_argv->front().empty())
    return fail(Outcome::invalid, "there is no command to run");
  for (const auto& word : *request.literal_argv) {
    if (word.find('\0') != std::string::npos)
      return fail(Outcome::invalid, "an argument of the command holds a NUL byte");
  }
  if (const auto flaw = find_flaw(request.op->grants))
    return fail(Outcome::invalid, flaw->message, flaw->hint);
  if (request.op->max_output < min_max_output || request.op->max_output > max_max_output) {
    return fail(Outcome::invalid,
                fmt::format("the output budget must be {} to {} bytes", min_max_output, max_max_output));
  }
  return {};
}

Result<void> fill_arguments(const Context& context, const Request& request, Plan& plan) {
  if (request.literal_argv) return check_ad_hoc(request).map([&] { plan.argv = *request.literal_argv; });
  const Op& op = *request.op;
  const auto arguments = validate(op, request.arguments, [&](const std::string& path) {
    return resolve_path_argument(context, plan.cwd, path);
  });
  if (!arguments) return fail(arguments.error());
  plan.arguments = arguments->values();
  plan.words = words_in(op, plan.arguments);
  if (op.handler) return {};
  auto input = expand_stdin(op, *arguments);
  if (!input) return fail(input.error());
  plan.input = std::move(*input);
  return expand_argv(op, *arguments).map([&](Strings argv) {
    plan.argv = std::move(argv);
    plan.argv[0] = installed_name(context, op, plan.argv[0], plan.cwd);
  });
}

}  // namespace

Result<Request> op_request(const Toolbox& toolbox, std::string_view op, Json arguments) {
  auto found = toolbox.find(op);
  if (!found) return fail(found.error());
  return Request{std::move(*found), std::move(arguments)};
}

Request ad_hoc_request(const Context& context, const AdHocCommand& command) {
  auto op = std::make_shared<Op>();
  op->name = "exec";
  op->grants = command.grants;
  op->limits = command.limits;
  op->cwd = context.start;
  op->timeout = command.timeout;
  op->max_output = command.max_output;
  return {.op = std::move(op),
          .literal_argv = command.argv,
          .default_timeout = std::chrono::minutes(10),
          .inherits_environment = true};
}

Result<Plan> make_plan(const Context& context, const Request& request) {
  const Op& op = *request.op;
  auto cwd = resolve_cwd(context, op);
  if (!cwd) return fail(cwd.error());
  Plan plan{.op = request.op,
            .ad_hoc = request.literal_argv.has_value(),
            .cwd = std::move(*cwd),
            .timeout = op.timeout.value_or(request.default_timeout),
            .carried_trust = request.carried_trust};
  plan.has_callers_cwd = op.cwd.empty() && !request.cwd.empty() && request.cwd != plan.cwd;
  if (plan.has_callers_cwd) plan.cwd = request.cwd;
  plan.in_check = request.in_check;
  plan.standing = request.standing;
  plan.recorded_argv = request.recorded_argv;
  plan.inherits_environment = request.inherits_environment;
  if (auto filled = fill_arguments(context, request, plan); !filled) return fail(filled.error());
  if (op.handler) return plan;
  auto resolved_grants = resolve_grants(context, op.grants);
  if (!resolved_grants) return fail(resolved_grants.error());
  plan.resolved_grants = std::move(*resolved_grants);
  if (auto held = check_standing_targets(context, plan); !held) return fail(held.error());
  for (auto& grant : plan.resolved_grants.paths) {
    grant.is_standing =
        plan.standing && std::ranges::count(plan.standing->applied, grant.path, &StandingGrant::target) > 0;
  }
  plan.resolved_grants.writes_git =
      plan.ad_hoc && std::ranges::any_of(plan.resolved_grants.paths, [&](const PathGrant& grant) {
        return grant.access == Access::write && grant.path == context.workspace;
      });
  return plan;
}

CallPlan shown_plan(const Context& context, const Plan& plan) {
  const Op& op = *plan.op;
  CallPlan shown{op.name, plan.argv, op.handler ? plan.arguments : Json(), plan.cwd, plan.timeout, plan.input,
                 op.env,  op.grants};
  Grants& grants = shown.grants;
  if (plan.is_destructive()) grants.effect = Effect::destructive;
  grants.sandbox = grants.sandbox && !op.handler;
  grants.read = grants.write = grants.sockets = {};
  for (const auto& grant : plan.resolved_grants.paths) {
    Strings& other = grant.access == Access::connect ? grants.sockets : grants.read;
    (grant.access == Access::write ? grants.write : other).push_back(spell_path(context, grant.path));
  }
  return shown;
}

Json CallPlan::to_json() const {
  Json json{{"op", op}};
  json[argv.empty() ? "arguments" : "argv"] = argv.empty() ? arguments : Json(argv);
  json["cwd"] = cwd;
  json["effect"] = name_of(grants.effect);
  json["timeout_ms"] = timeout.count();
  json["confined"] = grants.sandbox;
  if (argv.empty()) return json;
  if (input) json["stdin"] = *input;
  json["network"] = grants.hosts.empty() ? Json(grants.network) : Json(grants.hosts);
  const auto put = [&](const char* key, const auto& values) {
    if (!values.empty()) json[key] = values;
  };
  put("read", grants.read);
  put("write", grants.write);
  put("publish", grants.publish);
  put("sockets", grants.sockets);
  put("env", env);
  put("pass_env", grants.pass_env);
  put("secrets", grants.secrets);
  return json;
}

}  // namespace opkit
