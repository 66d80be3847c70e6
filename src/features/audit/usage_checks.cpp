#include <algorithm>

#include "core/base/paths.hpp"
#include "features/audit/checks.hpp"
#include "features/audit/help_text.hpp"

namespace opkit::audit {
namespace {

constexpr const char* longer_wait = "audit on a quieter machine, or raise --patience";

// Help that goes to stderr is one fault, and can still be read.
std::optional<std::string> help_in(const Observation& help) {
  std::string text = help.out + help.err;
  if (help.succeeded() ? trim(text).empty() : !contains(lower_case(text), "usage")) return std::nullopt;
  return text;
}

Strings secret_flag_names(std::string_view help) {
  Strings names;
  for (const auto& flag : secret_flags_in(help)) names.push_back(flag.name);
  return names;
}

Verdict without_help(const Observation& help) {
  return help.settles_nothing("there is no help to read", "answer --help");
}

}  // namespace

Verdict check_help(const Observation& help) {
  if (help.end == End::busy) return help.settles_nothing(help.ending(), longer_wait);
  if (help.succeeded() && !trim(help.out).empty())
    return help.passes("exit 0, with " + counted(help.out.size(), "byte") + " on stdout");
  return help.fails(help.summary(), "print the help on stdout and exit 0");
}

Verdict check_bad_usage(const Observation& misuse) {
  if (misuse.end == End::busy) return misuse.settles_nothing(misuse.ending(), longer_wait);
  if (!misuse.exited() || misuse.code == 0)
    return misuse.fails(misuse.summary(), "refuse an unknown flag with a non-zero exit code");
  if (!misuse.out.empty() || trim(misuse.err).empty())
    return misuse.fails(misuse.summary(), "say what is wrong on stderr, and leave stdout empty");
  return misuse.passes(misuse.ending() + ", with a message on stderr alone");
}

Verdict check_usage_code(const Observation& misuse) {
  if (!misuse.exited()) return misuse.settles_nothing(misuse.ending(), "refuse an unknown flag at once");
  if (misuse.code == 2) return misuse.passes(misuse.ending());
  return misuse.fails(misuse.ending(), "exit 2 for bad usage, and for nothing else");
}

Verdict check_abbreviations(const std::vector<Abbreviation>& tried, const Observation& misuse) {
  // A program that ignores every unknown flag does not thereby abbreviate.
  const bool refuses_unknown = !misuse.succeeded();
  const Observation* refused = nullptr;
  for (const auto& [whole, cut] : tried) {
    if (!whole.succeeded() || !cut.exited()) continue;
    if (cut.succeeded() && (refuses_unknown || (cut.out == whole.out && cut.out != misuse.out))) {
      return cut.fails("taken for " + shell_words(whole.argv),
                       "accept only whole flag names: a new flag would change what a short one means");
    }
    if (refused == nullptr && !cut.succeeded()) refused = &cut;
  }
  if (refused != nullptr) return refused->passes("refused with " + refused->ending());
  return misuse.settles_nothing("no flag was seen to work whole and to be refused when cut short",
                                "supply a case with a long flag");
}

Verdict check_examples(const Observation& help, const Strings& command) {
  const auto text = help_in(help);
  if (!text) return without_help(help);
  if (std::ranges::any_of(command, [&](const auto& word) { return has_example(*text, name_of(word)); }))
    return help.passes("the help has an example");
  return help.fails("the help has no example", "add a whole call under an \"Examples:\" heading");
}

Verdict check_secret_flags(const Observation& help) {
  const auto text = help_in(help);
  if (!text) return without_help(help);
  const Strings flags = secret_flag_names(*text);
  if (flags.empty()) return help.passes("the help offers no flag that takes a secret");
  return help.fails("the help offers " + join(flags, ", "),
                    "take secrets from a file, stdin or the environment: arguments show in ps and in logs");
}

Verdict check_secret_echo(const Lab& lab, const Observation& help) {
  if (lab.leak) {
    const bool by_flag = contains(join(lab.leak->argv, " "), lab.secret);
    return lab.leak->fails(
        fmt::format("the made-up secret from {} is printed {}",
                    by_flag ? "this flag" : join(lab.secret_variables, " or "), lab.leak->setting()),
        "never print a secret: say only whether it is set");
  }
  Strings sources = secret_flag_names(help.out + help.err);
  sources.insert(sources.end(), lab.secret_variables.begin(), lab.secret_variables.end());
  if (!sources.empty()) return help.passes("no call printed the made-up secret from " + join(sources, ", "));
  return help.settles_nothing("the help names no secret",
                              R"(if it takes one, supply cases with secrets = ["NAME"])");
}

}  // namespace opkit::audit
