#include "call/verdict.hpp"

#include <cstring>

#include "core/base/files.hpp"
#include "core/base/units.hpp"
#include "sandbox/os/processes.hpp"
#include "sandbox/policy/advice.hpp"
#include "sandbox/policy/out_of_sight.hpp"

namespace opkit {
namespace {

constexpr int cannot_execute = 126;
constexpr int no_such_program = 127;

// The program, or a script's interpreter.
std::optional<std::string> unseen_to_start(const Launch& launch) {
  if (auto program = out_of_sight(launch.policy, launch.program)) return program;
  const auto interpreter = interpreter_of(launch.policy, launch.program);
  return interpreter ? out_of_sight(launch.policy, *interpreter) : std::nullopt;
}

void explain_start_error(const Context& context, const Plan& plan, const Launch& launch, int error,
                         CallResult& result) {
  result.outcome = error == E2BIG ? Outcome::invalid : Outcome::unavailable;
  result.exit_code = error == ENOENT ? no_such_program : cannot_execute;
  result.message = fmt::format("cannot start {}: {}", plan.argv[0], error_text(error));
  const std::string program = real_path(launch.program).value_or(launch.program);
  if (const auto unseen = plan.op->grants.sandbox ? unseen_to_start(launch) : std::nullopt) {
    const Adviser adviser{*plan.op, plan.ad_hoc};
    result.message = fmt::format("cannot start {}: {} is outside the sandbox", plan.argv[0], *unseen);
    result.hint = adviser.read(adviser.spell(context, *unseen));
    const std::string shown = to_utf8(spell_path(context, *unseen));
    result.details["refused_reads"].push_back({{"path", shown}, {"grant", shown}});
  } else if (error == ENOENT) {
    const std::string script = read_file(program, mib).value_or("");
    result.hint = script.substr(0, script.find('\n')).ends_with('\r')
                      ? "its #! line ends in a carriage return; save it with LF line ends"
                      : "the interpreter on its #! line, or its loader, is missing";
  } else if (error == ENOEXEC) {
    result.hint = "give the script a #! line, or run it through its interpreter";
  } else if (error == EACCES) {
    result.hint =
        "it must be a file that is executable: chmod +x " + shell_words({spell_path(context, program)});
  } else if (error == E2BIG) {
    result.hint = "pass long text as a file, or on standard input";
  }
}

void explain_limit(const Plan& plan, const Ceilings& ceilings, Resource resource, CallResult& result) {
  const auto explain = [&](std::string_view name, const std::string& amount) {
    result.outcome = Outcome::killed;
    result.message = fmt::format("{} was killed at its {} limit of {}", plan.argv[0], name, amount);
    result.hint = Adviser{*plan.op, plan.ad_hoc}.limit(name);
    result.details["limit"] = name;
  };
  switch (resource) {
    case Resource::memory: explain("memory", format_size(ceilings.memory)); break;
    case Resource::processes: explain("processes", std::to_string(ceilings.processes)); break;
    case Resource::temp: explain("temp", format_size(ceilings.temp)); break;
  }
}

void map_exit_code(const Plan& plan, int code, CallResult& result) {
  const auto mapped = plan.op->exit.find(code);
  const Outcome by_default = code == 0 ? Outcome::ok : Outcome::failed;
  result.outcome = mapped != plan.op->exit.end() ? mapped->second : by_default;
  if (!result.ok()) result.message = fmt::format("{} exited with code {}", plan.argv[0], code);
}

}  // namespace

CallResult judge(const Context& context, const Plan& plan, const Launch& launch, const Run& run) {
  const ChildEnding& ending = run.ending;
  const std::string& program = plan.argv[0];
  CallResult result{.exit_code = ending.exit_code, .signal = ending.signal};
  if (ending.start_error != 0) {
    explain_start_error(context, plan, launch, ending.start_error, result);
  } else if (!ending.fault.empty()) {
    result.outcome = Outcome::unavailable;
    result.message = fmt::format("{} was started, but opkit lost track of it: {}", program, ending.fault);
    result.hint =
        "it may have done some or all of its work; a sandbox around opkit may forbid that system call";
  } else if (ending.timed_out) {
    result.outcome = Outcome::timeout;
    result.message = fmt::format("{} was stopped after {}", program, format_duration(plan.timeout));
    result.hint = Adviser{*plan.op, plan.ad_hoc}.timeout();
  } else if (run.idle) {
    result.outcome = Outcome::timeout;
    result.message = fmt::format("{} was stopped after printing nothing for {}", program,
                                 format_duration(launch.idle_timeout.value_or(Duration())));
  } else if (run.exceeded && ending.signal) {
    explain_limit(plan, launch.ceilings, *run.exceeded, result);
  } else if (run.cancelled) {
    result.outcome = Outcome::cancelled;
    result.message = program + " was cancelled";
  } else if (ending.signal) {
    const std::string name = signal_name(*ending.signal);
    result.outcome = Outcome::killed;
    result.message = fmt::format("{} was killed by signal {}{}", program, *ending.signal,
                                 name.empty() ? "" : fmt::format(" ({})", name));
  } else {
    map_exit_code(plan, ending.exit_code.value_or(0), result);
  }
  return result;
}

CallResult program_missing(const Plan& plan) {
  const std::string& name = plan.argv[0];
  CallResult result{.outcome = Outcome::unavailable, .exit_code = no_such_program};
  result.message = fmt::format("the program {} {}", in_quotes(name),
                               contains(name, "/") ? "does not exist" : "is not on PATH");
  if (!plan.op->also_named.empty()) result.message += ", nor is " + join(plan.op->also_named, " or ");
  result.hint = contains(name, " ")
                    ? "there is no shell: give the program and each argument as a word of its own"
                    : "install it, or correct its name";
  return result;
}

}  // namespace opkit
