#include "core/op/allowed_words.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "core/base/json.hpp"
#include "core/op/arguments.hpp"
#include "core/op/fields.hpp"

namespace opkit {
namespace {

enum class FlagValue : std::uint8_t { none, required, attached };

// One entry of a rule's `flags`. It points into the rule.
struct AllowedFlag {
  std::vector<std::string_view> names;  // The last is the one that the program gets.
  FlagValue value = FlagValue::none;
  std::string_view pattern;
  const WordRule* rule = nullptr;
};

AllowedFlag parse_allowed_flag(std::string_view text, const WordRule& rule) {
  const auto equals = text.find('=');
  if (equals == std::string_view::npos) return {split(text, ' '), FlagValue::none, {}, &rule};
  const auto names = text.substr(0, equals);
  const auto pattern = text.substr(equals + 1);
  if (!names.ends_with('[') || !pattern.ends_with(']'))
    return {split(names, ' '), FlagValue::required, pattern, &rule};
  return {split(names.substr(0, equals - 1), ' '), FlagValue::attached, pattern.substr(0, pattern.size() - 1),
          &rule};
}

bool is_flag_name(std::string_view name) {
  const bool is_long = name.starts_with("--");
  return name.starts_with('-') && (is_long ? name.size() > 2 : name.size() == 2) &&
         name.find_first_of("[]") == std::string_view::npos;
}

// A pattern that does not compile allows nothing.
bool fits_rule(const WordRule& rule, std::string_view pattern, const std::string& value) {
  if (!pattern.empty() && !RE2::FullMatch(value, RE2(std::string(pattern), RE2::Quiet))) return false;
  if (rule.except.empty()) return true;
  const RE2 except(rule.except, RE2::Quiet);
  return except.ok() && !RE2::PartialMatch(value, except);
}

std::string what_fits(const WordRule& rule, std::string_view pattern) {
  return fmt::format("{}{}{}", pattern.empty() ? "anything" : pattern, rule.except.empty() ? "" : " without ",
                     rule.except);
}

std::optional<std::string_view> operand_pattern(const WordRule& rule, std::size_t position) {
  const auto& patterns = rule.operands;
  if (patterns.size() > 1 && patterns.back() == "...") position = std::min(position, patterns.size() - 2);
  return position < patterns.size() ? std::optional<std::string_view>(patterns[position]) : std::nullopt;
}

class WordChecker {
 public:
  WordChecker(const Argument& argument, const Strings& words) : argument_(argument), words_(words) {}

  Result<CheckedWords> check() && {
    auto step = take_command();
    bool flags_ended = false;
    while (step && next_ < words_.size()) {
      const std::string& word = words_[next_++];
      if (flags_ended || word.size() < 2 || word[0] != '-') {
        step = take_operand(word);
      } else if (word == "--") {
        flags_ended = true;
        checked_.words.push_back(word);
      } else {
        step = word[1] == '-' ? take_long_flag(word) : take_short_flags(word);
      }
    }
    return step.map([&] { return std::move(checked_); });
  }

 private:
  // A rule and its pattern.
  using Choice = std::pair<const WordRule*, std::string_view>;

  [[nodiscard]] tl::unexpected<Error> refuse(const std::string& what, std::string hint) const {
    return fail(Outcome::denied,
                fmt::format("{} is not allowed{}{}", what, command_.empty() ? "" : " with ", command_),
                std::move(hint));
  }

  void note_approval(const std::string& word) {
    if (!checked_.needs_approval) checked_.needs_approval = word;
  }

  Result<void> take_command() {
    std::set<std::string> known;
    for (const auto& rule : argument_.allow) known.insert(rule.commands.begin(), rule.commands.end());
    for (const auto& command : known) {
      const auto parts = split(command, ' ');
      if (parts.size() <= next_ || std::ranges::mismatch(parts, words_).in1 != parts.end()) continue;
      command_ = command;
      next_ = parts.size();
    }
    if (!known.empty() && next_ == 0) {
      const Strings typed(words_.begin(), words_.begin() + (words_.size() < 2 ? std::ssize(words_) : 2));
      return refuse("the command " + in_quotes(join(typed, " ")),
                    "start with one of: " + join({known.begin(), known.end()}, ", "));
    }
    checked_.words.assign(words_.begin(), words_.begin() + static_cast<std::ptrdiff_t>(next_));
    bool is_free = known.empty();
    for (const auto& rule : argument_.allow) {
      const bool names_it = std::ranges::count(rule.commands, command_) > 0;
      if (!names_it && !rule.commands.empty()) continue;
      is_free |= names_it && !rule.approval;
      rules_.push_back(&rule);
      for (const auto& flag : rule.flags) flags_.push_back(parse_allowed_flag(flag, rule));
    }
    if (!is_free) note_approval(command_);
    return {};
  }

  // False if no choice allows the value.
  bool judge(const std::vector<Choice>& choices, const std::optional<std::string>& value,
             const std::string& word) {
    bool with_approval = false;
    for (const auto& [rule, pattern] : choices) {
      if (value && !fits_rule(*rule, pattern, *value)) continue;
      if (!rule->approval) return true;
      with_approval = true;
    }
    if (with_approval) note_approval(word);
    return with_approval;
  }

  static std::string in_words(const std::vector<Choice>& choices) {
    Strings each;
    for (const auto& [rule, pattern] : choices)
      each.push_back(what_fits(*rule, pattern) + (rule->approval ? " (with approval)" : ""));
    return join(each, ", or ");
  }

  Result<void> take_operand(const std::string& word) {
    std::vector<Choice> choices;
    for (const auto* rule : rules_) {
      if (const auto pattern = operand_pattern(*rule, checked_.operands.size()))
        choices.emplace_back(rule, *pattern);
    }
    if (!judge(choices, word, word)) {
      return refuse("the operand " + in_quotes(word),
                    choices.empty() ? "it takes " + counted(checked_.operands.size(), "operand")
                                    : "in that place it takes " + in_words(choices));
    }
    checked_.operands.push_back(word);
    checked_.words.push_back(word);
    return {};
  }

  [[nodiscard]] Result<const AllowedFlag*> find_flag(const std::string& name) const {
    std::map<std::string_view, const AllowedFlag*> started;
    for (const auto& flag : flags_) {
      for (const auto known : flag.names) {
        if (known == name) return &flag;
        if (flag.rule->abbreviated && name.size() > 2 && known.starts_with(name))
          started.emplace(flag.names.back(), &flag);
      }
    }
    if (started.size() == 1) return started.begin()->second;
    std::set<std::string> offered;
    for (const auto& flag : flags_) {
      if (started.empty() || started.contains(flag.names.back())) offered.emplace(flag.names.back());
    }
    const std::string listed = join({offered.begin(), offered.end()}, " ");
    if (!started.empty()) return fail(Outcome::invalid, in_quotes(name) + " is ambiguous", "write " + listed);
    return refuse("the flag " + in_quotes(name),
                  listed.empty() ? "it takes no flags" : "the allowed flags are: " + listed);
  }

  Result<void> take_flag(const AllowedFlag& flag, std::optional<std::string> value) {
    const std::string name(flag.names.back());
    if (!value && flag.value == FlagValue::required) {
      if (next_ == words_.size()) return fail(Outcome::invalid, name + " needs a value");
      value = words_[next_++];
    }
    if (value && flag.value == FlagValue::none) return fail(Outcome::invalid, name + " takes no value");
    std::vector<Choice> choices;
    for (const auto& other : flags_) {
      if (other.names.back() == name && other.value == flag.value)
        choices.emplace_back(other.rule, other.pattern);
    }
    const bool is_long = name[1] == '-';
    const std::string word = value ? name + (is_long ? "=" : "") + *value : name;
    if (!judge(choices, value, word)) return refuse(in_quotes(word), name + " takes " + in_words(choices));
    if (value && !is_long && flag.value == FlagValue::required) {
      checked_.words.insert(checked_.words.end(), {name, *value});  // An empty one cannot be attached.
    } else {
      checked_.words.push_back(word);
    }
    return {};
  }

  Result<void> take_long_flag(const std::string& word) {
    const auto equals = word.find('=');
    return find_flag(word.substr(0, equals)).and_then([&](const AllowedFlag* flag) {
      return take_flag(*flag,
                       equals == std::string::npos ? std::nullopt : std::optional(word.substr(equals + 1)));
    });
  }

  Result<void> take_short_flags(const std::string& word) {
    for (std::size_t at = 1; at < word.size(); ++at) {
      const auto flag = find_flag({'-', word[at]});
      if (!flag) return fail(flag.error());
      if ((*flag)->value != FlagValue::none && at + 1 < word.size())
        return take_flag(**flag, word.substr(at + 1));
      if (auto taken = take_flag(**flag, std::nullopt); !taken) return taken;
    }
    return {};
  }

  const Argument& argument_;
  const Strings& words_;
  std::size_t next_ = 0;
  std::string command_;
  std::vector<const WordRule*> rules_;
  std::vector<AllowedFlag> flags_;
  CheckedWords checked_;
};

std::optional<Flaw> find_word_rule_flaw(const std::string& key, const WordRule& rule) {
  for (const auto& text : rule.flags) {
    const auto names = parse_allowed_flag(text, rule).names;
    if (!names.empty() && std::ranges::all_of(names, is_flag_name)) continue;
    return Flaw{key, in_quotes(text) + " is not a flag",
                R"(write it as "-q --quiet", "--title=", "-L --limit=[0-9]+" or "--color[=always|never]")"};
  }
  const auto dots = std::ranges::find(rule.operands, "...");
  if (dots != rule.operands.end() && (dots == rule.operands.begin() || dots + 1 != rule.operands.end()))
    return Flaw{key, R"("..." repeats the pattern before it)", "put it last, after a pattern"};
  if (std::ranges::any_of(rule.commands, [](const auto& command) { return trim(command).empty(); }))
    return Flaw{key, "a command is empty", "remove it"};
  return std::nullopt;
}

std::optional<Flaw> find_rule_pattern_flaw(const std::string& key, const WordRule& rule) {
  Strings patterns = rule.operands;
  patterns.push_back(rule.except);
  for (const auto& flag : rule.flags) patterns.emplace_back(parse_allowed_flag(flag, rule).pattern);
  for (const auto& pattern : patterns) {
    if (const auto problem = pattern_problem(pattern); !problem.empty())
      return Flaw{key, fmt::format("the pattern {} is wrong: {}", in_quotes(pattern), problem),
                  "patterns use RE2 syntax"};
  }
  return std::nullopt;
}

std::optional<Flaw> find_in_rules(const std::vector<Argument>& arguments, const std::string& prefix,
                                  std::optional<Flaw> (*find)(const std::string& key, const WordRule& rule)) {
  for (const auto& argument : arguments) {
    for (const auto& rule : argument.allow) {
      if (auto flaw = find(prefix + argument.name + ".allow", rule)) return flaw;
    }
    if (argument.fields.empty()) continue;
    if (auto flaw = find_in_rules(argument.fields, prefix + argument.name + ".fields.", find)) return flaw;
  }
  return std::nullopt;
}

void add_words(const std::vector<Argument>& arguments, const Json& values, CheckedWords& all) {
  for (const auto& argument : arguments) {
    if (argument.allow.empty()) continue;
    const Json& given = member(values, argument.name);
    auto checked = check_words(argument, given.is_array() ? given.get<Strings>() : Strings()).value();
    all.words.insert(all.words.end(), checked.words.begin(), checked.words.end());
    all.operands.insert(all.operands.end(), checked.operands.begin(), checked.operands.end());
    if (!all.needs_approval) all.needs_approval = std::move(checked.needs_approval);
  }
}

std::optional<Flaw> find_stand_in_flaw(const Op& op) {
  if (op.stands_for.empty()) return std::nullopt;
  if (!RE2::FullMatch(op.stands_for, R"(\w[\w.+-]*( \w[\w.:-]*)*)") ||
      split(op.stands_for, ' ')[0] == "opkit") {
    return Flaw{"stands_for", in_quotes(op.stands_for) + " is not a command to stand for",
                R"(give a program's name, and subcommands if you like, as in "git push")"};
  }
  const auto is_other_required = [](const Argument& argument) {
    return !argument.list && argument.required();
  };
  if (op.handler || std::ranges::count(op.arguments, true, &Argument::list) != 1 ||
      std::ranges::any_of(op.arguments, is_other_required)) {
    return Flaw{"stands_for", "the op needs one list argument for the typed words, and can require no other",
                "declare args.words = { list = true, optional = true }"};
  }
  return std::nullopt;
}

}  // namespace

Result<CheckedWords> check_words(const Argument& argument, const Strings& words) {
  return WordChecker(argument, words).check();
}

CheckedWords words_in(const Op& op, const Json& values) {
  CheckedWords all;
  add_words(op.arguments, values, all);
  visit_values(op.arguments, values, [&](const Argument& argument, const Json& value) {
    if (!argument.list) return add_words(argument.fields, value, all);
    for (const auto& item : value) add_words(argument.fields, item, all);
  });
  return all;
}

bool may_need_approval(const Op& op) {
  const auto asks = [](const Argument& argument) {
    return std::ranges::any_of(argument.allow, &WordRule::approval);
  };
  return op.grants.effect == Effect::destructive || count_with_fields(op.arguments, asks) > 0;
}

std::optional<Flaw> find_words_flaw(const Op& op) {
  if (auto flaw = find_in_rules(op.arguments, "args.", find_word_rule_flaw)) return flaw;
  if (op.remotes != RemoteAccess::none && (op.grants.shared || !op.grants.sandbox))
    return Flaw{"remotes", "only a fresh sandbox can keep git to its remotes",
                "remove `shared` and `sandbox`"};
  if (op.remotes == RemoteAccess::reach && (op.grants.secrets.size() > 1 || op.grants.network))
    return Flaw{"remotes", "the op reaches the remotes' hosts, with one secret for their token",
                "remove `network = true` and the other secrets"};
  return find_stand_in_flaw(op);
}

std::optional<Flaw> find_word_pattern_flaw(const Op& op) {
  return find_in_rules(op.arguments, "args.", find_rule_pattern_flaw);
}

}  // namespace opkit
