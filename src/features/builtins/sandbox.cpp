#include "call/approval.hpp"
#include "call/record.hpp"
#include "core/base/columns.hpp"
#include "core/base/json.hpp"
#include "core/store/holdings.hpp"
#include "features/builtins/table.hpp"
#include "sandbox/keeper/control.hpp"

namespace opkit {
namespace {

Result<HeldItems> lasting_items(const Context& context) {
  return require_state(context).and_then(
      [&] { return held_items(context, context.workspace_state, *holding_kind("sandbox")); });
}

std::uint64_t size_of_items(const HeldItems& items) {
  std::uint64_t bytes = 0;
  for (const auto& item : items) bytes += item.bytes;
  return bytes;
}

Json processes_json(const Context& context, const keeper::Activity& activity) {
  const Redactor redactor(context, {});
  Json list = Json::array();
  for (const auto& [id, processes] : activity.processes) {
    for (const auto& process : processes)
      list.push_back({{"pid", process.pid},
                      {"call", id},
                      {"argv", redactor.argv(process.argv)},
                      {"ports", process.ports}});
  }
  return list;
}

Result<CallResult> show_sandbox(const BuiltinCall& call) {
  const auto items = lasting_items(call.context());
  const auto activity = items.and_then([&](const HeldItems&) { return keeper::activity(call.context()); });
  if (!activity) return fail(activity.error());
  return CallResult{.data = Json{{"running", activity->is_running},
                                 {"bytes", size_of_items(*items)},
                                 {"processes", processes_json(call.context(), *activity)}}};
}

std::string render_sandbox(CallResult& result) {
  const Json& data = *result.data;
  Rows rows;
  for (const Json& process : data["processes"]) {
    Strings ports;
    for (const Json& port : process["ports"]) ports.push_back(in_words(port));
    rows.push_back({in_words(process["pid"]), text_member(process, "call"),
                    ports.empty() ? "-" : join(ports, ","), printable(in_words(process["argv"]))});
  }
  const std::size_t count = rows.size();
  if (count > 0) rows.insert(rows.begin(), {"PID", "CALL", "PORTS", "COMMAND"});
  return fmt::format("{}, with {} in /tmp and the home\n{}",
                     count == 0 ? "No process runs" : fmt::format("{} running", count),
                     format_size(data["bytes"].get<std::uint64_t>()), columns(std::move(rows)));
}

Result<CallResult> stop_sandbox(const BuiltinCall& call) {
  if (auto stated = require_state(call.context()); !stated) return fail(stated.error());
  if (const auto id = call.text("call")) {
    return keeper::stop_call(call.context(), *id).map([&] {
      return CallResult{.data = Json{{"stopped", true}, {"call", *id}}};
    });
  }
  // One that does not answer must be stopped all the more.
  return keeper::stop_all(call.context()).map([](std::size_t keepers) {
    return CallResult{.outcome = keepers > 0 ? Outcome::ok : Outcome::empty,
                      .data = Json{{"stopped", keepers > 0}}};
  });
}

std::string render_stop(CallResult& result) {
  if (result.data->contains("call"))
    return "stopped the processes of call " + text_member(*result.data, "call") + '\n';
  return (*result.data)["stopped"] == true ? "stopped the shared sandbox\n"
                                           : "the shared sandbox was not running\n";
}

Result<CallResult> reset_sandbox(const BuiltinCall& call) {
  const Context& context = call.context();
  const auto before = lasting_items(context);
  if (!before) return fail(before.error());
  const CallPlan plan{
      .op = "sandbox reset",
      .arguments = {{"deletes", format_size(size_of_items(*before)) + " in the sandbox's /tmp and home"}},
      .cwd = context.workspace,
      .grants = {.effect = Effect::destructive}};
  const auto approved = seek_approval(
      call.settings, plan, "a reset deletes the sandbox's /tmp and home for good, and was not approved",
      "the user can approve it with `opkit sandbox reset --yes`");
  if (!approved) return fail(approved.error());
  const auto freed =
      keeper::stop_all(context)
          .and_then([&](std::size_t /*keepers*/) { return lasting_items(context); })
          .and_then([&](const HeldItems& items) {
            return free_items(context, context.workspace_state, *holding_kind("sandbox"), items);
          });
  if (!freed) return fail(freed.error());
  if (freed->in_use > 0)
    return fail(Outcome::unavailable, "a call is still using the shared sandbox",
                "try again once it has ended");
  return CallResult{.data = Json{{"freed_bytes", freed->bytes}}};
}

std::string render_reset(CallResult& result) {
  return fmt::format("emptied the shared sandbox, which held {}\n",
                     format_size((*result.data)["freed_bytes"].get<std::uint64_t>()));
}

}  // namespace

Builtin sandbox_status_builtin() {
  return {.details = "A process's id is the one that commands see, so `opkit exec -- kill PID` ends it.",
          .examples = {"opkit sandbox status"},
          .run = show_sandbox,
          .render = render_sandbox};
}

Builtin sandbox_stop_builtin() {
  return {.details = "Its running calls and jobs end as cancelled. Its /tmp and home stay.",
          .parameters = {text_option("call", "ID", "End only the processes of this call")},
          .examples = {"opkit sandbox stop", "opkit sandbox stop --call 7k2mq9x4bd1c"},
          .effect = Effect::write,
          .run = stop_sandbox,
          .render = render_stop};
}

Builtin sandbox_reset_builtin() {
  return {.details = "This cannot be undone. The workspace, and your own /tmp and home, are not touched.",
          .examples = {"opkit sandbox reset --yes"},
          .effect = Effect::destructive,
          .run = reset_sandbox,
          .render = render_reset};
}

}  // namespace opkit
