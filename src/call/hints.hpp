#pragma once

#include <cstdint>
#include <string>

#include "opkit/call.hpp"

// Where a result leaves output out, the pipeline says so as data. Each surface words it for its own reader.
namespace opkit {

struct SavedRest {
  enum class Form : std::uint8_t { text, json, binary };
  std::string id;
  Stream stream = Stream::out;
  Form form = Form::text;
};

using HintWording = std::string (*)(const SavedRest&);
std::string hint_for_shell(const SavedRest& rest);
std::string hint_for_tools(const SavedRest& rest);

/// Adds the hint to `result`. Without a wording it stays data, in `details.rest`, for a later reader.
void add_hint(CallResult& result, const SavedRest& rest, HintWording wording);
/// Words the hint that a stored result holds as data, if it has one.
void word_stored_hint(CallResult& result, HintWording wording);

}  // namespace opkit
