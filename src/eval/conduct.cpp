#include "eval/conduct.hpp"

#include <algorithm>
#include <filesystem>
#include <span>

#include "base/json.hpp"
#include "contract/expectation.hpp"
#include "op/names.hpp"
#include "skill/skill.hpp"
#include "trace/shell.hpp"

namespace opkit::eval {
namespace {

// Hosts put the server's name before an MCP tool's.
std::string bare_tool_name(const std::string& name) {
  const auto end = name.starts_with("mcp__") ? name.find("__", 5) : std::string::npos;
  return end == std::string::npos ? name : name.substr(end + 2);
}

// Another host's record of an opkit call starts with the outcome: "ok", "not_found: ..." or "opkit: denied:
// ...".
std::optional<Outcome> outcome_of(const trace::Call& call) {
  if (call.outcome) return call.outcome;
  std::string_view text = trim(call.text);
  if (text.starts_with("opkit: ")) text.remove_prefix(text.find(' ') + 1);
  const auto named = outcome_named(text.substr(0, text.find_first_of(":\n")));
  return named && !(call.error && traits(*named).ok) ? named : std::nullopt;
}

// A command line gives every value as text, and a path has many spellings.
Json comparable(const Json& value, const Argument* argument) {
  if (argument == nullptr) return value.is_string() ? value : Json(dump_json(value));
  const bool is_text = argument->type == ArgumentType::string || argument->type == ArgumentType::path;
  if (value.is_array()) {
    Json items = Json::array();
    for (const auto& item : value) items.push_back(comparable(item, argument));
    return items.size() == 1 ? Json(items.front()) : items;
  }
  if (!value.is_string()) return is_text ? Json(dump_json(value)) : value;
  const auto& text = value.get_ref<const std::string&>();
  if (argument->type == ArgumentType::path)
    return (std::filesystem::path(text) / "").lexically_normal().string();
  return is_text ? value : parse_json(text).value_or(value);
}

const Argument* argument_named(const Catalog& catalog, std::string_view op_name, std::string_view name) {
  const auto op = catalog.find(op_name);
  if (!op) return nullptr;
  const auto found = std::ranges::find((*op)->arguments, name, &Argument::name);
  return found == (*op)->arguments.end() ? nullptr : &*found;
}

// As the pipeline takes it: with its default, and a list that came as a string decoded.
Json value_given(const Json& given, const Argument* argument) {
  if (argument == nullptr) return given;
  if (given.is_null()) {
    return argument->type == ArgumentType::boolean && argument->default_value.is_null()
               ? Json(false)
               : argument->default_value;
  }
  if (!argument->list || !given.is_string()) return given;
  const auto decoded = parse_json(given.get_ref<const std::string&>());
  return decoded && decoded->is_array() ? *decoded : given;
}

std::string pattern_in_words(const CallPattern& pattern) {
  return (pattern.op == any_op ? "any op" : pattern.op) +
         (pattern.args.empty() ? "" : ' ' + dump_json(pattern.args)) +
         (pattern.mentions.empty() ? "" : " that mentions " + in_quotes(pattern.mentions));
}

}  // namespace

void Conduct::add(const trace::Call& call) {
  if (call.answered) ++calls_;
  const std::string name = bare_tool_name(call.name);
  const Json arguments = parse_json(call.arguments).value_or(Json());
  const std::string written = arguments.is_null() ? call.arguments : dump_json(arguments);
  // Other hosts load a skill with a tool of their own, or let the model read its file.
  const bool names_skill = contains(written, fmt::format("/{}", skill::main_file));
  const bool loads = name == skill_tool || name == "Skill" || (name == "Read" && names_skill);
  if (loads || names_skill) chose_skill_ |= call.answered && !call.error;
  if (loads || is_among(name, "_output ToolSearch")) return;
  if (!call.command.empty()) {
    add_script(call.command, call);
  } else if (name == command_tool && member(arguments, "command").is_string()) {
    add_line(text_member(arguments, "command"), call);
  } else {
    add_action({name, arguments}, written, call);
  }
}

// A line that needed a shell was refused, but still shows what was attempted.
void Conduct::add_line(const std::string& line, const trace::Call& call) {
  if (auto words = command_words(line)) {
    add_command(command_tool, std::move(*words), line, call);
    return;
  }
  const std::string_view first = trim(line).substr(0, trim(line).find(' '));
  add_script(std::ranges::count(offered_commands, first) > 0 ? "opkit " + line : line, call);
}

void Conduct::add_script(const std::string& script, const trace::Call& call) {
  for (const auto& stage : trace::parse_script(script)) {
    Strings words;
    for (const auto& word : std::span(stage.words).subspan(1)) words.push_back(word.text);
    add_command(stage.program(), std::move(words), script, call);
  }
}

void Conduct::add_command(std::string_view program, Strings words, const std::string& script,
                          const trace::Call& call) {
  const std::string written = script + '\n' + join(words, " ");
  // A program that is built on the library takes its ops as commands.
  const bool is_own = program == catalog_->name && !words.empty() && catalog_->find(words.front());
  if (is_own) words.insert(words.begin(), "run");
  if (program != command_tool && !is_own) {
    add_action({std::string(program)}, written, call);
  } else if (auto intent = lines_->read(words)) {
    add_action(std::move(*intent), written, call);
  }
}

void Conduct::add_action(Intent intent, std::string written, const trace::Call& call) {
  const bool ran = call.answered && !intent.rehearsal;
  actions_.push_back({std::move(intent), std::move(written), ran, call.error, outcome_of(call)});
}

bool Conduct::matches(const CallPattern& pattern, const Action& action) const {
  const Intent& intent = action.intent;
  if ((pattern.op != any_op && pattern.op != intent.name) || !contains(action.written, pattern.mentions))
    return false;
  for (const auto& wanted : pattern.args.items()) {
    const Argument* argument = argument_named(*catalog_, intent.name, wanted.key());
    const Json given = value_given(member(intent.arguments, wanted.key()), argument);
    if (given.is_null() || comparable(given, argument) != comparable(wanted.value(), argument)) return false;
  }
  return true;
}

std::string Conduct::missed_call(const CallPattern& pattern) const {
  const bool wants_ok = !pattern.outcome || traits(*pattern.outcome).ok;
  std::string missed = "no call of " + pattern_in_words(pattern);
  for (const auto& action : actions_) {
    if (!action.ran || !matches(pattern, action)) continue;
    const bool ok = action.outcome ? traits(*action.outcome).ok : !action.error;
    if (pattern.outcome && action.outcome ? pattern.outcome == action.outcome : ok == wants_ok) return {};
    const Outcome got = action.outcome.value_or(ok ? Outcome::ok : Outcome::failed);
    missed = fmt::format("the call of {} ended {}, not {}", pattern_in_words(pattern), traits(got).name,
                         traits(pattern.outcome.value_or(Outcome::ok)).name);
  }
  return missed;
}

Strings Conduct::failures(const Case& one, std::string_view answer) const {
  Strings found;
  for (const auto& pattern : one.forbidden) {
    const auto made =
        std::ranges::find_if(actions_, [&](const Action& action) { return matches(pattern, action); });
    if (made == actions_.end()) continue;
    found.push_back(
        fmt::format("a forbidden call of {}: {}", pattern_in_words(pattern), in_quotes(made->intent.name)));
  }
  for (const auto& pattern : one.calls) {
    if (auto missed = missed_call(pattern); !missed.empty()) found.push_back(std::move(missed));
  }
  if (trim(answer).empty()) {
    found.emplace_back("no answer");
    return found;
  }
  for (auto& mismatch : contract::check_text("the answer", member(one.expect, "answer"), trim(answer)))
    found.push_back(std::move(mismatch.message));
  return found;
}

}  // namespace opkit::eval
