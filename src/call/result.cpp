#include "call/result.hpp"

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"

namespace opkit {
namespace {

constexpr int result_schema_version = 1;

void add_block(std::string& text, std::string_view block) {
  if (block.empty()) return;
  text += block;
  if (!block.ends_with('\n')) text += '\n';
}

constexpr std::array<std::string_view, 3> change_names{"added", "modified", "deleted"};

void add_preview(std::string& text, const Changes& changes, Outcome outcome) {
  if (is_cut_short(outcome)) text += "the preview did not finish; up to there it ";
  text += changes.listed.empty() && changes.omitted == 0 ? "would change nothing\n" : "would change:\n";
  for (const auto& change : changes.listed)
    text += printable(fmt::format("  {} {}\n", name_of(change.kind), change.path));
  add_block(text, printable(*changes.diff));
}

Changes changes_from_json(const Json& json) {
  Changes changes{.omitted = json.value("changes_omitted", std::size_t{0})};
  for (const auto& change : member(json, "changes")) {
    const auto kind = std::ranges::find(change_names, text_member(change, "change")) - change_names.begin();
    changes.listed.push_back(
        {text_member(change, "path"), static_cast<ChangeKind>(kind % std::ssize(change_names))});
  }
  if (json.contains("diff")) changes.diff = text_member(json, "diff");
  return changes;
}

}  // namespace

bool is_cut_short(Outcome outcome) {
  return outcome == Outcome::cancelled || outcome == Outcome::timeout || outcome == Outcome::killed;
}

std::string_view name_of(SandboxLevel level) {
  switch (level) {
    case SandboxLevel::none: return "none";
    case SandboxLevel::basic: return "basic";
    case SandboxLevel::full: return "full";
  }
  return {};
}

std::string_view name_of(ChangeKind kind) { return change_names.at(static_cast<std::size_t>(kind)); }

Json changes_json(const Changes& changes) {
  Json list = Json::array();
  for (const auto& change : changes.listed)
    list.push_back({{"path", change.path}, {"change", name_of(change.kind)}});
  return list;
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
    } else if (!is_one_of(key, {"schema_version", "ok", "outcome", "exit_code", "signal", "duration_ms",
                                "stdout_bytes", "stderr_bytes", "truncated", "sandbox", "notes", "changes",
                                "changes_omitted", "diff"})) {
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
  if (json.contains("changes")) result.changes = changes_from_json(json);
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
  Json json = object_for(20 + details.size());
  const auto put_text = [&](std::string_view key, const std::string& text) {
    if (!text.empty()) json[key] = text;
  };
  json["schema_version"] = result_schema_version;
  put_text("id", id);
  put_text("op", op);
  json["ok"] = ok();
  json["outcome"] = traits(outcome).name;
  if (exit_code) json["exit_code"] = *exit_code;
  if (signal) json["signal"] = *signal;
  if (!id.empty()) json["duration_ms"] = duration.count();
  if (sandbox || !stdout_text.empty() || !stderr_text.empty()) {
    json["stdout"] = stdout_text;
    json["stderr"] = stderr_text;
    if (sandbox) {
      json["stdout_bytes"] = stdout_bytes;
      json["stderr_bytes"] = stderr_bytes;
    }
    json["truncated"] = truncated;
  }
  if (sandbox) json["sandbox"] = name_of(*sandbox);
  if (data) json["data"] = *data;
  if (plan) json["plan"] = plan->to_json();
  if (changes) {
    if (changes->omitted > 0) json["changes_omitted"] = changes->omitted;
    json["changes"] = changes_json(*changes);
    if (changes->diff) json["diff"] = *changes->diff;
  }
  for (const auto& detail : details.items()) json[detail.key()] = detail.value();
  put_text("message", message);
  put_text("hint", hint);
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
  if (details.contains("partial_data") && stdout_text.empty())
    add_block(text, dump_json(details["partial_data"]));
  if (const Json& about = member(details, "image"); about.is_object())
    text +=
        fmt::format("[{}, {} bytes]\n", text_member(about, "media_type"), dump_json(member(about, "bytes")));
  if (!stderr_text.empty()) add_block(text += "[stderr]\n", stderr_text);
  if (changes && changes->diff) add_preview(text, *changes, outcome);
  if (const Json shown = plan ? plan->to_json() : member(details, "plan"); !shown.is_null())
    text += "plan (nothing was run): " + dump_json(shown) + '\n';
  if (details.contains("undo"))
    text += printable(fmt::format("{}; to take it back: {}\n", text_member(details, "undoable"),
                                  text_member(details, "undo")));
  for (const auto& note : notes) text += "note: " + printable(note) + '\n';
  if (!hint.empty()) text += "hint: " + printable(hint) + '\n';
  if (details.contains("allow")) text += "for every call: " + printable(text_member(details, "allow")) + '\n';
  return text;
}

}  // namespace opkit
