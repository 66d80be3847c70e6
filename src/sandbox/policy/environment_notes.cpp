#include "sandbox/policy/environment_notes.hpp"

#include <algorithm>

#include "core/base/scanning.hpp"
#include "core/op/names.hpp"
#include "core/store/secrets.hpp"
#include "sandbox/policy/resolved_grants.hpp"

namespace opkit {
namespace {

constexpr std::size_t most_named_variables = 3;

bool holds_name(std::string_view text, std::string_view name) {
  const auto in_name = [](char c) { return is_letter(c) || is_digit(c) || c == '_'; };
  for (auto at = text.find(name); !name.empty() && at != std::string_view::npos;
       at = text.find(name, at + 1)) {
    const std::size_t end = at + name.size();
    if ((at == 0 || !in_name(text[at - 1])) && (end == text.size() || !in_name(text[end]))) return true;
  }
  return false;
}

bool is_mentioned(const InheritingCall& call, const std::string& name) {
  return mentions_variable(call.launch.argv, name) || holds_name(call.output, name);
}

std::string why_withheld(const Context& context, const Withheld& withheld) {
  switch (withheld.reason) {
    case Withheld::Reason::overridden:
    case Withheld::Reason::hidden_file:
      return "the hidden " + spell_path(context, withheld.path) + " sets it";
    case Withheld::Reason::credential: return "it looks like a credential";
    case Withheld::Reason::socket: return "it leads to a socket outside the sandbox";
    case Withheld::Reason::unseen:
    case Withheld::Reason::unwritable: return "the sandbox has its own place for that";
    case Withheld::Reason::interactive: return "a command has no pager, editor or prompt";
    case Withheld::Reason::proxy: return "the command cannot reach your proxy";
    case Withheld::Reason::shell_state: return "it may hold credentials";
  }
  return {};
}

// Empty where no flag can take the name, as that of an exported function.
std::string flag_for(const InheritingCall& call, const Withheld& withheld) {
  using enum Withheld::Reason;
  const auto& [name, reason, path] = withheld;
  if (reason == proxy || (reason == socket && path.empty())) return "--network";
  if (!path.empty() && (reason == socket || reason == unseen || reason == unwritable)) {
    const char* const for_place = reason == unseen ? "--read" : "--write";
    return shell_words({reason == socket ? "--socket" : for_place, call.adviser.spell(call.context, path)});
  }
  if (!check_secret_name(name)) return {};
  const bool is_secret =
      reason == credential || reason == hidden_file || reason == shell_state || looks_like_credential(name);
  return (is_secret ? "--secret " : "--pass-env ") + name;
}

std::string note_on(const InheritingCall& call, const Withheld& withheld) {
  const std::string flag = flag_for(call, withheld);
  return fmt::format("{} was withheld, as {}{}", printable(withheld.name),
                     why_withheld(call.context, withheld),
                     flag.empty() ? "" : "; " + call.adviser.with_flags("pass it with", flag));
}

bool stands_out(const InheritingCall& call, const Withheld& withheld) {
  if (withheld.reason == Withheld::Reason::overridden || is_mentioned(call, withheld.name)) return true;
  return withheld.name.ends_with("EDITOR") && holds_name(call.output, "editor");
}

// Pagers, proxies and the like are withheld from nearly every call, and are seldom why one fails.
std::string summary_of_withheld(const InheritingCall& call) {
  Strings names;
  for (const auto& withheld : call.withheld) {
    if (withheld.reason <= Withheld::Reason::socket) names.push_back(printable(withheld.name));
  }
  if (names.size() <= 1) return names.empty() ? "" : note_on(call, call.withheld.front());
  const std::string flag = flag_for(call, call.withheld.front());
  return fmt::format("{} were withheld{}", list_some(names, most_named_variables),
                     flag.empty() ? "" : "; pass one as in " + flag);
}

// A program that misses an entry of one of these says only that some module or library is missing.
bool is_search_path(std::string_view name) {
  return is_one_of(name, {"PYTHONPATH", "NODE_PATH", "CLASSPATH", "PERL5LIB", "RUBYLIB", "LD_LIBRARY_PATH",
                          "LIBRARY_PATH", "CPATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH"});
}

void add_unseen_places(const InheritingCall& call, Strings& notes) {
  for (const auto& [name, value] : call.launch.environment) {
    if (!contains(value, "/") || name == "PATH" || value != call.context.variable(name) ||
        !(is_mentioned(call, name) || (call.failed && is_search_path(name))))
      continue;
    for (const auto entry : split(value, ':')) {
      const auto place = unseen_place(call.launch.policy, entry);
      if (!place || *place == "/tmp" || is_within(*place, "/dev") || is_within(*place, "/proc") ||
          is_within(*place, call.context.state))
        continue;
      const std::string path = call.adviser.spell(call.context, *place);
      notes.push_back(fmt::format("{} names {}, which the sandbox hides; {}", printable(name), path,
                                  call.adviser.read(path)));
      break;
    }
  }
}

}  // namespace

Strings environment_notes(const InheritingCall& call) {
  Strings notes;
  for (const auto& withheld : call.withheld) {
    if (stands_out(call, withheld)) notes.push_back(note_on(call, withheld));
  }
  // An agent's commands fail all day, and its host's own key is always among the withheld.
  if (notes.empty() && call.failed && !call.adviser.is_for_shell()) {
    if (std::string summary = summary_of_withheld(call); !summary.empty())
      notes.push_back(std::move(summary));
  }
  if (call.adviser.op.grants.sandbox) add_unseen_places(call, notes);
  if (const std::size_t count = notes.size(); count > most_named_variables + 1) {
    notes.resize(most_named_variables);
    notes.push_back(fmt::format("{} more variables differ; `opkit log --json` lists the withheld ones",
                                count - most_named_variables));
  }
  return notes;
}

Json missed_variables(const InheritingCall& call) {
  Json missed;
  for (const auto& withheld : call.withheld) {
    if (!stands_out(call, withheld) && (!call.failed || withheld.reason > Withheld::Reason::socket)) continue;
    if (const std::string flag = flag_for(call, withheld); !flag.empty())
      missed[to_utf8(withheld.name)] = to_utf8(flag);
  }
  return missed;
}

bool mentions_variable(const Strings& argv, std::string_view name) {
  return std::ranges::any_of(argv, [&](const std::string& word) { return holds_name(word, name); });
}

}  // namespace opkit
