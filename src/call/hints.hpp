#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "opkit/call.hpp"

// Where a result leaves output out or can be undone, the pipeline says so as data. Each surface words it for
// its own reader.
namespace opkit {

struct SavedRest {
  enum class Form : std::uint8_t { text, json, binary, image };
  std::string id;
  Stream stream = Stream::out;
  Form form = Form::text;
};

struct UndoRequest {
  std::string id;
  bool since = false;
};

using Hint = std::variant<SavedRest, UndoRequest>;
using HintWording = std::string (*)(const Hint&);
std::string hint_for_shell(const Hint& hint);
std::string hint_for_tools(const Hint& hint);
/// For a model that has no built-in but `_output`.
std::string hint_for_output_tool(const Hint& hint);

/// Adds the hint to `result`. For bytes, `details.saved` also says where they are.
/// Without a wording it stays data, in `details.rest`, for a later reader.
void add_hint(CallResult& result, const SavedRest& rest, HintWording wording);
/// Words the hints that a result holds as data. `details.undoable` gets the way to undo it, `details.undo`.
/// `details.partly_done` says that a denied call has changed other files, and becomes the start of its hint.
void word_stored_hint(CallResult& result, HintWording wording);

}  // namespace opkit
