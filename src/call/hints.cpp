#include "call/hints.hpp"

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/store/saved_output.hpp"

namespace opkit {

std::string hint_for_shell(const Hint& hint) {
  if (const auto* undo = std::get_if<UndoRequest>(&hint))
    return fmt::format("opkit undo {}{}", undo->id, undo->since ? " --since" : "");
  const auto& rest = std::get<SavedRest>(hint);
  const std::string command =
      "opkit output " + rest.id + (rest.stream == Stream::err ? " --stream stderr" : "");
  if (rest.form == SavedRest::Form::image) return fmt::format("the image: {} > FILE", command);
  if (rest.form == SavedRest::Form::binary) return fmt::format("the bytes: {} > FILE", command);
  return fmt::format("the rest: {} {}", command,
                     rest.form == SavedRest::Form::json ? "--jq FILTER" : "[--lines A:B] [--grep RE]");
}

std::string hint_for_tools(const Hint& hint) {
  if (const auto* undo = std::get_if<UndoRequest>(&hint))
    return fmt::format(R"(_undo with {{"id":"{}"{}}})", undo->id, undo->since ? R"(,"since":true)" : "");
  const auto& rest = std::get<SavedRest>(hint);
  if (rest.form == SavedRest::Form::image) return {};                     // The model is shown it.
  if (rest.form == SavedRest::Form::binary) return hint_for_shell(rest);  // No tool gives binary output.
  return fmt::format(R"(the rest: call _output with {{"id":"{}"{}}} and {})", rest.id,
                     rest.stream == Stream::err ? R"(,"stream":"stderr")" : "",
                     rest.form == SavedRest::Form::json ? "jq" : "lines or grep");
}

std::string hint_for_output_tool(const Hint& hint) {
  return std::holds_alternative<SavedRest>(hint) ? hint_for_tools(hint)
                                                 : "the user can run " + hint_for_shell(hint);
}

void add_hint(CallResult& result, const SavedRest& rest, HintWording wording) {
  if (wording == nullptr) {
    result.details["rest"] = {{"id", rest.id}, {"stream", rest.stream}, {"form", rest.form}};
    return;
  }
  if (rest.form == SavedRest::Form::binary)
    result.details["saved"] = {{"id", rest.id}, {"stream", name_of(rest.stream)}};
  const std::string words = wording(rest);
  result.hint += (result.hint.empty() || words.empty() ? "" : "; ") + words;
}

void word_stored_hint(CallResult& result, HintWording wording) {
  if (wording == nullptr) return;
  const auto undo = [&] { return wording(UndoRequest{result.id}); };
  if (result.details.contains("undoable")) result.details["undo"] = undo();
  if (result.details.contains("partly_done")) {
    result.details.erase("partly_done");
    result.hint = "to take back the rest: " + undo() + (result.hint.empty() ? "" : "; ") + result.hint;
  }
  const Json rest = member(result.details, "rest");
  if (!rest.is_object()) return;
  result.details.erase("rest");
  add_hint(
      result,
      {text_member(rest, "id"), rest.value("stream", Stream::out), rest.value("form", SavedRest::Form::text)},
      wording);
}

}  // namespace opkit
