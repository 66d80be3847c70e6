#include "surfaces/mcp/dispatcher.hpp"

#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "surfaces/mcp/tasks.hpp"
#include "surfaces/mcp/tool_call.hpp"

namespace opkit::mcp {
namespace {

Json server_info_of(const Toolbox& toolbox, std::string_view own_version) {
  const auto catalog = toolbox.catalog();
  const bool named = catalog && !(*catalog)->name.empty();
  return {{"name", named ? (*catalog)->name : "opkit"},
          {"version", own_version.empty() ? version : own_version}};
}

/// The manifest may change at any moment, so no list stays fresh.
Json uncached(Json result) {
  result["ttlMs"] = 0;
  result["cacheScope"] = "private";
  return result;
}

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

Dispatcher::Dispatcher(const Toolbox& toolbox, ServerOptions options)
    : toolbox_(toolbox),
      options_(std::move(options)),
      server_info_(server_info_of(toolbox, options_.version)),
      tools_(toolbox, offered_tools(options_)) {}

void Dispatcher::handle(Message message, const std::shared_ptr<Session>& session, const Send& send) {
  if (message.kind == Message::Kind::response) {
    session->take_response(message);
  } else if (message.kind == Message::Kind::notification) {
    if (message.method == "notifications/cancelled") session->cancel(member(message.params, "requestId"));
  } else if (message.method == "tools/call" || (options_.jobs && is_task_request(message))) {
    start_work(std::move(message), session, send);
  } else if (message.method == "subscriptions/listen" && message.era == Era::stateless) {
    if (const auto open = notices_.subscribe(message, session, send); !open)
      send(respond(message, tl::unexpected(open.error())));
  } else {
    // Only the stateless revision has this method, so a bare probe gets that revision's answer.
    if (message.method == "server/discover") message.era = Era::stateless;
    send(respond(message, answer_at_once(message, *session)));
  }
}

void Dispatcher::end_input(const std::shared_ptr<Session>& session) {
  session->end_input();
  notices_.close(session);
}

Answer Dispatcher::answer_at_once(const Message& request, Session& session) {
  if (request.method == "tools/list") {
    auto list = tools_.list();
    if (!list) return list;
    Json result = Json::object();
    result["tools"] = std::move(*list);
    return request.era == Era::stateless ? uncached(std::move(result)) : std::move(result);
  }
  if (request.method == "server/discover") {
    Json result = introduction(request.era);
    result["supportedVersions"] = supported_revisions();
    return uncached(std::move(result));
  }
  if (request.era == Era::handshake && request.method == "initialize") {
    const std::string_view asked = text_member(request.params, "protocolVersion");
    session.set_capabilities(member(request.params, "capabilities"));
    Json result = introduction(request.era);
    result["protocolVersion"] = is_handshake_revision(asked) ? asked : handshake_revisions.front();
    result["serverInfo"] = server_info_;
    return result;
  }
  if (request.era == Era::handshake && request.method == "ping") return Json::object();
  return rpc_error(ErrorCode::unknown_method, "unknown method " + in_quotes(request.method));
}

void Dispatcher::start_work(Message message, const std::shared_ptr<Session>& session, const Send& send) {
  const bool is_call = message.method == "tools/call";
  if (const auto flaw = call_flaw(message.params); is_call && !flaw.empty()) {
    send(respond(message, rpc_error(ErrorCode::invalid_params, std::string(flaw))));
    return;
  }
  const auto stop = session->begin(message.id);
  if (!stop) {
    send(respond(message, rpc_error(ErrorCode::invalid_request, "a call with this id is still running")));
    return;
  }
  const auto exchange = std::make_shared<const Exchange>(Exchange{std::move(message), session, send, *stop});
  const auto& name = text_member(exchange->request.params, "name");
  WorkerPool& pool = !is_call || name.starts_with("_job_") ? job_workers_ : workers_;
  if (pool.submit([this, exchange] { work_on(*exchange); }, exchange->request.bytes)) return;
  if (is_call) {
    reply(*exchange, tool_result(refuse_call(toolbox_, name, too_many_calls(), {.surface = "mcp"})));
  } else {
    reply(*exchange, rpc_error(ErrorCode::internal, too_many_calls().message));
  }
}

void Dispatcher::work_on(const Exchange& exchange) {
  if (is_task_request(exchange.request)) {
    reply(exchange, answer_task_request(context_of(toolbox_), exchange.request, exchange.stop));
    return;
  }
  ToolCall({context_of(toolbox_), options_, tools_, approvals_, joinable_, closing_.get_token()}, exchange,
           [&](Answer answer) { reply(exchange, std::move(answer)); })
      .run();
}

void Dispatcher::reply(const Exchange& exchange, Answer answer) const {
  exchange.session->end(exchange.request.id);
  if (!exchange.stop.stop_requested()) exchange.send(respond(exchange.request, std::move(answer)));
}

Json Dispatcher::introduction(Era era) const {
  Json result = Json::object();
  result["capabilities"]["tools"]["listChanged"] = true;
  if (options_.jobs && era == Era::stateless)
    result["capabilities"]["extensions"][tasks_extension] = Json::object();
  const auto catalog = toolbox_.catalog();
  if (catalog && !(*catalog)->description.empty()) result["instructions"] = (*catalog)->description;
  return result;
}

Json Dispatcher::respond(const Message& request, Answer answer) const {
  if (answer && request.era == Era::stateless) {
    answer->emplace("resultType", "complete");
    (*answer)["_meta"]["io.modelcontextprotocol/serverInfo"] = server_info_;
  }
  return make_response(request.id, std::move(answer));
}

}  // namespace opkit::mcp
