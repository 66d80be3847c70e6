#include "surfaces/mcp/resources.hpp"

#include "call/saved_bytes.hpp"
#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/output/image.hpp"
#include "core/store/saved_output.hpp"
#include "features/builtins/agents_sight.hpp"

namespace opkit::mcp {
namespace {

constexpr std::string_view output_scheme = "opkit://output/";
// In Base64 this stays below the 10 MiB that the official SDK's client reads as one message.
constexpr std::size_t max_resource_size = 7 * mib;

std::string output_uri(std::string_view id, std::string_view stream) {
  return fmt::format("{}{}/{}", output_scheme, id, stream);
}

std::string naming_the_resource(const Hint& hint, HintWording otherwise) {
  const auto* rest = std::get_if<SavedRest>(&hint);
  if (rest == nullptr || rest->form != SavedRest::Form::binary) return otherwise(hint);
  return "the bytes: read the resource " + output_uri(rest->id, name_of(rest->stream));
}

Answer read_resource(const Toolbox& toolbox, const std::string& uri) {
  const auto parts = split(uri, '/');
  constexpr std::size_t uri_parts = 4;
  const std::string id(parts.size() == uri_parts ? parts[2] : "");
  const Stream stream = uri.ends_with("/stderr") ? Stream::err : Stream::out;
  if (!is_id(id) || uri != output_uri(id, name_of(stream)))
    return rpc_error(ErrorCode::invalid_params, "there is no resource " + in_quotes(uri), {{"uri", uri}});
  const Json no_arguments;
  const auto bytes =
      require_sight_of({.toolbox = toolbox, .arguments = no_arguments, .settings = {.surface = "mcp"}}, id)
          .and_then([&] { return saved_bytes(context_of(toolbox), id, stream, max_resource_size); });
  if (!bytes) {
    std::string message = bytes.error().message;
    if (bytes.error().outcome == Outcome::invalid)
      message += "; the user can get " + hint_for_shell(SavedRest{id, stream, SavedRest::Form::binary});
    return rpc_error(ErrorCode::invalid_params, message, {{"uri", uri}});
  }
  const std::string_view type = image_type(*bytes);
  Json result = Json::object();
  result["contents"].push_back({{"uri", uri},
                                {"mimeType", type.empty() ? "application/octet-stream" : type},
                                {"blob", to_base64(*bytes)}});
  return result;
}

}  // namespace

std::string hint_for_server(const Hint& hint) { return naming_the_resource(hint, hint_for_tools); }

std::string hint_for_server_without_jobs(const Hint& hint) {
  return naming_the_resource(hint, hint_for_output_tool);
}

Json resource_link(const CallResult& result) {
  const Json& saved = member(result.details, "saved");
  if (saved.is_null() || result.image) return nullptr;
  const std::string& stream = text_member(saved, "stream");
  return {{"type", "resource_link"},
          {"uri", output_uri(text_member(saved, "id"), stream)},
          {"name", fmt::format("{} of {}", stream, result.op)}};
}

Answer answer_resource_request(const Toolbox& toolbox, const Message& request) {
  if (request.method == "resources/read") return read_resource(toolbox, text_member(request.params, "uri"));
  // Only results lead to a resource.
  if (request.method == "resources/list") return Json{{"resources", Json::array()}};
  if (request.method == "resources/templates/list") return Json{{"resourceTemplates", Json::array()}};
  return rpc_error(ErrorCode::unknown_method, "unknown method " + in_quotes(request.method));
}

}  // namespace opkit::mcp
