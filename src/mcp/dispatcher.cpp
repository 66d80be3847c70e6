#include "mcp/dispatcher.hpp"

#include <exception>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/version.hpp"

namespace opkit::mcp {
namespace {

Json server_info_of(const Toolbox& toolbox) {
  const auto catalog = toolbox.catalog();
  const bool named = catalog && !(*catalog)->name.empty();
  return {{"name", named ? (*catalog)->name : "opkit"}, {"version", version}};
}

/// The manifest may change at any moment, so no list stays fresh.
Json uncached(Json result) {
  result["ttlMs"] = 0;
  result["cacheScope"] = "private";
  return result;
}

CallOptions call_options(const std::stop_token& stop = {}) { return {.surface = "mcp", .stop = stop}; }

std::string_view call_flaw(const Json& params) {
  if (!member(params, "name").is_string()) return "`name` must be the name of a tool";
  const Json& arguments = member(params, "arguments");
  if (!arguments.is_null() && !arguments.is_object()) return "`arguments` must be an object";
  return {};
}

Error too_many_calls() {
  return {Outcome::unavailable,
          fmt::format("the server is full: it holds at most {} calls, of {} together", call_capacity.tasks,
                      format_size(call_capacity.bytes)),
          "wait for earlier calls to end, then call again"};
}

}  // namespace

Dispatcher::Dispatcher(const Toolbox& toolbox, std::vector<BuiltinTool> builtins)
    : toolbox_(toolbox), server_info_(server_info_of(toolbox)), tools_(toolbox, std::move(builtins)) {}

void Dispatcher::handle(Message message, const std::shared_ptr<Session>& session, const Send& send) {
  if (message.kind != Message::Kind::request) {
    if (message.method == "notifications/cancelled") session->cancel(member(message.params, "requestId"));
  } else if (message.method == "tools/call") {
    start_call(std::move(message), session, send);
  } else {
    // Only the stateless revision has this method, so a bare probe gets that revision's answer.
    if (message.method == "server/discover") message.era = Era::stateless;
    send(respond(message, answer_at_once(message)));
  }
}

Answer Dispatcher::answer_at_once(const Message& request) {
  if (request.method == "tools/list") {
    auto list = tools_.list();
    if (!list) return list;
    Json result = Json::object();
    result["tools"] = std::move(*list);
    return request.era == Era::stateless ? uncached(std::move(result)) : std::move(result);
  }
  if (request.method == "server/discover") {
    Json result = introduction();
    result["supportedVersions"] = supported_revisions();
    return uncached(std::move(result));
  }
  if (request.era == Era::handshake && request.method == "initialize") {
    const std::string_view asked = text_member(request.params, "protocolVersion");
    Json result = introduction();
    result["protocolVersion"] = is_handshake_revision(asked) ? asked : handshake_revisions.front();
    result["serverInfo"] = server_info_;
    return result;
  }
  if (request.era == Era::handshake && request.method == "ping") return Json::object();
  return rpc_error(ErrorCode::unknown_method, "unknown method " + in_quotes(request.method));
}

void Dispatcher::start_call(Message message, const std::shared_ptr<Session>& session, const Send& send) {
  const auto request = std::make_shared<const Message>(std::move(message));
  if (const auto flaw = call_flaw(request->params); !flaw.empty()) {
    send(respond(*request, rpc_error(ErrorCode::invalid_params, std::string(flaw))));
    return;
  }
  const auto stop = session->begin(request->id);
  if (!stop) {
    send(respond(*request, rpc_error(ErrorCode::invalid_request, "a call with this id is still running")));
    return;
  }
  auto task = [this, request, session, send, token = *stop] {
    Answer answer = run_call(*request, token);
    session->end(request->id);
    if (!token.stop_requested()) send(respond(*request, std::move(answer)));
  };
  if (workers_.submit(std::move(task), request->bytes)) return;
  session->end(request->id);
  const auto& name = text_member(request->params, "name");
  send(respond(*request, tool_result(toolbox_.refuse(name, too_many_calls(), call_options()))));
}

Answer Dispatcher::run_call(const Message& request, const std::stop_token& stop) const {
  try {
    return tools_.call(text_member(request.params, "name"), member(request.params, "arguments"),
                       call_options(stop));
  } catch (const std::exception& fault) {
    return tool_result(CallResult::from({Outcome::internal, fault.what()}));
  }
}

Json Dispatcher::introduction() const {
  Json result = Json::object();
  result["capabilities"]["tools"] = Json::object();
  const auto catalog = toolbox_.catalog();
  if (catalog && !(*catalog)->description.empty()) result["instructions"] = (*catalog)->description;
  return result;
}

Json Dispatcher::respond(const Message& request, Answer answer) const {
  if (answer && request.era == Era::stateless) {
    (*answer)["resultType"] = "complete";
    (*answer)["_meta"]["io.modelcontextprotocol/serverInfo"] = server_info_;
  }
  return make_response(request.id, std::move(answer));
}

}  // namespace opkit::mcp
