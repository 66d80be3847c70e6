#include "surfaces/mcp/dispatcher.hpp"

#include <array>
#include <optional>
#include <stop_token>
#include <string>

#include "call/observer.hpp"
#include "call/settings.hpp"
#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "core/output/lines.hpp"
#include "core/output/masker.hpp"
#include "features/jobs/answers.hpp"
#include "opkit/call.hpp"
#include "surfaces/mcp/function_progress.hpp"
#include "surfaces/mcp/resources.hpp"
#include "surfaces/mcp/tasks.hpp"

namespace opkit::mcp {
namespace {

/// A call's progress: the seconds that it has run, and the last line that it has printed.
class ProgramProgress {
 public:
  ProgramProgress(Json token, const Secrets& secrets) : token_(std::move(token)), masker_(secrets) {}

  /// Takes the program's output.
  void add(Stream stream, std::string_view bytes);

  /// The notification, if one is due: at the start, soon after a new line, and now and then in silence.
  std::optional<Json> due();

 private:
  Json token_;
  Masker masker_;
  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> sent_;
  std::array<std::string, 2> unfinished_;
  std::string line_;
  bool line_is_new_ = false;
};

constexpr std::size_t longest_progress_line = kib;

void ProgramProgress::add(Stream stream, std::string_view bytes) {
  constexpr std::string_view line_ends = "\r\n";
  std::string& rest = unfinished_.at(static_cast<std::size_t>(stream));
  rest += bytes;
  if (const auto end = rest.find_last_of(line_ends); end != std::string::npos) {
    std::string_view line = trim(std::string_view(rest).substr(0, end));
    line.remove_prefix(line.find_last_of(line_ends) + 1);
    if (!line.empty() && line.size() < longest_progress_line) {
      line_ = line;
      line_is_new_ = true;
    }
    rest.erase(0, end + 1);
  }
  if (rest.size() > 2 * longest_progress_line) rest.resize(2 * longest_progress_line);
}

std::optional<Json> ProgramProgress::due() {
  const auto now = Clock::now();
  if (sent_ && now - *sent_ < (line_is_new_ ? shortest_progress_gap : longest_progress_gap))
    return std::nullopt;
  sent_ = now;
  line_is_new_ = false;
  const std::chrono::duration<double> seconds = std::chrono::floor<Duration>(now - start_);
  Json params{{"progressToken", token_}, {"progress", seconds.count()}};
  for (const auto& line : read_lines({{.bytes = line_}}, masker_).lines)
    params["message"] = printable(utf8_head(line.text, longest_progress_message));
  return make_notification("notifications/progress", std::move(params));
}

Client client_of(const Exchange& exchange) {
  if (exchange.request.era == Era::stateless) return find_client(stated_client(exchange.request));
  Client client = find_client(exchange.session->client());
  client.knows_resource_links = exchange.session->revision() >= "2025-06-18";
  return client;
}

/// One `tools/call` while it runs: its approval, its progress, and its turning into a job.
class ToolCall final : CallObserver {
 public:
  struct Server {
    const Context& context;
    const ServerOptions& options;
    Tools& tools;
    Approvals& approvals;
    JoinableJobs& joinable;
    std::stop_token closing;  ///< Ends a call that has become a job.
  };

  ToolCall(Server server, const Exchange& exchange, std::function<void(Answer)> reply);

  /// Blocks until the op has ended. Replies once, which for a job is before that.
  void run();

 private:
  void starting(const AuthorisedCall& authorised, const std::string& id) override;
  void running(Capture& capture) override;
  void calling_function() override;
  CallSettings call_options();
  void answer_with(const Job& job);

  Server server_;
  const Exchange& exchange_;
  Client client_ = client_of(exchange_);
  std::function<void(Answer)> reply_;
  Json progress_token_;
  std::optional<ProgramProgress> progress_;
  std::optional<FunctionProgress> function_progress_;
  bool has_typed_data_ = false;
  std::optional<Answer> instead_of_result_;
  std::function<void()> prepare_next_;
  Promotion promotion_;
};

ToolCall::ToolCall(Server server, const Exchange& exchange, std::function<void(Answer)> reply)
    : server_(std::move(server)),
      exchange_(exchange),
      reply_(std::move(reply)),
      promotion_(server_.context, {.asked_at = exchange.received,
                                   .patience = server_.options.detach_after,
                                   .caller = exchange.stop,
                                   .closing = server_.closing,
                                   .answer = [this](const Job& job) { answer_with(job); },
                                   .joinable = &server_.joinable}) {
  const Json& token = member(member(exchange.request.params, "_meta"), "progressToken");
  if (token.is_string() || token.is_number()) progress_token_ = token;
}

void ToolCall::run() {
  const Json& params = exchange_.request.params;
  tl::expected<CallResult, RpcError> result;
  try {
    result = server_.tools.call(text_member(params, "name"), member(params, "arguments"), call_options(),
                                &promotion_);
  } catch (const std::exception& fault) {
    result = CallResult::from({Outcome::internal, fault.what()});
  }
  function_progress_.reset();
  if (!promotion_.has_answered()) {
    reply_(instead_of_result_ ? std::move(*instead_of_result_) : result.map([&](const CallResult& ended) {
      return tool_result(ended, client_);
    }));
  } else {
    promotion_.finish(result ? *result : CallResult::from({Outcome::invalid, result.error().message}));
  }
  if (prepare_next_) prepare_next_();
}

CallSettings ToolCall::call_options() {
  CallSettings options{
      .surface = "mcp",
      .stop = promotion_.stop(),
      .bound_output = true,
      .prepare_next = [this](std::function<void()> work) { prepare_next_ = std::move(work); },
      .observer = this,
      .wording = server_.options.jobs ? hint_for_server : hint_for_server_without_jobs,
      .fullness = client_.fullness};
  if (!progress_token_.is_null()) {
    options.on_output = [this](Stream stream, std::string_view bytes) {
      if (progress_) progress_->add(stream, bytes);
      return true;
    };
    options.on_progress = [this](const ProgressNotice& notice) {
      if (function_progress_) function_progress_->report(notice);
    };
  }
  options.approve = Approver{[this](const CallPlan& plan) {
    auto decision = server_.approvals.decide(exchange_, plan.to_json());
    instead_of_result_ = std::move(decision.reply);
    return decision.verdict;
  }};
  return options;
}

void ToolCall::starting(const AuthorisedCall& authorised, const std::string& id) {
  if (!progress_token_.is_null() && !progress_) progress_.emplace(progress_token_, authorised.secrets);
  has_typed_data_ = !authorised.plan.op->output_schema.is_null();
  if (server_.options.jobs) promotion_.starting(authorised, id);
}

void ToolCall::calling_function() {
  if (!progress_token_.is_null()) function_progress_.emplace(progress_token_, exchange_.send, exchange_.stop);
}

void ToolCall::running(Capture& capture) {
  promotion_.running(capture);
  if (promotion_.has_answered() || promotion_.stop().stop_requested()) return;
  if (const auto notice = progress_ ? progress_->due() : std::nullopt) exchange_.send(*notice);
}

void ToolCall::answer_with(const Job& job) {
  CallResult result = job_status(job);
  // A built-in's result may go stale while it waits, which only a repeated call can tell.
  const bool repeats = result.op.starts_with(builtin_prefix);
  result.hint =
      repeats
          ? fmt::format("there is no result yet: call {} again to go on waiting", result.op)
          : fmt::format(
                R"(do not call it again: call _job_status with {{"id":"{}","wait":45}}, then _job_result)",
                job.id);
  // The job's state is not what the tool's schema promises as `data`.
  if (has_typed_data_) result.details["job"] = std::exchange(result.data, std::nullopt).value_or(Json());
  if (repeats) result.outcome = Outcome::running;
  reply_(!repeats && accepts_tasks(exchange_.request) ? created_task(job) : tool_result(result, client_));
}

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
  if (options_.records && request.method.starts_with("resources/")) {
    auto result = answer_resource_request(toolbox_, request);
    return request.era == Era::stateless ? std::move(result).map(uncached) : std::move(result);
  }
  if (request.method == "server/discover") {
    Json result = introduction(request.era);
    result["supportedVersions"] = supported_revisions();
    return uncached(std::move(result));
  }
  if (request.era == Era::handshake && request.method == "initialize") {
    const std::string_view asked = text_member(request.params, "protocolVersion");
    const std::string revision(is_handshake_revision(asked) ? asked : handshake_revisions.front());
    session.set_handshake({revision, text_member(member(request.params, "clientInfo"), "name"),
                           member(request.params, "capabilities")});
    Json result = introduction(request.era);
    result["protocolVersion"] = revision;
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
    reply(*exchange, tool_result(refuse_call(toolbox_, name, too_many_calls(), {.surface = "mcp"}),
                                 client_of(*exchange)));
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
  if (options_.records) result["capabilities"]["resources"] = Json::object();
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
