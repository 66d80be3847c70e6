#include "core/op/expand.hpp"

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

std::string_view leading_identifier(std::string_view text) {
  if (text.empty() || text.front() < 'a' || text.front() > 'z') return {};
  return text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_"));
}

// The identifier between `open` and `close` at the start of `text`, else nothing.
std::string_view enclosed_name(std::string_view text, std::string_view open, std::string_view close) {
  if (!text.starts_with(open)) return {};
  const auto name = leading_identifier(text.substr(open.size()));
  return text.substr(open.size() + name.size()).starts_with(close) ? name : std::string_view();
}

// What Linux accepts for one element and, with the usual stack size, for all of them.
constexpr std::size_t argv_element_limit = 128 * kib;
constexpr std::size_t argv_total_limit = 2 * mib;

// The texts that each argument stands for: none where it is absent, several for a list.
using ArgumentTexts = std::map<std::string, Strings>;
using ParsedElement = std::vector<TemplatePiece>;

ArgumentTexts texts_of(const Op& op, const Arguments& arguments) {
  ArgumentTexts all;
  for (const auto& argument : op.arguments) {
    auto& texts = all[argument.name];
    const Json& numbers = arguments.number_texts(argument.name);
    const Json& value = numbers.is_null() ? member(arguments.values(), argument.name) : numbers;
    for (const auto& item : value.is_object() ? Json::array({value}) : value) {
      if (item.is_string()) {
        texts.push_back(item.get<std::string>());
      } else if (argument.flag.empty()) {
        texts.push_back(dump_json(item));
      } else if (item == true) {
        texts.push_back(argument.flag);
      }
    }
  }
  return all;
}

class ArgvBuilder {
 public:
  ArgvBuilder(const Op& op, const Arguments& arguments) : op_(&op), texts_(texts_of(op, arguments)) {}

  Result<void> add_group(const RunGroup& group) {
    std::vector<ParsedElement> elements(group.size());
    std::ranges::transform(group, elements.begin(), parse_template);
    const std::size_t rounds = count_rounds(elements);
    for (std::size_t round = 0; round < rounds; ++round) {
      for (const auto& element : elements) {
        if (auto added = add_element(element, round); !added) return added;
      }
    }
    return {};
  }

  Strings take() { return std::move(argv_); }

 private:
  std::size_t count_rounds(const std::vector<ParsedElement>& elements) {
    std::size_t rounds = 1;
    for (const auto& element : elements) {
      for (const auto& piece : element) {
        if (!piece.placeholder) continue;
        if (texts_[piece.text].empty()) return 0;
        rounds = std::max(rounds, texts_[piece.text].size());
      }
    }
    return rounds;
  }

  Result<void> add_element(const ParsedElement& element, std::size_t round) {
    std::string text;
    const Argument* first = nullptr;  // The argument that decides how the element starts.
    for (const auto& piece : element) {
      if (piece.placeholder) {
        if (text.empty()) first = argument_named(*op_, piece.text);
        const auto& texts = texts_[piece.text];
        text += texts[std::min(round, texts.size() - 1)];
      } else {
        text += piece.text;
      }
      if (text.size() >= argv_element_limit) return too_long("one element", argv_element_limit);
    }
    if (first != nullptr && reads_as_option(*first, text)) {
      return fail(Outcome::invalid,
                  fmt::format("argument '{}' would be read as an option: {} starts with '-'", first->name,
                              in_quotes(text)),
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
  ArgumentTexts texts_;
  Strings argv_;
  std::size_t bytes_ = 0;
  bool options_ended_ = false;
};

}  // namespace

bool is_identifier(std::string_view name) { return !name.empty() && leading_identifier(name) == name; }

bool is_field_name(std::string_view name) {
  return !name.empty() &&
         lower_case(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string::npos;
}

std::vector<TemplatePiece> parse_template(std::string_view text) {
  std::vector<TemplatePiece> pieces;
  const auto add_literal = [&](std::string_view literal) {
    if (pieces.empty() || pieces.back().placeholder) pieces.emplace_back();
    pieces.back().text += literal;
  };
  while (!text.empty()) {
    std::size_t used = 0;
    if (const auto escaped = enclosed_name(text, "{{", "}}"); !escaped.empty()) {
      add_literal(text.substr(1, escaped.size() + 2));
      used = escaped.size() + 4;
    } else if (const auto name = enclosed_name(text, "{", "}"); !name.empty()) {
      pieces.push_back({std::string(name), true});
      used = name.size() + 2;
    } else {
      used = std::min(text.find('{', 1), text.size());
      add_literal(text.substr(0, used));
    }
    text.remove_prefix(used);
  }
  return pieces;
}

Strings placeholders_in(std::string_view text) {
  Strings names;
  if (!contains(text, "{")) return names;
  for (auto& piece : parse_template(text)) {
    if (piece.placeholder) names.push_back(std::move(piece.text));
  }
  return names;
}

const Argument* argument_named(const Op& op, std::string_view name) {
  const auto found = std::ranges::find(op.arguments, name, &Argument::name);
  return found == op.arguments.end() ? nullptr : &*found;
}

Result<Strings> expand_argv(const Op& op, const Arguments& arguments) {
  ArgvBuilder builder(op, arguments);
  for (const auto& group : op.run) {
    if (auto added = builder.add_group(group); !added) return fail(added.error());
  }
  return builder.take();
}

std::optional<std::string> expand_stdin(const Op& op, const Arguments& arguments) {
  if (!op.stdin_template) return std::nullopt;
  auto texts = texts_of(op, arguments);
  std::string input;
  for (const auto& piece : parse_template(*op.stdin_template)) {
    input += piece.placeholder ? join(texts[piece.text], "\n") : piece.text;
  }
  return input;
}

Strings literal_elements(const Op& op) {
  Strings literals;
  for (const auto& group : op.run) {
    for (const auto& element : group) {
      auto pieces = parse_template(element);
      if (std::ranges::any_of(pieces, &TemplatePiece::placeholder)) continue;
      literals.push_back(pieces.empty() ? "" : std::move(pieces.front().text));
    }
  }
  return literals;
}

}  // namespace opkit
