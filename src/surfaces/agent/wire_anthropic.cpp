// Anthropic Messages. Thinking is tied to all that came before it, so nothing earlier is ever rewritten.
#include <map>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/op/schema.hpp"
#include "core/output/image.hpp"
#include "features/export/functions.hpp"
#include "surfaces/agent/wire.hpp"

namespace opkit::agent {
namespace {

Json anthropic_content(const CallResult& result) {
  if (!result.image) return result.brief();
  const std::string& bytes = result.image->bytes;
  const Json source{{"type", "base64"}, {"media_type", image_type(bytes)}, {"data", to_base64(bytes)}};
  return {{{"type", "text"}, {"text", result.brief()}}, {{"type", "image"}, {"source", source}}};
}

void add_anthropic_exchange(Json& messages, const Exchange& exchange) {
  const auto& calls = exchange.turn.calls;
  Json blocks = exchange.turn.native;
  std::size_t next_call = 0;
  for (Json& block : blocks) {
    if (text_member(block, "type") == "tool_use") block["id"] = calls.at(next_call++).id;
  }
  if (!blocks.empty()) messages.push_back({{"role", "assistant"}, {"content", std::move(blocks)}});
  Json results = Json::array();
  for (std::size_t at = 0; at < exchange.results.size(); ++at) {
    results.push_back({{"type", "tool_result"},
                       {"tool_use_id", calls[at].id},
                       {"content", anthropic_content(exchange.results[at])},
                       {"is_error", !exchange.results[at].ok()}});
  }
  if (!results.empty()) messages.push_back({{"role", "user"}, {"content", std::move(results)}});
}

// With the whole schema, as no grammar has to hold it.
Json tools_without_strict(const Catalog& catalog) {
  Json tools = Json::array();
  for (const auto& op : catalog.ops)
    tools.push_back({{"name", op.name}, {"description", op.description}, {"input_schema", input_schema(op)}});
  return tools;
}

// It names neither `tool_choice` nor `thinking`: some models refuse a forced tool, or thinking turned off.
Json anthropic_body(const Endpoint& endpoint, const TurnRequest& request) {
  const Conversation& conversation = request.conversation;
  Json messages = Json::array();
  messages.push_back({{"role", "user"}, {"content", conversation.task}});
  for (const auto& exchange : conversation.exchanges) add_anthropic_exchange(messages, exchange);

  Json body{{"model", endpoint.model},
            {"messages", std::move(messages)},
            {"stream", true},
            {"max_tokens", request.max_output_tokens}};
  if (!conversation.system.empty()) body["system"] = conversation.system;
  // At the top level it marks the request's last block, so no earlier message changes from turn to turn.
  body["cache_control"]["type"] = "ephemeral";
  if (conversation.tools.ops.empty()) return body;
  body["tools"] = endpoint.extra.contains("strict")
                      ? tools_without_strict(conversation.tools)
                      : function_definitions(conversation.tools, FunctionFormat::anthropic);
  return body;
}

Strings anthropic_headers(const std::string& key) {
  Strings headers{"anthropic-version: 2023-06-01"};
  if (!key.empty()) headers.push_back("x-api-key: " + key);
  return headers;
}

class AnthropicReader final : public TurnReader {
 public:
  bool add_event(const Json& event) override {
    const std::string& type = text_member(event, "type");
    if (type == "message_start") add_whole(member(event, "message"));
    if (type == "content_block_start") add_block(count_member(event, "index"), event.at("content_block"));
    if (type == "content_block_delta") add_delta(blocks_.at(count_member(event, "index")), event.at("delta"));
    if (type == "message_delta") {
      if (const auto& reason = text_member(member(event, "delta"), "stop_reason"); !reason.empty())
        reason_ = reason;
      add_usage(member(event, "usage"));
    }
    return type == "message_stop";
  }

  void add_whole(const Json& body) override {
    for (const auto& block : member(body, "content")) add_block(blocks_.size(), block);
    reason_ = text_member(body, "stop_reason");
    add_usage(member(body, "usage"));
  }

  std::optional<ModelTurn> finish(bool /*saw_done*/) override {
    if (reason_.empty()) return std::nullopt;
    ModelTurn turn;
    turn.native = Json::array();
    for (auto& [index, block] : blocks_) read_block(block, turn);
    turn.end = ending(!turn.calls.empty());
    const auto cached = usage_["cache_read_input_tokens"];
    turn.usage = {usage_["input_tokens"] + usage_["cache_creation_input_tokens"] + cached,
                  usage_["output_tokens"], cached};
    return turn;
  }

 private:
  struct Block {
    Json fields;
    std::string input;
  };

  // Calls run only on `tool_use`, which rules out `schema_enforcement_failed` and any reason yet to come.
  [[nodiscard]] TurnEnd ending(bool has_calls) const {
    if (is_one_of(reason_, {"max_tokens", "model_context_window_exceeded"})) return TurnEnd::truncated;
    if (has_calls) return reason_ == "tool_use" ? TurnEnd::complete : TurnEnd::refused;
    if (reason_ == "pause_turn") return TurnEnd::paused;
    return is_one_of(reason_, {"end_turn", "stop_sequence"}) ? TurnEnd::complete : TurnEnd::refused;
  }

  // Each count is a total so far.
  void add_usage(const Json& usage) {
    for (const auto name :
         {"input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"}) {
      if (const auto count = count_member(usage, name); count > 0) usage_[name] = count;
    }
  }

  void add_block(std::uint64_t index, const Json& fields) {
    blocks_[index].fields = fields;
    limit_parts(blocks_.size());
  }

  static void add_delta(Block& block, const Json& delta) {
    for (const auto& field : delta.items()) {
      if (field.key() == "partial_json") {
        block.input += text_member(delta, "partial_json");
      } else if (field.key() == "citation") {
        block.fields["citations"].push_back(field.value());
      } else if (field.key() != "type") {
        merge_delta(block.fields, field.key(), field.value());
      }
    }
  }

  static void read_block(Block& block, ModelTurn& turn) {
    Json& fields = block.fields;
    const std::string type = text_member(fields, "type");
    if (type == "text") {
      turn.text += text_member(fields, "text");
      if (trim(text_member(fields, "text")).empty()) return;  // The API sends these, and refuses them.
    }
    if (type == "tool_use" && block.input.empty()) block.input = arguments_text(member(fields, "input"));
    if (type == "tool_use" || !block.input.empty())
      fields["input"] = parse_arguments(block.input).value_or(Json::object());
    if (type == "tool_use")
      turn.calls.push_back({text_member(fields, "name"), block.input, text_member(fields, "id")});
    turn.native.push_back(std::move(fields));
  }

  std::map<std::uint64_t, Block> blocks_;
  std::map<std::string_view, std::uint64_t> usage_;
  std::string reason_;
};

}  // namespace

Wire anthropic_wire() {
  constexpr std::string_view not_strict = "sending tools without strict from now on";
  return {.name = "anthropic",
          .path = "/messages",
          .vendor_host = "api.anthropic.com",
          .vendor_key = "ANTHROPIC_API_KEY",
          .headers = anthropic_headers,
          .body = anthropic_body,
          .reader = [](std::uint64_t /*cap*/) -> std::unique_ptr<TurnReader> {
            return std::make_unique<AnthropicReader>();
          },
          .amendments = {{"too complex", "strict", "", not_strict},
                         {"compiled grammar", "strict", "", not_strict},
                         {"Grammar compilation", "strict", "", not_strict},
                         {"strict tools", "strict", "", not_strict},
                         {".strict", "strict", "", not_strict},
                         {"cache_control", "cache_control", "", "asking for no prompt caching from now on"}}};
}

}  // namespace opkit::agent
