#include <algorithm>
#include <set>

#include "core/base/text.hpp"
#include "core/op/fields.hpp"
#include "core/op/names.hpp"
#include "core/op/quoting.hpp"
#include "core/op/rules.hpp"

namespace opkit {
namespace {

Flaw undeclared_placeholder(const Op& op, const char* key, const std::string& name) {
  const Argument* owner = nullptr;
  for (const auto step : split(name, '.')) {
    const auto* next = argument_named(owner == nullptr ? op.arguments : owner->fields, step);
    if (owner != nullptr && (next == nullptr || owner->map)) {
      return {
          key, fmt::format("the placeholder {{{}}} names no field of {}", name, owner->name),
          owner->map ? "a map goes as a whole, as JSON" : name_hint(step, names_of(owner->fields), "fields")};
    }
    owner = next;
  }
  const auto nearest = nearest_name(name, names_of(op.arguments));
  return {key, fmt::format("the placeholder {{{}}} has no argument", name),
          fmt::format(R"({0}declare args.{1} = "...", or write {{{{{1}}}}} for literal braces)",
                      nearest ? fmt::format("did you mean {{{}}}? If not, ", *nearest) : "", name)};
}

Flaw unclear_placeholder(const char* key, const TemplatePiece& piece) {
  return {key, fmt::format("the filter of {{{}}} cannot tell what the value stands between", piece.text),
          "close every quote (on the same line, where that repeats), and put it in neither a comment nor "
          "another language's string"};
}

// The lists that repeat one group or line must lie inside one another.
class RepeatingLists {
 public:
  /// Another list that the last one of `piece` cannot go with, if any.
  const Argument* add(const TemplatePiece& piece, bool with_last_step) {
    std::size_t depth = 0;
    for (const Argument* step : piece.path) {
      if (!is_array(*step) || (step == piece.path.back() && !with_last_step)) continue;
      if (depth == lists_.size()) lists_.push_back(step);
      if (lists_[depth] != step) return lists_[depth];
      ++depth;
    }
    return nullptr;
  }

  [[nodiscard]] bool empty() const { return lists_.empty(); }

 private:
  std::vector<const Argument*> lists_;
};

std::optional<Flaw> find_group_flaw(const Op& op, const RunGroup& group) {
  if (group.empty()) return Flaw{"run", "a group is empty", "remove the []"};
  RepeatingLists lists;
  for (const auto& element : group) {
    if (has_nul(element)) return Flaw{"run", in_quotes(element) + " holds a NUL byte", "remove it"};
    for (const auto& piece : placeholders_in(element, op.arguments)) {
      if (&group == op.run.data()) {
        return Flaw{"run", fmt::format("the program cannot depend on the placeholder {{{}}}", piece.text),
                    "name the program in run, and declare one op for each program"};
      }
      if (piece.path.empty()) return undeclared_placeholder(op, "run", piece.text);
      if (piece.unclear) return unclear_placeholder("run", piece);
      if (const auto* other = lists.add(piece, !writes_literal(piece))) {
        return Flaw{
            "run",
            fmt::format("the lists {{{}}} and {{{}}} share an element or group", other->name, piece.text),
            "give each list its own"};
      }
    }
  }
  return std::nullopt;
}

std::optional<Flaw> find_line_flaw(const Op& op, const Template& line) {
  RepeatingLists lists;
  for (const auto& piece : line) {
    if (!piece.placeholder) continue;
    if (piece.path.empty()) return undeclared_placeholder(op, "stdin", piece.text);
    if (piece.unclear) return unclear_placeholder("stdin", piece);
    if (const auto* other = lists.add(piece, false)) {
      return Flaw{"stdin", fmt::format("the lists {{{}}} and {{{}}} share a line", other->name, piece.text),
                  "give each list its own"};
    }
  }
  if (lists.empty()) return std::nullopt;
  // A quote that the line leaves open would turn every other repeat inside out.
  Template alone = line;
  mark_quotes(alone);
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (alone[i].unclear || alone[i].own_quote != line[i].own_quote)
      return unclear_placeholder("stdin", line[i]);
  }
  return std::nullopt;
}

// Whether it vanishes where one value is not given. A list after a flag is most often the operands.
bool is_optional_value(const TemplatePiece& piece) {
  return !writes_literal(piece) && piece.path.back()->flag.empty() &&
         std::ranges::none_of(piece.path, [](const Argument* step) { return is_array(*step); }) &&
         std::ranges::any_of(piece.path, [](const Argument* step) {
           return step->optional && step->default_value.is_null();
         });
}

void warn_of_flags_left_behind(const Op& op, Strings& warnings) {
  for (std::size_t i = 1; i + 1 < op.run.size(); ++i) {
    const std::string& flag = op.run[i].front();
    const std::string& value = op.run[i + 1].front();
    if (op.run[i].size() > 1) continue;
    if (flag == "--") return;
    if (!flag.starts_with('-') || flag == "-" || flag.find_first_of("={") != std::string::npos ||
        value.starts_with('-'))
      continue;
    const Template pieces = placeholders_in(value, op.arguments);
    const auto absent = std::ranges::find_if(pieces, is_optional_value);
    if (absent == pieces.end()) continue;
    warnings.push_back(fmt::format(
        R"(without {0}, {1} passes {2} with no value; write ["{2}", "{3}"], or if {2} takes none, group it with the word before it)",
        absent->text, op.name, printable(flag), printable(value)));
  }
}

}  // namespace

std::optional<Flaw> find_templates_flaw(const Op& op) {
  constexpr std::size_t max_run_elements = 4096;
  std::size_t elements = 0;
  for (const auto& group : op.run) {
    if (auto flaw = find_group_flaw(op, group)) return flaw;
    elements += group.size();
  }
  if (elements > max_run_elements) {
    return Flaw{"run", fmt::format("there are more than {} elements", max_run_elements),
                "move them to a script"};
  }
  if (!op.run.empty() && trim(op.run.front().front()).empty()) {
    return Flaw{"run", "the program's name is empty", "name the program first"};
  }
  if (!op.stdin_template) return std::nullopt;
  for (const auto& line : lines_of(parse_template(*op.stdin_template, op.arguments))) {
    if (auto flaw = find_line_flaw(op, line)) return flaw;
  }
  return std::nullopt;
}

Strings template_warnings(const Op& op) {
  if (op.handler) return {};
  Strings warnings;
  std::set<const Argument*> used;
  const auto review = [&](std::string_view text) {
    for (const auto& piece : placeholders_in(text, op.arguments)) used.insert(piece.path.front());
    if (const auto slip = find_misspelt_filter(text, op.arguments))
      warnings.push_back(fmt::format("in {}, {}", op.name, *slip));
  };
  for (const auto& group : op.run) std::ranges::for_each(group, review);
  review(op.stdin_template.value_or(""));
  for (const auto& argument : op.arguments) {
    if (used.contains(&argument)) continue;
    warnings.push_back(
        fmt::format("the argument {0} of {1} is unused; put {{{0}}} in run or stdin, or remove it",
                    argument.name, op.name));
  }
  warn_of_flags_left_behind(op, warnings);
  return warnings;
}

}  // namespace opkit
