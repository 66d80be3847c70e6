#include "features/jobs/order.hpp"

#include <sodium.h>

#include "call/standing.hpp"
#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/op/definition.hpp"
#include "features/jobs/job.hpp"

namespace opkit {
namespace {

constexpr Duration default_job_timeout = std::chrono::hours(1);

// A command line may hold any bytes, and JSON only UTF-8.
Json in_hex(const Strings& words) {
  Json list = Json::array();
  for (const auto& word : words) {
    std::string hex((word.size() * 2) + 1, '\0');
    list.push_back(sodium_bin2hex(hex.data(), hex.size(), reinterpret_cast<const unsigned char*>(word.data()),
                                  word.size()));
  }
  return list;
}

Strings from_hex(const Json& list) {
  Strings words;
  for (const auto& hex : list.get<Strings>()) {
    std::string& word = words.emplace_back(hex.size() / 2, '\0');
    sodium_hex2bin(reinterpret_cast<unsigned char*>(word.data()), word.size(), hex.data(), hex.size(),
                   nullptr, nullptr, nullptr);
  }
  return words;
}

// The one list of a command's fields, for both directions.
template <class Command, class Words, class Value, class Optional>
void visit_command(Command& command, Words words, Value value, Optional optional) {
  words("argv", command.argv);
  words("write", command.grants.write);
  words("read", command.grants.read);
  words("hosts", command.grants.hosts);
  words("sockets", command.grants.sockets);
  words("pass_env", command.grants.pass_env);
  words("secrets", command.grants.secrets);
  value("effect", command.grants.effect);
  value("network", command.grants.network);
  value("sandbox", command.grants.sandbox);
  value("shared", command.grants.shared);
  value("publish", command.grants.publish);
  value("max_output", command.max_output);
  optional("memory", command.limits.memory);
  optional("processes", command.limits.processes);
  optional("temp", command.limits.temp);
}

std::optional<Duration> duration_member(const Json& json, std::string_view key) {
  const Json& value = member(json, key);
  return value.is_null() ? std::nullopt : std::optional(Duration(value.get<Duration::rep>()));
}

}  // namespace

Json order_json(const JobOrder& order) {
  Json json{{"v", job_format_version},
            {"op", order.op},
            {"arguments", order.arguments},
            {"surface", order.surface},
            {"plan_digest", order.plan_digest}};
  if (order.idle_timeout) json["idle_timeout_ms"] = order.idle_timeout->count();
  if (order.default_timeout) json["default_timeout_ms"] = order.default_timeout->count();
  if (!order.command) return json;
  if (order.command->timeout) json["timeout_ms"] = order.command->timeout->count();
  visit_command(
      *order.command, [&](const char* key, const Strings& words) { json[key] = in_hex(words); },
      [&](const char* key, const auto& value) { json[key] = value; },
      [&](const char* key, const auto& value) { json[key] = value ? Json(*value) : Json(); });
  return json;
}

Result<JobOrder> parse_order(std::string_view text) try {
  const Json json = parse_json(text).value_or(Json());
  if (member(json, "v") != job_format_version)
    return fail(Outcome::invalid, "this is no job order; jobs start with `opkit job start`");
  JobOrder order{.op = text_member(json, "op"),
                 .arguments = member(json, "arguments"),
                 .idle_timeout = duration_member(json, "idle_timeout_ms"),
                 .default_timeout = duration_member(json, "default_timeout_ms"),
                 .surface = text_member(json, "surface"),
                 .plan_digest = text_member(json, "plan_digest")};
  if (!json.contains("argv")) return order;
  AdHocCommand& command = order.command.emplace(AdHocCommand{.timeout = duration_member(json, "timeout_ms")});
  visit_command(
      command, [&](const char* key, Strings& words) { words = from_hex(json.at(key)); },
      [&](const char* key, auto& value) { json.at(key).get_to(value); },
      [&](const char* key, auto& value) {
        if (!json.at(key).is_null()) value = json.at(key).get<std::uint64_t>();
      });
  return order;
} catch (const Json::exception& fault) {
  return fail(Outcome::invalid, std::string("the job order is damaged: ") + fault.what());
}

tl::expected<AuthorisedCall, CallResult> authorise_order(const Toolbox& toolbox, const JobOrder& order,
                                                         const CallSettings& options) {
  const Context& context = context_of(toolbox);
  auto request = order.command ? owners_request(context, *order.command)
                               : op_request(toolbox, order.op, order.arguments);
  if (request && order.admit != nullptr) {
    if (const auto admitted = order.admit(*request->op); !admitted) request = fail(admitted.error());
  }
  if (!request) return tl::unexpected(refuse_call(toolbox, order.op, request.error(), options));
  if (request->op->handler) {
    return tl::unexpected(refuse_call(
        toolbox, order.op,
        {Outcome::invalid, order.op + " is a function, which cannot outlive its program", "call it directly"},
        options));
  }
  request->default_timeout = order.default_timeout.value_or(default_job_timeout);
  return authorise_call(context, *request, options);
}

std::string plan_digest(const Context& context, const Plan& plan) {
  // The owner may change the standing grants while a job waits to start, and it is still the same job.
  if (plan.standing) {
    Request own = plan.standing->own;
    own.default_timeout = plan.timeout;
    if (const auto alone = make_plan(context, own)) return plan_digest(context, *alone);
  }
  return digest(dump_json(shown_plan(context, plan).to_json()) + dump_json(definition_json(*plan.op)) +
                dump_json(in_hex(plan.argv)));
}

}  // namespace opkit
