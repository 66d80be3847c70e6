#include "call/result.hpp"

#include "base/json.hpp"
#include "base/text.hpp"
#include "op/names.hpp"

namespace opkit {
namespace {

constexpr int result_schema_version = 1;

void add_block(std::string& text, std::string_view block) {
  if (block.empty()) return;
  text += block;
  if (!block.ends_with('\n')) text += '\n';
}

void add_details(std::string& text, const Json& details) {
  for (const auto& detail : details.items()) {
    if (detail.key() == "changes") {
      const bool none = detail.value().empty() && !details.contains("changes_omitted");
      text += none ? "would change nothing\n" : "would change:\n";
      for (const auto& change : detail.value())
        text +=
            printable(fmt::format("  {} {}\n", text_member(change, "change"), text_member(change, "path")));
    } else if (detail.key() == "diff") {
      add_block(text, printable(text_member(details, "diff")));
    } else if (detail.key() == "plan") {
      text += "plan (nothing was run): " + dump_json(detail.value()) + '\n';
    }
  }
}

}  // namespace

std::string_view name_of(SandboxLevel level) {
  switch (level) {
    case SandboxLevel::none: return "none";
    case SandboxLevel::basic: return "basic";
    case SandboxLevel::full: return "full";
  }
  return {};
}

CallResult result_from_json(const Json& json) {
  CallResult result;
  if (!json.is_object()) return result;
  const std::map<std::string_view, std::string*> texts{{"id", &result.id},
                                                       {"op", &result.op},
                                                       {"stdout", &result.stdout_text},
                                                       {"stderr", &result.stderr_text},
                                                       {"message", &result.message},
                                                       {"hint", &result.hint}};
  for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
    if (const auto text = texts.find(key); text != texts.end()) {
      *text->second = text_member(json, key);
    } else if (key == "data") {
      result.data = value;
    } else if (!is_among(key,
                         "schema_version ok outcome exit_code signal duration_ms stdout_bytes stderr_bytes "
                         "truncated sandbox notes")) {
      result.details[key] = value;
    }
  }
  const auto number = [&](std::string_view key) {
    const Json& value = member(json, key);
    return value.is_number_integer() ? std::optional(value.get<std::int64_t>()) : std::nullopt;
  };
  result.outcome = outcome_named(text_member(json, "outcome")).value_or(Outcome::internal);
  if (const auto code = number("exit_code")) result.exit_code = static_cast<int>(*code);
  if (const auto signal = number("signal")) result.signal = static_cast<int>(*signal);
  result.duration = Duration(number("duration_ms").value_or(0));
  result.stdout_bytes = number("stdout_bytes").value_or(0);
  result.stderr_bytes = number("stderr_bytes").value_or(0);
  result.truncated = member(json, "truncated") == true;
  for (const auto level : {SandboxLevel::none, SandboxLevel::basic, SandboxLevel::full}) {
    if (text_member(json, "sandbox") == name_of(level)) result.sandbox = level;
  }
  for (const auto& note : member(json, "notes")) {
    if (note.is_string()) result.notes.push_back(note.get<std::string>());
  }
  return result;
}

CallResult CallResult::from(Error error, std::string op) {
  return {.op = std::move(op),
          .outcome = error.outcome,
          .message = std::move(error.message),
          .hint = std::move(error.hint)};
}

Json CallResult::to_json() const {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(20 + details.size());
  json["schema_version"] = result_schema_version;
  if (!id.empty()) json["id"] = id;
  if (!op.empty()) json["op"] = op;
  json["ok"] = ok();
  json["outcome"] = traits(outcome).name;
  if (exit_code) json["exit_code"] = *exit_code;
  if (signal) json["signal"] = *signal;
  if (!id.empty()) json["duration_ms"] = duration.count();
  if (!sandbox && !(stdout_text.empty() && stderr_text.empty())) {
    json["stdout"] = stdout_text;
    json["stderr"] = stderr_text;
    json["truncated"] = truncated;
  }
  if (sandbox) {
    json["stdout"] = stdout_text;
    json["stderr"] = stderr_text;
    json["stdout_bytes"] = stdout_bytes;
    json["stderr_bytes"] = stderr_bytes;
    json["truncated"] = truncated;
    json["sandbox"] = name_of(*sandbox);
  }
  if (data) json["data"] = *data;
  for (const auto& detail : details.items()) json[detail.key()] = detail.value();
  if (!message.empty()) json["message"] = message;
  if (!hint.empty()) json["hint"] = hint;
  if (!notes.empty()) json["notes"] = notes;
  return json;
}

std::string CallResult::brief() const {
  std::string text(traits(outcome).name);
  if (!message.empty()) {
    text += ": " + printable(message);
  } else if (outcome == Outcome::empty) {
    text += ": nothing to report";
  }
  text += '\n';
  add_block(text, stdout_text);
  if (data && stdout_text.empty()) add_block(text, dump_json(*data));
  if (!stderr_text.empty()) add_block(text += "[stderr]\n", stderr_text);
  add_details(text, details);
  for (const auto& note : notes) text += "note: " + printable(note) + '\n';
  if (!hint.empty()) text += "hint: " + printable(hint) + '\n';
  return text;
}

}  // namespace opkit
