#include "core/op/expand.hpp"

#include <algorithm>
#include <functional>
#include <span>

#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "core/op/fields.hpp"
#include "core/op/quoting.hpp"

namespace opkit {
namespace {

// What Linux accepts for one element and, with the usual stack size, for all of them.
constexpr std::size_t argv_element_limit = 128 * kib;
constexpr std::size_t argv_total_limit = 2 * mib;
constexpr std::size_t stdin_limit = 64 * mib;

// Gives the values of placeholders, while it goes through the items of their lists.
class Filler {
 public:
  /// Which lists repeat a template: all, or those that only lead to a field.
  enum class Repeats : std::uint8_t { lists, fields_of_lists };

  Filler(const Op& op, const Arguments& arguments, Repeats repeats)
      : program_(op.run.empty() ? std::string_view() : op.run.front().front()),
        arguments_(&arguments),
        repeats_(repeats) {}

  /// Calls `round` once, or once for each item of the lists that `templates` name.
  Result<void> for_each_round(std::span<const Template> templates,
                              const std::function<Result<void>()>& round) {
    const Found found = first_open_list(templates);
    if (found.open_list == nullptr) return round();
    for (std::size_t index = 0; index < found.value->size(); ++index) {
      chosen_[found.open_list] = index;
      if (auto done = for_each_round(templates, round); !done) return done;
    }
    chosen_.erase(found.open_list);
    return {};
  }

  [[nodiscard]] bool is_absent(const TemplatePiece& piece) const {
    if (!piece.placeholder || writes_literal(piece)) return false;
    const Json& value = *find(piece).value;
    return value.is_null() || (is_flag(piece) && value == false);
  }

  /// Empty for what is absent. A list that is left has one item a line.
  [[nodiscard]] Result<std::string> text_for(const TemplatePiece& piece) const {
    if (!piece.placeholder) return piece.text;
    if (is_absent(piece)) return "";
    if (is_flag(piece)) return piece.path.back()->flag;
    const Json& value = *find(piece).value;
    if (writes_literal(piece) || !value.is_array()) return filtered_here(piece, value);
    Strings lines;
    for (const auto& item : value) {
      auto line = filtered_here(piece, item);
      if (!line) return line;
      lines.push_back(std::move(*line));
    }
    return join(lines, "\n");
  }

  /// Such as `edits[0].old`.
  [[nodiscard]] std::string place_of(const TemplatePiece& piece) const {
    Strings steps;
    for (const Argument* step : piece.path) {
      const auto item = step->type == ArgumentType::object ? chosen_.find(step) : chosen_.end();
      steps.push_back(item == chosen_.end() ? step->name : fmt::format("{}[{}]", step->name, item->second));
    }
    return join(steps, ".");
  }

 private:
  struct Found {
    const Json* value = nullptr;
    const Argument* open_list = nullptr;  // Set where `value` is a list whose item is yet to be chosen.
  };

  static bool is_flag(const TemplatePiece& piece) {
    return piece.filter == Filter::none && !piece.path.back()->flag.empty();
  }

  [[nodiscard]] Found find(const TemplatePiece& piece) const {
    const bool is_spelled = !piece.path.empty() && piece.path.back()->type == ArgumentType::number &&
                            !piece.path.back()->map && !writes_literal(piece);
    const Json* value = is_spelled ? &arguments_->number_texts() : &arguments_->values();
    for (const Argument* step : piece.path) {
      value = &member(*value, step->name);
      if (!is_array(*step)) continue;
      if (const auto item = chosen_.find(step); item != chosen_.end()) {
        value = &(*value)[item->second];
      } else if (step != piece.path.back() || (repeats_ == Repeats::lists && !writes_literal(piece))) {
        return {value, step};
      }
    }
    return {value};
  }

  [[nodiscard]] Found first_open_list(std::span<const Template> templates) const {
    for (const auto& pieces : templates) {
      for (const auto& piece : pieces) {
        if (const Found found = find(piece); found.open_list != nullptr) return found;
      }
    }
    return {};
  }

  [[nodiscard]] Result<std::string> filtered_here(const TemplatePiece& piece, const Json& value) const {
    auto text = filtered(piece, value, program_);
    if (!text) text.error().message.insert(0, fmt::format("argument '{}' ", place_of(piece)));
    return text;
  }

  std::string_view program_;
  const Arguments* arguments_;
  Repeats repeats_;
  std::map<const Argument*, std::size_t> chosen_;
};

class ArgvBuilder {
 public:
  ArgvBuilder(const Op& op, const Arguments& arguments)
      : op_(&op), filler_(op, arguments, Filler::Repeats::lists) {}

  Result<void> add_group(const RunGroup& group) {
    std::vector<Template> elements;
    for (const auto& element : group) elements.push_back(parse_template(element, op_->arguments));
    const auto vanishes = [&](const Template& element) {
      return std::ranges::any_of(element,
                                 [&](const TemplatePiece& piece) { return filler_.is_absent(piece); });
    };
    return filler_.for_each_round(elements, [&]() -> Result<void> {
      if (std::ranges::any_of(elements, vanishes)) return {};
      for (const auto& element : elements) {
        if (auto added = add_element(element); !added) return added;
      }
      return {};
    });
  }

  Strings take() { return std::move(argv_); }

 private:
  Result<void> add_element(const Template& element) {
    std::string text;
    const TemplatePiece* first = nullptr;  // The placeholder that decides how the element starts.
    for (const auto& piece : element) {
      if (piece.placeholder && text.empty()) first = &piece;
      const auto filled = filler_.text_for(piece);
      if (!filled) return fail(filled.error());
      text += *filled;
      if (text.size() >= argv_element_limit) return too_long("one element", argv_element_limit);
    }
    if (first != nullptr && reads_as_option(*first->path.back(), text)) {
      return fail(Outcome::invalid,
                  fmt::format("argument '{}' would be read as an option: {} starts with '-'",
                              filler_.place_of(*first), in_quotes(text)),
                  R"(give another value, or have the op put "--" before it in run or set allow_dash)");
    }
    bytes_ += text.size() + 1 + sizeof(char*);
    if (bytes_ > argv_total_limit) return too_long("the whole", argv_total_limit);
    // Only a "--" that the op wrote and the program gets ends the options.
    if (element.size() == 1 && !element.front().placeholder && text == "--") options_ended_ = true;
    argv_.push_back(std::move(text));
    return {};
  }

  [[nodiscard]] bool reads_as_option(const Argument& argument, std::string_view text) const {
    const bool is_text = argument.type == ArgumentType::string || argument.type == ArgumentType::path;
    return is_text && text.starts_with('-') && !options_ended_ && !argument.allow_dash &&
           argument.choices.empty() && argument.allow.empty();
  }

  static tl::unexpected<Error> too_long(std::string_view what, std::size_t limit) {
    return fail(Outcome::invalid,
                fmt::format("the arguments are too long: {} of a command line must stay under {}", what,
                            format_size(limit)),
                "give less, or have the op take the text through stdin or a file");
  }

  const Op* op_;
  Filler filler_;
  Strings argv_;
  std::size_t bytes_ = 0;
  bool options_ended_ = false;
};

Result<void> append_line(Filler& filler, const Template& line, std::string& input) {
  const bool has_end = !line.back().placeholder && line.back().text.ends_with('\n');
  bool again = false;
  return filler.for_each_round({&line, 1}, [&]() -> Result<void> {
    if (std::exchange(again, true) && !has_end) input += '\n';
    for (const auto& piece : line) {
      const auto filled = filler.text_for(piece);
      if (!filled) return fail(filled.error());
      input += *filled;
      if (input.size() <= stdin_limit) continue;
      return fail(Outcome::invalid,
                  "the arguments are too long: standard input holds at most " + format_size(stdin_limit),
                  "give less, or have the op read a file");
    }
    return {};
  });
}

}  // namespace

const Argument* argument_named(const Op& op, std::string_view name) {
  return argument_named(op.arguments, name);
}

Result<Strings> expand_argv(const Op& op, const Arguments& arguments) {
  ArgvBuilder builder(op, arguments);
  for (const auto& group : op.run) {
    if (auto added = builder.add_group(group); !added) return fail(added.error());
  }
  return builder.take();
}

Result<std::optional<std::string>> expand_stdin(const Op& op, const Arguments& arguments) {
  if (!op.stdin_template) return std::nullopt;
  Filler filler(op, arguments, Filler::Repeats::fields_of_lists);
  std::string input;
  for (const auto& line : lines_of(parse_template(*op.stdin_template, op.arguments))) {
    if (auto added = append_line(filler, line, input); !added) return fail(added.error());
  }
  return {std::move(input)};
}

Strings literal_elements(const Op& op) {
  Strings literals;
  for (const auto& group : op.run) {
    for (const auto& element : group) {
      auto pieces = parse_template(element, op.arguments);
      if (std::ranges::any_of(pieces, &TemplatePiece::placeholder)) continue;
      literals.push_back(pieces.empty() ? "" : std::move(pieces.front().text));
    }
  }
  return literals;
}

}  // namespace opkit
