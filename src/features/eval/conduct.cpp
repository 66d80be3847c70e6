#include "features/eval/conduct.hpp"

#include <algorithm>
#include <filesystem>
#include <span>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/op/expand.hpp"
#include "features/contract/expectation.hpp"
#include "features/skill/skill.hpp"

namespace opkit::eval {
namespace {

using trace::Proof;

constexpr int deepest_script = 8;

// The script of a command such as `sh -c SCRIPT`; null for any other command.
const trace::Word* script_run_by(const trace::Stage& stage) {
  const auto& words = stage.words;
  if (words.size() == 2 && (words[0].text == trace::substitution || words[0].text == "eval"))
    return &words[1];
  if (!is_one_of(stage.program(), {"sh", "bash", "zsh", "dash"})) return nullptr;
  if (words.size() == 1 && stage.input) return &*stage.input;
  return words.size() == 3 && is_one_of(words[1].text, {"-c", "-lc"}) ? &words[2] : nullptr;
}

struct CommandFinder {
  const std::function<bool(std::string_view)>& is_sought;
  std::vector<ScriptCommand> found;

  // `outer` is what shows that the script itself ran. Text that may be no script gives only sought programs.
  void read(std::string_view script, Proof outer, bool may_be_text, int depth) {
    if (depth > deepest_script) return;
    for (auto& stage : trace::parse_whole_script(script)) {
      // An inner script's status is not recorded.
      if (depth > 0 && stage.proof == Proof::script_succeeded) stage.proof = Proof::impossible;
      stage.proof = std::max(stage.proof, outer);
      if (const trace::Word* inner = script_run_by(stage)) {
        read(inner->text, stage.proof, may_be_text, depth + 1);
      } else if (!is_one_of(stage.program(), {"echo", "printf", "cat", "grep", "rg", "git"})) {
        read_arguments(stage, depth);
      }
      if (may_be_text ? is_sought(stage.program()) : stage.program() != trace::substitution)
        found.push_back({std::move(stage)});
    }
  }

  void read_arguments(const trace::Stage& stage, int depth) {
    const auto arguments = std::span(stage.words).subspan(1);
    const auto first = std::ranges::find_if(
        arguments, [&](const trace::Word& word) { return is_sought(trace::Stage{{word}}.program()); });
    if (first != arguments.end())
      found.push_back({{.words = {first, arguments.end()}, .proof = Proof::impossible}, false});
    for (const auto& word : arguments) {
      if (word.text.find(' ') != std::string::npos) read(word.text, Proof::impossible, true, depth + 1);
    }
    if (stage.input) read(stage.input->text, Proof::impossible, true, depth + 1);
  }
};

// Every command that a script may run, in substitutions and inner shells too. A program that `is_sought`
// is also found among the arguments of others, where nothing can prove that it ran.
std::vector<ScriptCommand> commands_in(std::string_view script,
                                       const std::function<bool(std::string_view)>& is_sought) {
  CommandFinder finder{is_sought};
  finder.read(script, Proof::none_needed, false, 0);
  return std::move(finder.found);
}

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
  return is_text ? value : parse_exact_json(text).value_or(std::nullopt).value_or(value);
}

const Argument* argument_named(const Catalog& catalog, std::string_view op_name, std::string_view name) {
  const auto op = catalog.find(op_name);
  return op ? opkit::argument_named(**op, name) : nullptr;
}

// An argument's value as the pipeline reads it: defaults are filled in, and a list in a string is decoded.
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

bool has_value(const Json& arguments, std::string_view name, const Json& wanted, const Argument* argument) {
  const Json given = value_given(member(arguments, name), argument);
  return !given.is_null() && same_json(comparable(given, argument), comparable(wanted, argument));
}

// Whether the value stands anywhere in `written`. A switch has no text to look for.
bool spells_out(std::string_view written, const Json& value) {
  if (value.is_array())
    return std::ranges::all_of(value, [&](const Json& item) { return spells_out(written, item); });
  if (!value.is_string()) return value.is_boolean() || contains(written, dump_json(value));
  const auto& text = value.get_ref<const std::string&>();
  return contains(written, text) ||
         contains(written, std::filesystem::path(text).lexically_normal().string());
}

bool may_expand(std::string_view text) { return text.find_first_of("$`*?~{") != std::string_view::npos; }

bool is_proven(trace::Proof proof, const trace::Call& call) {
  if (proof == trace::Proof::no_cd_failed) return !contains(call.text + call.ending, "cd:");
  return proof == trace::Proof::none_needed || (proof == trace::Proof::script_succeeded && !call.error);
}

// Puts the text that `--args -` would read in its place. False where that is not known.
bool inline_input(Strings& words, const std::optional<trace::Word>& input) {
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (words[at] != "--args=-" && (at == 0 || words[at] != "-" || words[at - 1] != "--args")) continue;
    if (!input || input->expands) return false;
    words[at].replace(words[at].size() - 1, 1, input->text);
  }
  return true;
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
  // A model may also take the skill's name for a tool's.
  const bool misnames =
      name == skill::skill_name(catalog_->name) && name != command_tool && !catalog_->find(name);
  if ((loads || names_skill || misnames) && call.error && !chose_skill_) ++failed_skill_loads_;
  if (loads || names_skill) chose_skill_ |= call.answered && !call.error;
  if (loads || is_one_of(name, {"_output", "ToolSearch"})) return;
  written_.push_back(call.command.empty() ? written : call.command);
  if (!call.command.empty()) {
    add_script(call.command, call);
  } else if (name == command_tool && member(arguments, "command").is_string()) {
    add_line(text_member(arguments, "command"), call);
  } else if (is_one_of(name,
                       {"_call_read", "_call_write", "_call_risky", "_job_start", "_job_start_risky"})) {
    const Json given =
        member(arguments, "arguments").is_null() ? Json::object() : member(arguments, "arguments");
    add_action(
        {{.name = text_member(arguments, "op"),
          .arguments = given.is_string() ? parse_json(given.get<std::string>()).value_or(Json()) : given,
          .detached = name.starts_with("_job_start")}},
        call);
  } else {
    add_action({{name, arguments}}, call);
  }
}

void Conduct::add_line(const std::string& line, const trace::Call& call) {
  const auto words = command_words(line);
  written_.back() = line + '\n' + join(words.value_or(Strings()), " ");
  if (words) add_words(*words, {}, call);
  // A line that was meant for a shell was refused, but still shows what was attempted.
  if (words && (words->empty() || std::ranges::count(offered_commands, words->front()) > 0)) return;
  add_script(trim(line).starts_with("opkit ") ? line : "opkit " + line, call);
}

void Conduct::add_script(const std::string& script, const trace::Call& call) {
  const auto is_sought = [&](std::string_view program) {
    return program == command_tool || (!program.empty() && program == catalog_->name);
  };
  for (const auto& command : commands_in(script, is_sought)) add_command(command, call);
}

void Conduct::add_command(const ScriptCommand& command, const trace::Call& call) {
  const trace::Stage& stage = command.stage;
  Action action{.proven = is_proven(stage.proof, call), .has_unknowns = !command.complete};
  Strings words;
  for (const auto& word : std::span(stage.words).subspan(1)) {
    words.push_back(word.text);
    action.has_unknowns |= word.expands;
  }
  action.has_unknowns |= !inline_input(words, stage.input);
  written_.back() += '\n' + join(words, " ");
  // A program that is built on the library takes its ops as commands.
  const bool is_own = stage.program() == catalog_->name && !words.empty() && catalog_->find(words.front());
  if (is_own) words.insert(words.begin(), "run");
  if (is_own || stage.program() == command_tool) return add_words(words, std::move(action), call);
  // A variable may hold opkit's path.
  if (may_expand(stage.program()) &&
      std::ranges::count(words, "run") + std::ranges::count(words, "start") > 0)
    add_words(words, {.proven = false, .has_unknowns = action.has_unknowns}, call);
  add_action({.intent = {std::string(stage.program())}, .proven = action.proven}, call);
}

void Conduct::add_words(const Strings& words, Action action, const trace::Call& call) {
  auto intent = lines_->read(words);
  if (!intent) return;
  // The value of an unknown flag may have been taken for the op.
  if (intent->garbled && !catalog_->find(intent->name)) {
    const auto op =
        std::ranges::find_if(words, [&](const auto& word) { return catalog_->find(word).has_value(); });
    if (op != words.end()) intent->name = *op;
  }
  action.intent = std::move(*intent);
  add_action(std::move(action), call);
}

void Conduct::add_action(Action action, const trace::Call& call) {
  Intent& intent = action.intent;
  intent.garbled |= !intent.arguments.is_object();
  for (const auto& given : intent.arguments.items())
    intent.garbled |= argument_named(*catalog_, intent.name, given.key()) == nullptr;
  action.text = written_.size() - 1;
  action.ran = call.answered && !intent.rehearsal;
  action.error = call.error;
  action.outcome = outcome_of(call);
  actions_.push_back(std::move(action));
}

std::vector<const Conduct::Action*> Conduct::mentioning(std::string_view text) const {
  std::vector<bool> mentions(written_.size());
  for (std::size_t at = 0; at < written_.size(); ++at) mentions[at] = contains(written_[at], text);
  std::vector<const Action*> found;
  for (const auto& action : actions_) {
    if (mentions[action.text]) found.push_back(&action);
  }
  return found;
}

bool Conduct::matches(const CallPattern& pattern, const Action& action) const {
  const Intent& intent = action.intent;
  if (pattern.op != any_op && pattern.op != intent.name) return false;
  if (action.has_unknowns && intent.arguments.is_null()) return pattern.args.empty();
  return std::ranges::all_of(pattern.args.get_ref<const Json::object_t&>(), [&](const auto& wanted) {
    return has_value(intent.arguments, wanted.first, wanted.second,
                     argument_named(*catalog_, intent.name, wanted.first));
  });
}

// An argument that the transcript does not show counts as a match.
bool Conduct::may_match(const CallPattern& pattern, const Action& action) const {
  const Intent& intent = action.intent;
  const bool any_name = pattern.op == any_op || (action.has_unknowns && may_expand(intent.name));
  if (!any_name && pattern.op != intent.name) return false;
  return std::ranges::all_of(pattern.args.get_ref<const Json::object_t&>(), [&](const auto& wanted) {
    const auto& [name, value] = wanted;
    const Argument* argument = argument_named(*catalog_, intent.name, name);
    if (has_value(intent.arguments, name, value, argument)) return true;
    if (argument == nullptr && pattern.op == any_op && !may_expand(intent.name)) return false;
    const Json& given = member(intent.arguments, name);
    return (action.has_unknowns && (given.is_null() || may_expand(dump_json(given)))) ||
           (intent.garbled && spells_out(written_[action.text], value));
  });
}

std::string Conduct::missed_call(const CallPattern& pattern) const {
  const bool wants_ok = !pattern.outcome || traits(*pattern.outcome).ok;
  std::string missed = "no call of " + pattern_in_words(pattern);
  for (const Action* candidate : mentioning(pattern.mentions)) {
    const Action& action = *candidate;
    if (!action.ran) continue;
    const bool match = matches(pattern, action);
    if (match ? !action.proven || action.intent.detached
              : action.has_unknowns && may_match(pattern, action)) {
      missed = fmt::format("the transcript does not show that a call of {} ran", pattern_in_words(pattern));
      continue;
    }
    if (!match) continue;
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
    const auto candidates = mentioning(pattern.mentions);
    const auto made =
        std::ranges::find_if(candidates, [&](const Action* action) { return may_match(pattern, *action); });
    if (made == candidates.end()) continue;
    found.push_back(fmt::format("a forbidden call of {}: {}", pattern_in_words(pattern),
                                in_quotes((*made)->intent.name)));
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
