// OpenAI Responses. Nothing is stored on the server, so every request carries the whole conversation.
#include <algorithm>
#include <map>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/output/image.hpp"
#include "features/export/functions.hpp"
#include "surfaces/agent/wire.hpp"

namespace opkit::agent {
namespace {

Json response_output(const CallResult& result) {
  if (!result.image) return result.brief();
  return {{{"type", "input_text"}, {"text", result.brief()}},
          {{"type", "input_image"}, {"image_url", image_url(*result.image)}}};
}

void add_response_items(Json& input, const Exchange& exchange) {
  const auto& calls = exchange.turn.calls;
  std::size_t next_call = 0;
  for (Json item : exchange.turn.native) {
    if (text_member(item, "type") == "function_call") {
      const ToolCall& call = calls.at(next_call++);
      item["call_id"] = call.id;
      item["arguments"] = replayed_arguments(call);
    }
    input.push_back(std::move(item));
  }
  for (std::size_t at = 0; at < exchange.results.size(); ++at) {
    input.push_back({{"type", "function_call_output"},
                     {"call_id", calls[at].id},
                     {"output", response_output(exchange.results[at])}});
  }
}

Json responses_body(const Endpoint& endpoint, const TurnRequest& request) {
  constexpr std::uint64_t least_cap = 16;  // OpenAI refuses a lower one.
  const Conversation& conversation = request.conversation;
  Json input = Json::array();
  input.push_back({{"role", "user"}, {"content", conversation.task}});
  for (const auto& exchange : conversation.exchanges) add_response_items(input, exchange);

  Json body{{"model", endpoint.model},
            {"input", std::move(input)},
            {"stream", true},
            {"store", false},
            {"include", Json::array({"reasoning.encrypted_content"})},
            {"max_output_tokens", std::max(request.max_output_tokens, least_cap)}};
  if (!conversation.system.empty()) body["instructions"] = conversation.system;
  if (!conversation.tools.ops.empty())
    body["tools"] = function_definitions(conversation.tools, FunctionFormat::openai_responses);
  return body;
}

class ResponsesReader final : public TurnReader {
 public:
  explicit ResponsesReader(std::uint64_t cap) : cap_(cap) {}

  bool add_event(const Json& event) override {
    const std::string& type = text_member(event, "type");
    if (type == "response.output_item.done") {
      items_.emplace(count_member(event, "output_index"), event.at("item"));
      limit_parts(items_.size());
    }
    if (!is_one_of(type, {"response.completed", "response.incomplete"})) return false;
    add_response(member(event, "response"), type == "response.completed");
    return true;
  }

  void add_whole(const Json& body) override {
    const std::string& status = text_member(body, "status");
    if (is_one_of(status, {"completed", "incomplete"})) add_response(body, status == "completed");
  }

  std::optional<ModelTurn> finish(bool /*saw_done*/) override {
    if (!ended_) return std::nullopt;
    turn_.native = Json::array();
    for (auto& [index, item] : items_) {
      read_item(item);
      turn_.native.push_back(std::move(item));
    }
    if (!turn_.calls.empty() && turn_.usage.output_tokens >= cap_) turn_.end = TurnEnd::truncated;
    return std::move(turn_);
  }

 private:
  void add_response(const Json& response, bool completed) {
    ended_ = true;
    if (!completed || text_member(response, "status") == "incomplete") {
      const bool filtered = text_member(member(response, "incomplete_details"), "reason") == "content_filter";
      turn_.end = filtered ? TurnEnd::refused : TurnEnd::truncated;
    }
    const Json& usage = member(response, "usage");
    turn_.usage = {count_member(usage, "input_tokens"), count_member(usage, "output_tokens"),
                   count_member(member(usage, "input_tokens_details"), "cached_tokens")};
    const Json& output = member(response, "output");
    if (output.size() <= items_.size()) return;
    limit_parts(output.size());
    items_.clear();
    for (const auto& item : output) items_.emplace(0, item);
  }

  void read_item(const Json& item) {
    const std::string& type = text_member(item, "type");
    if (type == "function_call") {
      turn_.calls.push_back({text_member(item, "name"), arguments_text(member(item, "arguments")),
                             text_member(item, "call_id")});
      if (text_member(item, "status") == "incomplete") turn_.end = TurnEnd::truncated;
    }
    if (type != "message") return;
    if (!turn_.text.empty()) turn_.text += "\n\n";
    for (const auto& part : member(item, "content")) {
      turn_.text += text_member(part, "text") + text_member(part, "refusal");
      if (text_member(part, "type") == "refusal") turn_.end = TurnEnd::refused;
    }
  }

  std::uint64_t cap_;
  ModelTurn turn_;
  std::multimap<std::uint64_t, Json> items_;  ///< Those without an index stay in the order they came.
  bool ended_ = false;
};

}  // namespace

Wire responses_wire() {
  return {.name = "openai-responses",
          .path = "/responses",
          .vendor_host = "api.openai.com",
          .vendor_key = "OPENAI_API_KEY",
          .headers = bearer_headers,
          .body = responses_body,
          .reader = [](std::uint64_t cap) -> std::unique_ptr<TurnReader> {
            return std::make_unique<ResponsesReader>(cap);
          },
          .amendments = {{"Encrypted content is not supported", "include", "",
                          "asking for no encrypted reasoning from now on"}}};
}

}  // namespace opkit::agent
