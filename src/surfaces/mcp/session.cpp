#include "surfaces/mcp/session.hpp"

#include <algorithm>

#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"

namespace opkit::mcp {
namespace {

constexpr std::size_t most_open_questions = 1024;
constexpr const char* question_key = "approval";

// A client that names no mode shows forms.
bool shows_forms(const Json& capabilities) {
  const Json& modes = member(capabilities, "elicitation");
  return modes.is_object() && (modes.contains("form") || !modes.contains("url"));
}

// Values stay JSON, so that no argument can pass for a line of the plan. The form has a field because
// a host may accept an empty one unseen.
Json elicitation_about(const Json& plan) {
  std::string message = text_member(plan, "op") + " is destructive. Run it with this plan?\n";
  for (const auto& item : plan.items())
    message += fmt::format("\n{}: {}", item.key(), dump_json(item.value()));
  Json schema{{"type", "object"}, {"required", Json::array({"approve"})}};
  schema["properties"]["approve"] = {{"type", "boolean"}, {"title", "Run it once"}};
  return {{"method", "elicitation/create"},
          {"params",
           {{"mode", "form"}, {"message", printable(message)}, {"requestedSchema", std::move(schema)}}}};
}

// A form that is dismissed has the action `cancel`, which is no answer.
Verdict verdict_in(const Json& answer) {
  const std::string& action = text_member(answer, "action");
  if (action == "accept" && member(member(answer, "content"), "approve") == true) return Verdict::approved;
  return action == "accept" || action == "decline" ? Verdict::rejected : Verdict::unanswered;
}

}  // namespace

std::optional<std::stop_token> Session::begin(const Json& id) {
  const std::scoped_lock lock(mutex_);
  const auto [call, is_new] = calls_.try_emplace(dump_json(id));
  if (!is_new) return std::nullopt;
  return call->second.get_token();
}

void Session::end(const Json& id) {
  const std::scoped_lock lock(mutex_);
  calls_.erase(dump_json(id));
}

// A stop request runs the call's own callbacks, so it is made outside the lock.
void Session::cancel(const Json& id) {
  std::unique_lock lock(mutex_);
  const auto call = calls_.find(dump_json(id));
  if (call == calls_.end()) return;
  const std::stop_source source = call->second;
  lock.unlock();
  source.request_stop();
}

void Session::cancel_all() {
  std::unique_lock lock(mutex_);
  const auto calls = calls_;
  lock.unlock();
  for (const auto& [id, source] : calls) source.request_stop();
}

void Session::set_handshake(Handshake handshake) {
  const std::scoped_lock lock(mutex_);
  handshake_ = std::move(handshake);
}

std::string Session::revision() {
  const std::scoped_lock lock(mutex_);
  return handshake_.revision;
}

std::string Session::client() {
  const std::scoped_lock lock(mutex_);
  return handshake_.client;
}

Json Session::capabilities() {
  const std::scoped_lock lock(mutex_);
  return handshake_.capabilities;
}

Json Session::ask(const Send& send, Json request, Clock::duration patience, const std::stop_token& stop) {
  const std::string id = random_id(24);
  request.update({{"jsonrpc", "2.0"}, {"id", id}});
  std::unique_lock lock(mutex_);
  if (input_ended_) return nullptr;
  const std::optional<Json>& answer = questions_[id];
  lock.unlock();
  send(request);
  lock.lock();
  const bool settled = answered_.wait_for(lock, stop, patience, [&] { return answer || input_ended_; });
  Json result = answer.value_or(Json());
  questions_.erase(id);
  lock.unlock();
  if (!settled) send(make_notification("notifications/cancelled", {{"requestId", id}}));
  return result;
}

void Session::take_response(const Message& response) {
  const std::scoped_lock lock(mutex_);
  const auto question =
      response.id.is_string() ? questions_.find(response.id.get<std::string>()) : questions_.end();
  if (question == questions_.end() || question->second) return;
  question->second.emplace(response.params);
  answered_.notify_all();
}

void Session::end_input() {
  const std::scoped_lock lock(mutex_);
  input_ended_ = true;
  answered_.notify_all();
}

Approvals::Decision Approvals::decide(const Exchange& exchange, const Json& plan) {
  const Message& request = exchange.request;
  const bool stateless = request.era == Era::stateless;
  if (!shows_forms(stateless ? stated_capabilities(request) : exchange.session->capabilities()))
    return {options_.fallback_approver ? options_.fallback_approver(plan, exchange.stop) : Verdict::unasked};
  if (stateless) return decide_in_rounds(request, plan);
  return {verdict_in(exchange.session->ask(exchange.send, elicitation_about(plan), options_.approval_lifetime,
                                           exchange.stop))};
}

Approvals::Decision Approvals::decide_in_rounds(const Message& request, const Json& plan) {
  std::string subject = digest(text_member(request.params, "name") + dump_json(plan));
  if (!member(request.params, "requestState").is_null()) {
    if (!close_question(text_member(request.params, "requestState"), subject)) {
      return {.reply = rpc_error(ErrorCode::invalid_params,
                                 "this requestState is unknown, used, expired or for another plan; "
                                 "call again without it")};
    }
    const Json& answer = member(member(request.params, "inputResponses"), question_key);
    if (!answer.is_null()) return {verdict_in(answer)};
  }
  Json result{{"resultType", "input_required"}, {"requestState", open_question(std::move(subject))}};
  result["inputRequests"][question_key] = elicitation_about(plan);
  return {.reply = Answer(tl::in_place, std::move(result))};
}

std::string Approvals::open_question(std::string subject) {
  const std::scoped_lock lock(mutex_);
  if (open_.size() == most_open_questions) open_.pop_front();
  open_.push_back({random_id(32), std::move(subject), Clock::now() + options_.approval_lifetime});
  return open_.back().state;
}

bool Approvals::close_question(const std::string& state, const std::string& subject) {
  const std::scoped_lock lock(mutex_);
  const auto question = std::ranges::find(open_, state, &Question::state);
  if (question == open_.end()) return false;
  const bool valid = question->subject == subject && Clock::now() < question->expiry;
  open_.erase(question);
  return valid;
}

}  // namespace opkit::mcp
