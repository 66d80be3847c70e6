#include "surfaces/cli/op_arguments.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/request_json.hpp"
#include "core/base/units.hpp"
#include "core/op/schema.hpp"
#include "core/op/words.hpp"

namespace opkit::cli {
namespace {

constexpr std::size_t max_args_json = 16 * mib;

std::string argument_help(const Argument& argument) {
  Strings facts;
  if (argument.required()) facts.emplace_back("required");
  if (auto limits = limits_in_words(argument); !limits.empty()) facts.push_back(std::move(limits));
  if (facts.empty()) return argument.description;
  return std::string(trim(fmt::format("{} ({})", argument.description, join(facts, "; "))));
}

Result<Json> parse_args_json(const std::string& value) {
  const auto text = value == "-" ? read_all(STDIN_FILENO, max_args_json, "standard input") : value;
  if (!text) return fail(text.error());
  auto parsed = parse_request_json(*text);
  if (parsed && parsed->is_object()) return parsed;
  return fail(Outcome::invalid, parsed ? "not a JSON object" : parsed.error().message,
              R"(give an object, such as {"name":"value"})");
}

Json typed_value(const Argument& argument, const Strings& words) {
  return argument.list ? Json(words) : Json(words.front());
}

tl::unexpected<Error> surplus_operand(const Op& op, const std::string& word) {
  const bool boolean = word == "true" || word == "false";
  return fail(Outcome::invalid, fmt::format("{} has no argument left for {}", op.name, in_quotes(word)),
              boolean ? "a boolean is written --NAME or --NAME=false"
                      : "only required arguments go by position, each once; quote a value that has spaces");
}

// Operands fill the required arguments that are still open. A list takes all that later ones do not need.
Result<void> place_operands(const Op& op, const Strings& operands, Json& arguments) {
  std::vector<const Argument*> open;
  for (const auto& argument : op.arguments) {
    if (argument.required() && member(arguments, argument.name).is_null()) open.push_back(&argument);
  }
  auto spare = std::max<std::ptrdiff_t>(0, std::ssize(operands) - std::ssize(open));
  auto next = operands.begin();
  for (const Argument* argument : open) {
    if (next == operands.end()) break;
    const auto end = next + 1 + (argument->list ? std::exchange(spare, 0) : 0);
    arguments[argument->name] = typed_value(*argument, Strings(next, end));
    next = end;
  }
  if (next != operands.end()) return surplus_operand(op, *next);
  return {};
}

}  // namespace

Flag args_flag() { return {"--args", "JSON", "Arguments as a JSON object; - reads it from standard input"}; }

Flags op_flags(const Op& op) {
  Flags flags;
  for (const auto& argument : op.arguments) {
    flags.push_back({.name = flag_name_of(argument),
                     .value = value_name_of(argument.type),
                     .help = argument_help(argument),
                     .repeats = argument.list,
                     .alias = "--" + argument.name,
                     .argument = argument.name});
  }
  return flags;
}

Result<Json> op_arguments(const Op& op, const CommandLine& line) {
  Json arguments = Json::object();
  if (auto read = read_value(line, "--args", parse_args_json, arguments); !read) return fail(read.error());
  for (const auto& argument : op.arguments) {
    const auto given = line.arguments.find(argument.name);
    if (given == line.arguments.end()) continue;
    if (!member(arguments, argument.name).is_null()) {
      return fail(Outcome::invalid, fmt::format("{} is given both as a flag and in --args", argument.name),
                  "give it once");
    }
    arguments[argument.name] = typed_value(argument, given->second);
  }
  if (auto placed = place_operands(op, line.operands, arguments); !placed) return fail(placed.error());
  return {std::move(arguments)};
}

}  // namespace opkit::cli
