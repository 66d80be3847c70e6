#include "surfaces/cli/calls.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/base/columns.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/request_json.hpp"
#include "core/base/units.hpp"
#include "core/op/definition.hpp"
#include "core/op/fields.hpp"
#include "core/op/schema.hpp"
#include "features/recall/recall.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/help.hpp"
#include "surfaces/cli/inside.hpp"

namespace opkit::cli {
namespace {

constexpr std::size_t max_args_json = 16 * mib;

std::string argument_help(const Argument& argument) {
  Strings facts;
  if (argument.map) facts.push_back(type_in_words(argument));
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
  // No object starts with a bracket, so such a word is the whole list.
  const bool whole = is_structured(argument) && words.size() == 1 && trim(words.front()).starts_with('[');
  return is_array(argument) && !whole ? Json(words) : Json(words.front());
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
    const auto end = next + 1 + (is_array(*argument) ? std::exchange(spare, 0) : 0);
    arguments[argument->name] = typed_value(*argument, Strings(next, end));
    next = end;
  }
  if (next != operands.end()) return surplus_operand(op, *next);
  return {};
}

Result<std::uint64_t> parse_process_count(std::string_view text) {
  constexpr std::uint64_t most_process_ids = 4'194'304;
  return parse_count(text, most_process_ids);
}

// A grant's relative path would count from the workspace; a typed one counts from where it was typed.
Result<void> read_paths(const CommandLine& line, std::string_view flag, const Context& context,
                        Strings& paths) {
  for (const auto& path : line.values(flag)) {
    if (path.empty()) return fail(Outcome::invalid, fmt::format("{} is empty", flag), "give it a path");
    paths.push_back(path.starts_with("~/") ? path : normal_path(join_path(context.start, path)));
    if (path.ends_with('/') && !paths.back().ends_with('/')) paths.back() += '/';  // It marks a folder.
  }
  return {};
}

Result<void> read_ports(const CommandLine& line, std::string_view flag, std::vector<std::uint16_t>& ports) {
  for (const auto& text : line.values(flag)) {
    const auto port = parse_number<std::uint16_t>(text).value_or(0);
    if (port == 0) {
      return fail(Outcome::invalid, fmt::format("{}: {} is not a port", flag, in_quotes(text)),
                  "give one number from 1 to 65535; the port is the same inside and outside");
    }
    ports.push_back(port);
  }
  return {};
}

bool ask_about_plan(const CallPlan& plan) {
  say("This op is destructive. Its plan:\n" + columns(member_rows(plan.to_json()), "  "));
  return confirm("Run it?");
}

// As at a terminal, or after 2>&1.
bool output_is_one_file() {
  FileStatus out{};
  FileStatus err{};
  return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 && out.st_dev == err.st_dev &&
         out.st_ino == err.st_ino;
}

}  // namespace

Flag args_flag() { return {"--args", "JSON", "Arguments as a JSON object; - reads it from standard input"}; }

Flags op_flags(const Op& op) {
  Flags flags;
  for (const auto& argument : op.arguments) {
    flags.push_back({.name = flag_name_of(argument),
                     .value = value_name_of(argument),
                     .help = argument_help(argument),
                     .repeats = is_array(argument),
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

Flags ad_hoc_flags(std::string_view default_timeout) {
  return {{"--read-only", "", "Do not let it write the workspace"},
          {"--read", "PATH", "Let it read PATH too", true},
          {"--write", "PATH", "Let it write PATH too, which need not exist", true},
          {"--network", "", "Let it reach any host"},
          {"--allow-host", "HOST", "Let it reach HOST, such as *.example.org or 127.0.0.1:8080", true},
          {"--publish", "PORT", "Offer its server at PORT on this machine's loopback", true},
          {"--socket", "PATH", "Let it connect to a socket file", true},
          {"--secret", "NAME", "Pass a secret as a variable, and mask it in the output", true},
          {"--pass-env", "NAME", "Pass a variable through", true},
          {"--fresh", "", "Run it in a new sandbox, not in the workspace's shared one"},
          {"--timeout", "DURATION",
           fmt::format("End it after this long, such as 500ms, 30s or 5m (default {})", default_timeout)},
          {"--max-output", "SIZE", "Output budget of --brief and --json (default 8192 bytes)"},
          {"--max-memory", "SIZE", "Memory for all of its processes, such as 2GiB"},
          {"--max-processes", "COUNT", "Processes that it may have at once"},
          {"--max-temp", "SIZE", "Space in its temporary folder; implies --fresh"}};
}

Result<AdHocCommand> read_ad_hoc_command(const CommandLine& line, const Context& context) {
  if (auto inside = require_folder_in_workspace(line); !inside) return fail(inside.error());
  AdHocCommand command{.argv = line.operands};
  Grants& grants = command.grants;
  grants.shared = !line.has("--fresh");
  grants.network = line.has("--network");
  grants.hosts = line.values("--allow-host");
  grants.secrets = line.values("--secret");
  grants.pass_env = line.values("--pass-env");
  const bool read_only = line.has("--read-only");
  if (read_only && !line.has("--write")) grants.effect = Effect::read;
  if (!read_only && line.has("--write")) grants.write.emplace_back(".");

  for (const auto& step :
       {refuse_both(line, "--network", "--allow-host"), read_paths(line, "--read", context, grants.read),
        read_paths(line, "--write", context, grants.write),
        read_paths(line, "--socket", context, grants.sockets), read_ports(line, "--publish", grants.publish),
        read_value(line, "--timeout", parse_duration, command.timeout),
        read_value(line, "--max-output", parse_output_budget, command.max_output),
        read_value(line, "--max-memory", parse_size, command.limits.memory),
        read_value(line, "--max-processes", parse_process_count, command.limits.processes),
        read_value(line, "--max-temp", parse_size, command.limits.temp)}) {
    if (!step) return fail(step.error());
  }
  return command;
}

std::string surface_of(const CommandLine& line) { return line.guest != nullptr ? "shell" : "cli"; }

Flags call_flags() {
  return {{"--brief", "", "Print the outcome and the output, within its budget, as text for a model"},
          {"--dry-run", "", "Show the plan and run nothing"},
          {"--preview", "", "Run on a throwaway view and list what would change"}};
}

Flag yes_flag() { return {"--yes", "", "Approve a destructive op"}; }

Result<CallMode> call_mode(const CommandLine& line) {
  if (auto alone = refuse_both(line, "--json", "--brief"); !alone) return fail(alone.error());
  if (auto alone = refuse_both(line, "--dry-run", "--preview"); !alone) return fail(alone.error());
  if (line.has("--dry-run")) return CallMode::dry_run;
  return line.has("--preview") ? CallMode::preview : CallMode::run;
}

std::function<bool(const CallPlan&)> approval_for(const CommandLine& line) {
  if (line.guest != nullptr) return Approver{std::bind_front(approve_for_guest, std::cref(*line.guest))};
  if (line.has("--yes")) return [](const CallPlan& /*plan*/) { return true; };
  return can_ask() ? ask_about_plan : nullptr;
}

Result<CallSettings> call_options(const CommandLine& line) {
  const auto mode = call_mode(line);
  if (!mode) return fail(mode.error());
  CallSettings options{.mode = *mode, .surface = surface_of(line), .stop = stop_on_signals()};
  if (!line.has("--json") && !line.has("--brief")) options.on_output = print;
  options.output_is_joined = output_is_one_file();
  options.approve = approval_for(line);
  options.stop_signal = stopping_signal;
  return options;
}

Result<OpCall> read_op_call(Invocation& invocation) {
  CommandLine& line = invocation.line;
  const std::string caller(trim(invocation.speaker.name + ' ' + invocation.subject));
  const std::string name = line.take_operand();
  invocation.subject = name;

  const auto op = invocation.op(name);
  Flags own_flags = invocation.command.flags + common_flags(invocation.speaker);
  const auto folder = line.value("-C");
  // Read even without an op, so that the refusal comes in the mode that was asked for.
  read_flags(line, op ? op_flags(**op) + own_flags : own_flags, FlagsEnd::at_separator);
  if (auto admitted = admit_guest(invocation); !admitted) return fail(admitted.error());
  if (line.value("-C") != folder) {
    return fail(Outcome::invalid, "-C comes too late to find the op", "put it first: opkit -C DIR ...");
  }
  if (!op) return fail(op.error());
  if (line.has("--help")) {
    std::erase_if(own_flags, [](const Flag& flag) { return flag.name == "-C"; });
    return OpCall{.op = name, .help = op_help(caller, **op, own_flags)};
  }
  if (line.error) return fail(*line.error);
  auto arguments = op_arguments(**op, line);
  if (!arguments) return fail(arguments.error());
  return OpCall{.op = name, .arguments = std::move(*arguments)};
}

}  // namespace opkit::cli
