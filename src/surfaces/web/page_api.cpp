#include "surfaces/web/page_api.hpp"

#include "call/saved_bytes.hpp"
#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/output/image.hpp"
#include "core/store/records.hpp"
#include "core/store/running_calls.hpp"
#include "features/jobs/promotion.hpp"
#include "surfaces/web/approvals.hpp"
#include "surfaces/web/page_activity.hpp"

namespace opkit::web {
namespace {

Response api_refusal(const Error& error) {
  const Status other = error.outcome == Outcome::not_found ? Status::not_found : Status::unavailable;
  return json_response(error.outcome == Outcome::invalid ? Status::bad_request : other,
                       CallResult::from(error).to_json());
}

// A call becomes a job this soon, so that it holds none of a browser's few connections and shows its output
// live.
constexpr Duration page_patience{250};

Result<CallResult> call_in_mode(const Toolbox& toolbox, bool may_become_job, const Json& given,
                                CallSettings options, Promotion& promotion) {
  const std::string& mode = text_member(given, "mode");
  options.save_output = context_of(toolbox).keeps_records;
  if (may_become_job) options.observer = &promotion;
  if (mode == "dry_run") {
    options.mode = CallMode::dry_run;
  } else if (mode == "preview") {
    options.mode = CallMode::preview;
    // With a reader, the diff is not held to the budget for a model.
    options.on_output = [](Stream /*stream*/, std::string_view /*bytes*/) { return true; };
    options.bound_output = true;
  } else if (mode != "run") {
    return fail(Outcome::invalid, "mode must be run, dry_run or preview");
  }
  return call_op(toolbox, text_member(given, "op"), member(given, "arguments"), options);
}

// The page finds a program's image in its saved output. Any other comes with the result.
Json result_for_page(const Context& context, const CallResult& result) {
  Json json = result.to_json();
  if (result.image && (!result.exit_code || !context.keeps_records))
    json["image"]["url"] = image_url(*result.image);
  if (!context.keeps_records) json["unsaved"] = true;
  return json;
}

Result<Json> saved_image(const Question& question) {
  const std::string& id = text_member(question.given, "id");
  if (!is_id(id)) return fail(Outcome::invalid, in_quotes(id) + " is not an id");
  auto bytes = saved_bytes(context_of(question.toolbox), id, Stream::out, max_image_size);
  if (!bytes || image_type(*bytes).empty())
    return fail(Outcome::not_found, id + " has left no image to show");
  return Json{{"url", image_url({std::move(*bytes)})}};
}

Result<Json> describe_approval(const Question& question) {
  return read_approval(context_of(question.toolbox), text_member(question.given, "id"));
}

Result<Json> settle_approval(Verdict verdict, const Question& question) {
  return decide_approval(context_of(question.toolbox), text_member(question.given, "id"), verdict).map([] {
    return Json::object();
  });
}

Result<Json> take_decision(const Question& question) {
  const Json& approve = member(question.given, "approve");
  if (!approve.is_boolean()) return fail(Outcome::invalid, "approve must be true or false");
  return settle_approval(approve == true ? Verdict::approved : Verdict::rejected, question);
}

// With the server's clock, since a browser's may be another machine's.
Response api_response(const Result<Json>& answer) {
  Response response = answer ? json_response(Status::ok, *answer) : api_refusal(answer.error());
  response.headers.emplace("Opkit-Time", format_time(std::chrono::system_clock::now()));
  return response;
}

}  // namespace

void Pulse::listen(std::unique_ptr<Responder> responder) {
  const Responder* const key = responder.get();
  const std::scoped_lock lock(mutex_);
  if (!open_ && context_.keeps_records) open_.emplace(open_page_file(context_));
  responder->watch({.gone = [this, key] { forget(key); }});
  responder->begin({{"Content-Type", "application/x-ndjson"}});
  listeners_.emplace(key, std::move(responder));
  last_line_.clear();
  if (!thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { send_changes(stop); });
  joined_.notify_one();
}

void Pulse::forget(const Responder* responder) {
  const std::scoped_lock lock(mutex_);
  listeners_.erase(responder);
  if (listeners_.empty()) open_.reset();
}

void Pulse::send_changes(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds interval{250};
  constexpr std::chrono::seconds longest_silence{3};
  auto last_sent = Clock::now();
  std::unique_lock lock(mutex_);
  while (joined_.wait(lock, stop, [&] { return !listeners_.empty(); }) && !stop.stop_requested()) {
    lock.unlock();
    const std::string line = dump_json(changes_()) + '\n';
    lock.lock();
    if (line != last_line_ || Clock::now() - last_sent > longest_silence) {
      for (const auto& [key, listener] : listeners_) listener->write(line);
      last_line_ = line;
      last_sent = Clock::now();
    }
    joined_.wait_for(lock, stop, interval, [&] { return last_line_.empty(); });
  }
}

PageApi::PageApi(const Toolbox& toolbox, mcp::ServerOptions options)
    : toolbox_(toolbox),
      options_(std::move(options)),
      pulse_(context_of(toolbox), [this] { return changes(); }) {}

std::vector<Route> PageApi::routes(const std::string& session_key) {
  std::vector<Route> all{
      route(
          "session", [session_key](const Question&) { return Json{{"session", session_key}}; },
          Access::owner),
      {"/api/pulse", Access::session,
       [this](const Request&, std::unique_ptr<Responder> responder) { pulse_.listen(std::move(responder)); }},
      route("ops",
            [this](const Question& question) {
              return list_ops(question).map([&](Json answer) {
                answer["lacks"] =
                    options_.jobs ? Json::array() : Json::array({"sandbox", "jobs", "evidence"});
                if (!options_.records) answer["lacks"].push_back("activity");
                return answer;
              });
            }),
      route("op",
            [this](const Question& question) {
              return describe_op(question).map([&](Json answer) {
                answer["may_be_job"] = options_.jobs && answer["is_function"] == false;
                return answer;
              });
            }),
      route("review", review_form),
      work_route("call", calls_, std::bind_front(call_in_mode, toolbox_, options_.jobs)),
      route("progress", await_call),
      route("activity", list_activity),
      route("running", list_running),
      route("record", describe_record),
      route("image", saved_image),
      route("jobs", list_recent_jobs),
      route("job", describe_recent_job),
      route("approval", describe_approval),
      route("decide", take_decision),
      route("withdraw", std::bind_front(settle_approval, Verdict::withdrawn)),
      route("reply",
            [this](const Question& asked) { return replies_.find(text_member(asked.given, "ticket")); }),
  };
  for (auto& builtin : builtins_for(options_.jobs ? Audience::owner : Audience::all_models))
    all.push_back(builtin_route(std::move(builtin)));
  return all;
}

Route PageApi::task_route(std::string_view name, mcp::WorkerPool& pool, Task task, Access access) {
  const auto handle = [&pool, task = std::move(task)](const Request& request,
                                                      std::unique_ptr<Responder> owned) {
    const std::shared_ptr<Responder> responder = std::move(owned);
    const auto run = [task, responder, body = request.body] {
      bool replied = false;
      const Reply reply = [&](const Result<Json>& answer) {
        if (!std::exchange(replied, true)) responder->respond(api_response(answer));
      };
      try {
        const auto given = parse_json(body);
        given ? task(*given, reply) : reply(given);
      } catch (const std::exception& fault) {
        reply(fail(Outcome::internal, fault.what()));
      }
    };
    if (request.method != "POST") {
      responder->respond(text_response(Status::method_not_allowed, "send a POST", {{"Allow", "POST"}}));
    } else if (!pool.submit(run, request.body.size())) {
      responder->respond(api_refusal(
          {Outcome::unavailable, "the page has too many calls under way", "cancel some, or wait"}));
    }
  };
  return {fmt::format("/api/{}", name), access, handle};
}

Route PageApi::route(std::string_view name, Action action, Access access) {
  const auto task = [this, action = std::move(action)](const Json& given, const Reply& reply) {
    reply(action({toolbox_, given, closing_.get_token()}));
  };
  return task_route(name, questions_, task, access);
}

Route PageApi::work_route(std::string_view name, mcp::WorkerPool& pool, Work work) {
  return task_route(name, pool, [this, work = std::move(work)](Json given, const Reply& send) {
    // The page's ticket names the call's approval and its reply, so that it finds both without this request.
    const bool has_ticket = is_id(text_member(given, "ticket"));
    const std::string ticket = has_ticket ? text_member(given, "ticket") : random_id();
    if (given.is_object()) given.erase("ticket");
    if (has_ticket) replies_.expect(ticket);
    const auto reply = [&](const Result<Json>& answer) {
      replies_.keep(ticket, answer);
      send(answer);
    };
    Json labels{{"surface", "page"}};
    if (text_member(given, "mode") == "preview") labels.update(Json{{"mode", "preview"}, {"writes", false}});
    const auto answer = [&](const Job& job) {
      ++job_changes_;
      reply(call_progress(job));
    };
    const Context& context = context_of(toolbox_);
    Promotion promotion(
        context,
        {.patience = page_patience, .closing = closing_.get_token(), .answer = answer, .labels = labels});
    const Approver approve{[&](const CallPlan& plan) {
      return await_approval(context, {ticket, "page", options_.approval_lifetime}, plan.to_json(),
                            promotion.stop());
    }};
    // No hint about the rest of the output: the page shows it unasked.
    const CallSettings settings{
        .surface = "page", .stop = promotion.stop(), .approve = approve, .wording = nullptr};
    const auto result = work(given, settings, promotion);
    if (result) promotion.finish(*result);
    if (promotion.has_answered()) ++job_changes_;
    reply(result ? Result<Json>(tl::in_place, result_for_page(context, *result)) : fail(result.error()));
  });
}

Route PageApi::builtin_route(Builtin builtin) {
  const std::string name = builtin.tool().name;
  mcp::WorkerPool& pool = builtin.may_run != nullptr ? calls_ : questions_;
  const auto work = [this, builtin = std::move(builtin)](const Json& given, CallSettings options,
                                                         Promotion& promotion) {
    return call_builtin(builtin, {toolbox_, Caller::owner, given, std::move(options), &promotion});
  };
  return work_route(name, pool, work);
}

// Values that differ whenever the ops, the log or the calls under way change. A page then fetches what it
// shows.
Json PageApi::changes() {
  const auto catalog = toolbox_.catalog().value_or(nullptr);
  if (std::exchange(seen_catalog_, catalog) != catalog) ++catalog_changes_;
  return {
      {"ops", fmt::format("{} {}", catalog_changes_, toolbox_.manifest_fault().value_or(Error()).message)},
      {"log", fmt::format("{} {}", log_size(context_of(toolbox_)), job_changes_.load())},
      {"running", running_calls(context_of(toolbox_))},
      {"approvals", waiting_approvals(context_of(toolbox_))}};
}

}  // namespace opkit::web
