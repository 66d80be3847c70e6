#include "surfaces/web/page_api.hpp"

#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "core/op/names.hpp"
#include "core/store/records.hpp"
#include "features/evidence/evidence.hpp"
#include "features/jobs/answers.hpp"
#include "features/jobs/queue.hpp"
#include "features/jobs/start.hpp"
#include "features/jobs/watch.hpp"
#include "surfaces/web/approvals.hpp"
#include "surfaces/web/mcp_reply.hpp"

namespace opkit::web {
namespace {

Response api_refusal(const Error& error) {
  const Status other = error.outcome == Outcome::not_found ? Status::not_found : Status::unavailable;
  return json_response(error.outcome == Outcome::invalid ? Status::bad_request : other,
                       CallResult::from(error).to_json());
}

Response api_answer(const std::function<Result<Json>(const Json&)>& action, const std::string& body) {
  try {
    const auto answer = parse_json(body).and_then(action);
    return answer ? json_response(Status::ok, *answer) : api_refusal(answer.error());
  } catch (const std::exception& fault) {
    return api_refusal({Outcome::internal, fault.what()});
  }
}

CallResult call_in_mode(const Toolbox& toolbox, const Json& given, CallSettings options) {
  const std::string& op = text_member(given, "op");
  const std::string& mode = text_member(given, "mode");
  const Json& arguments = member(given, "arguments");
  if (mode == "job") {
    if (const auto slots = max_running_jobs(site_of(toolbox)); !slots)
      return refuse_call(toolbox, op, slots.error(), options);
    return start_job(toolbox, {.order = {.op = op, .arguments = arguments}}, options);
  }
  if (mode == "dry_run") options.mode = CallMode::dry_run;
  if (mode == "preview") {
    options.mode = CallMode::preview;
    // With a reader, the diff is not held to the budget for a model.
    options.on_output = [](Stream /*stream*/, std::string_view /*bytes*/) { return true; };
    options.bound_output = true;
  }
  return call_op(toolbox, op, arguments, options);
}

Result<Json> cancel_page_job(const Question& question) {
  return cancel_job(site_of(question.toolbox), text_member(question.given, "id"), question.stop)
      .map([](const Job& job) { return job_stopped(job).to_json(); });
}

Result<Json> current_evidence(const Question& question) {
  const auto report = evidence(question.toolbox, std::nullopt, question.stop);
  return (report ? report->result : CallResult::from(report.error())).to_json();
}

Result<Json> describe_approval(const Question& question) {
  return read_approval(site_of(question.toolbox), text_member(question.given, "id"));
}

Result<Json> take_decision(const Question& question) {
  const Json& approve = member(question.given, "approve");
  if (!approve.is_boolean()) return fail(Outcome::invalid, "approve must be true or false");
  return decide_approval(site_of(question.toolbox), text_member(question.given, "id"), approve == true)
      .map([] { return Json::object(); });
}

}  // namespace

PageApi::PageApi(const Toolbox& toolbox, const mcp::ServerOptions& options)
    : toolbox_(toolbox),
      starts_jobs_(options.jobs),
      calls_(site_of(toolbox), options.approval_lifetime),
      pulse_(site_of(toolbox), [this] { return sense(); }),
      workers_({.threads = 32, .tasks = 256, .bytes = 64 * mib}) {}

std::vector<Route> PageApi::routes(const std::string& session_key) {
  const auto ticket = [](const Question& question) { return text_member(question.given, "ticket"); };
  return {
      route(
          "session", [session_key](const Question&) { return Json{{"session", session_key}}; },
          Access::owner),
      {"/api/pulse", Access::session,
       [this](const Request&, std::unique_ptr<Responder> responder) { pulse_.listen(std::move(responder)); }},
      route("ops", list_ops),
      route("op", describe_op),
      route("review", review_form),
      route("call", std::bind_front(&PageApi::start_call, this)),
      route("check", std::bind_front(&PageApi::start_check, this)),
      route("progress",
            [this, ticket](const Question& question) { return calls_.progress(ticket(question)); }),
      route("cancel", [this, ticket](const Question& question) { return calls_.cancel(ticket(question)); }),
      route("activity", list_activity),
      route("record", describe_record),
      route("output", output_window),
      route("search", search_output),
      route("jobs", list_recent_jobs),
      route("job", describe_recent_job),
      route("cancel_job", cancel_page_job),
      route("evidence", current_evidence),
      route("approval", describe_approval),
      route("decide", take_decision),
  };
}

Route PageApi::route(std::string_view name, Action action, Access access) {
  const auto act = [this, action = std::move(action)](const Json& given) {
    return action({toolbox_, given, closing_.get_token()});
  };
  const auto handle = [this, act](const Request& request, std::unique_ptr<Responder> given_responder) {
    const std::shared_ptr<Responder> responder = std::move(given_responder);
    const auto answer = [act, responder, body = request.body] { responder->respond(api_answer(act, body)); };
    if (request.method != "POST") {
      responder->respond(text_response(Status::method_not_allowed, "send a POST", {{"Allow", "POST"}}));
    } else if (!workers_.submit(answer, request.body.size())) {
      responder->respond(api_refusal({Outcome::unavailable, "the server is busy", "try again"}));
    }
  };
  return {fmt::format("/api/{}", name), access, handle};
}

Result<Json> PageApi::start_call(const Question& question) {
  constexpr std::size_t longest_shown_name = 64;
  const std::string& mode = text_member(question.given, "mode");
  if (!is_among(mode, "run dry_run preview job"))
    return fail(Outcome::invalid, "mode must be run, dry_run, preview or job");
  if (mode == "job" && !starts_jobs_) return fail(Outcome::unavailable, "this program cannot start jobs");
  return calls_.start(
      std::string(utf8_head(text_member(question.given, "op"), longest_shown_name)),
      [&toolbox = toolbox_, given = question.given](CallSettings options) {
        return call_in_mode(toolbox, given, std::move(options));
      },
      dump_json(question.given).size());
}

Result<Json> PageApi::start_check(const Question& question) {
  CheckRequest request;
  if (const std::string& gate = text_member(question.given, "gate"); !gate.empty()) request.gates = {gate};
  const auto work = [&toolbox = toolbox_, request](CallSettings options) {
    // Gates run side by side, so none can ask for approval.
    options.approve = nullptr;
    options.observer = nullptr;
    const auto report = check(toolbox, request, options);
    return report ? report->result : CallResult::from(report.error(), "check");
  };
  return calls_.start("(gates)", work, dump_json(question.given).size());
}

// Only says what has changed. A page asks for the rest if it shows it.
Json PageApi::sense() {
  const auto catalog = toolbox_.catalog().value_or(nullptr);
  if (std::exchange(sensed_catalog_, catalog) != catalog) ++catalog_changes_;
  return {
      {"ops", fmt::format("{} {}", catalog_changes_, toolbox_.manifest_fault().value_or(Error()).message)},
      {"log", log_size(site_of(toolbox_))},
      {"approvals", waiting_approvals(site_of(toolbox_))},
      {"calls", calls_.under_way()}};
}

}  // namespace opkit::web
