#include "surfaces/mcp/approval.hpp"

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

bool says_yes(const Json& answer) {
  return text_member(answer, "action") == "accept" && member(member(answer, "content"), "approve") == true;
}

}  // namespace

Approvals::Decision Approvals::decide(const Exchange& exchange, const Json& plan) {
  const Message& request = exchange.request;
  const bool stateless = request.era == Era::stateless;
  if (!shows_forms(stateless ? stated_capabilities(request) : exchange.session->capabilities()))
    return {options_.fallback_approver && options_.fallback_approver(plan, exchange.stop)};
  if (stateless) return decide_in_rounds(request, plan);
  return {says_yes(exchange.session->ask(exchange.send, elicitation_about(plan), options_.approval_lifetime,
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
    if (!answer.is_null()) return {says_yes(answer)};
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
