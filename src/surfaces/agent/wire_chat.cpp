// OpenAI Chat Completions, and the many servers that speak nearly that.
#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/output/image.hpp"
#include "features/export/functions.hpp"
#include "surfaces/agent/wire.hpp"

namespace opkit::agent {
namespace {

void add_chat_exchange(Json& messages, const Exchange& exchange) {
  const auto& calls = exchange.turn.calls;
  Json assistant = exchange.turn.native;
  for (std::size_t at = 0; at < calls.size(); ++at) {
    Json& call = assistant["tool_calls"][at];
    call["id"] = calls[at].id;
    call["type"] = "function";
    call["function"]["name"] = calls[at].name;
    call["function"]["arguments"] = replayed_arguments(calls[at]);
  }
  messages.push_back(std::move(assistant));
  // A tool's message holds only text, and nothing may come between those of one turn.
  Json images = Json::array();
  for (std::size_t at = 0; at < exchange.results.size(); ++at) {
    const CallResult& result = exchange.results[at];
    messages.push_back({{"role", "tool"}, {"tool_call_id", calls[at].id}, {"content", result.brief()}});
    if (!result.image) continue;
    images.push_back(
        {{"type", "text"}, {"text", fmt::format("The image from tool call {}, as data:", calls[at].id)}});
    images.push_back({{"type", "image_url"}, {"image_url", {{"url", image_url(*result.image)}}}});
  }
  if (!images.empty()) messages.push_back({{"role", "user"}, {"content", std::move(images)}});
}

// It has no `tool_choice`, which Ollama lacks.
Json chat_body(const Endpoint& endpoint, const TurnRequest& request) {
  const Conversation& conversation = request.conversation;
  Json messages = Json::array();
  if (!conversation.system.empty())
    messages.push_back({{"role", "system"}, {"content", conversation.system}});
  messages.push_back({{"role", "user"}, {"content", conversation.task}});
  for (const auto& exchange : conversation.exchanges) add_chat_exchange(messages, exchange);

  Json body{{"model", endpoint.model}, {"messages", std::move(messages)}, {"stream", true}};
  if (member(endpoint.extra, "stream") != false) body["stream_options"]["include_usage"] = true;
  // Several servers ignore the newer name, and OpenAI's reasoning models refuse the older.
  body[endpoint.extra.contains("max_tokens") ? "max_completion_tokens" : "max_tokens"] =
      request.max_output_tokens;
  if (!conversation.tools.ops.empty())
    body["tools"] = function_definitions(conversation.tools, FunctionFormat::openai);
  return body;
}

class ChatReader final : public TurnReader {
 public:
  explicit ChatReader(std::uint64_t cap) : cap_(cap) {}

  bool add_event(const Json& event) override {
    add_choice(event, "delta");
    return false;
  }

  void add_whole(const Json& body) override {
    is_whole_ = !member(body, "choices").empty();
    add_choice(body, "message");
  }

  std::optional<ModelTurn> finish(bool saw_done) override {
    // Only the usage, which comes last, shows whether calls were cut off.
    const bool told_all = !reason_.empty() && (calls_.empty() || turn_.usage.total() > 0);
    if (!saw_done && !is_whole_ && !told_all) return std::nullopt;
    if (is_one_of(reason_, {"error", "abort", "insufficient_system_resource"})) return std::nullopt;
    turn_.end = ending();
    message_["content"] = turn_.text;
    for (auto& call : calls_) {
      turn_.calls.push_back({text_member(member(call.fields, "function"), "name"), std::move(call.arguments),
                             text_member(call.fields, "id")});
      message_["tool_calls"].push_back(std::move(call.fields));
    }
    turn_.text += text_member(message_, "refusal");
    turn_.native = std::move(message_);
    return std::move(turn_);
  }

 private:
  struct Call {
    Json index;
    Json fields = Json::object();
    std::string arguments;
  };

  // Calls count by their presence, since Gemini ends them with `stop`. vLLM ends cut ones with `tool_calls`.
  [[nodiscard]] TurnEnd ending() const {
    if (is_one_of(reason_, {"length", "model_length"})) return TurnEnd::truncated;
    if (!calls_.empty() && turn_.usage.output_tokens >= cap_) return TurnEnd::truncated;
    const bool refused = reason_ == "content_filter" || !text_member(message_, "refusal").empty();
    return refused ? TurnEnd::refused : TurnEnd::complete;
  }

  void add_choice(const Json& chunk, std::string_view key) {
    if (const Json& usage = member(chunk, "usage"); usage.is_object()) {
      turn_.usage = {count_member(usage, "prompt_tokens"), count_member(usage, "completion_tokens"),
                     count_member(member(usage, "prompt_tokens_details"), "cached_tokens")};
    }
    const Json& choices = member(chunk, "choices");
    if (choices.empty()) return;
    const Json& choice = choices.at(0);
    if (const auto& reason = text_member(choice, "finish_reason"); !reason.empty()) reason_ = reason;
    for (const auto& field : member(choice, key).items()) add_field(field.key(), field.value());
  }

  void add_field(const std::string& key, const Json& value) {
    if (key == "content") {
      if (value.is_string()) turn_.text += value.get_ref<const std::string&>();
      for (const auto& part : value) turn_.text += text_member(part, "text");
    } else if (key == "tool_calls") {
      for (const auto& piece : value) add_call(piece);
    } else if (key == "reasoning_details") {
      for (const auto& piece : value) add_reasoning(message_[key], piece);
    } else if (key != "role" && key != "index") {
      merge_delta(message_, key, value);
    }
  }

  // OpenRouter streams one block of reasoning as many entries, and wants it back whole.
  static void add_reasoning(Json& details, const Json& piece) {
    const auto same = [&](std::string_view key) { return member(details.back(), key) == member(piece, key); };
    if (details.empty() || piece.contains("data") || !same("type") || !same("index")) {
      details.push_back(piece);
      return;
    }
    for (const auto& field : piece.items()) merge_delta(details.back(), field.key(), field.value());
  }

  // Gemini sends no index, and others send every call as index 0: there a new id or name starts a call.
  Call& call_for(const Json& piece) {
    const Json& index = member(piece, "index");
    const std::string& id = text_member(piece, "id");
    const bool named = !text_member(member(piece, "function"), "name").empty();
    const auto continues = [&](const Call& call) {
      const std::string& known = text_member(call.fields, "id");
      if (index.is_null()) return id.empty() ? !named : id == known;
      return index == call.index && (id.empty() || known.empty() || id == known || !named);
    };
    const auto found = std::find_if(calls_.rbegin(), calls_.rend(), continues);
    if (!is_whole_ && found != calls_.rend()) return *found;
    limit_parts(calls_.size() + 1);
    Call& call = calls_.emplace_back();
    call.index = index;
    return call;
  }

  void add_call(Json piece) {
    Call& call = call_for(piece);
    call.arguments += arguments_text(member(member(piece, "function"), "arguments"));
    if (member(piece, "function").is_object()) piece["function"].erase("arguments");
    piece.erase("index");
    if (!text_member(call.fields, "id").empty()) piece.erase("id");
    for (const auto& field : piece.items()) merge_delta(call.fields, field.key(), field.value());
  }

  std::uint64_t cap_;
  ModelTurn turn_;
  Json message_{{"role", "assistant"}};
  std::vector<Call> calls_;
  std::string reason_;
  bool is_whole_ = false;
};

}  // namespace

Wire chat_wire() {
  return {
      .name = "openai",
      .path = "/chat/completions",
      .vendor_host = "api.openai.com",
      .vendor_key = "OPENAI_API_KEY",
      .headers = bearer_headers,
      .body = chat_body,
      .reader = [](std::uint64_t cap) -> std::unique_ptr<TurnReader> {
        return std::make_unique<ChatReader>(cap);
      },
      .amendments = {{"max_completion_tokens", "max_tokens", "", "sending max_completion_tokens from now on"},
                     {"stream_options", "stream_options", "", "asking for no token counts from now on"},
                     {"reasoning_effort", "reasoning_effort", "none",
                      "turning reasoning off; the API openai-responses keeps it on"}}};
}

}  // namespace opkit::agent
