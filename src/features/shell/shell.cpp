#include "features/shell/shell.hpp"

#include <unistd.h>

#include "call/pipeline.hpp"
#include "call/standing.hpp"
#include "call/toolbox.hpp"
#include "core/base/paths.hpp"
#include "features/shell/feedback.hpp"
#include "features/shell/inner_link.hpp"
#include "features/shell/stand_ins.hpp"

namespace opkit::shell {
namespace {

// Hosts keep their own time limits.
constexpr std::chrono::years no_timeout{100};

// Agents write for bash and zsh, so a user of any other shell gets bash.
std::string users_shell(const Context& context) {
  const std::string shell = context.variable("SHELL");
  const bool is_known = shell.starts_with('/') && (name_of(shell) == "bash" || name_of(shell) == "zsh");
  return is_known && access(shell.c_str(), X_OK) == 0 ? shell : "bash";
}

// Without start-up files: they would replace the prompt, and any command may have written those in the home.
void make_interactive(ShellCall& call) {
  const bool is_zsh = call.dialect == Dialect::zsh;
  call.argv.emplace_back(is_zsh ? "--no-rcs" : "--norc");
  call.op.env["PS1"] = is_zsh ? "(opkit) %~ %# " : R"((opkit) \w \$ )";
  // opkit sets these so that nothing waits for a person.
  for (const char* name :
       {"TERM", "NO_COLOR", "PAGER", "GIT_PAGER", "EDITOR", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"}) {
    if (std::string value = call.context.variable(name); value.empty()) {
      call.options.unset_env.emplace_back(name);
    } else {
      call.op.env[name] = std::move(value);
    }
  }
}

ShellCall plain_call(const Toolbox& toolbox, const Line& line, CallSettings options) {
  const Context& context = context_of(toolbox);
  const std::string shell = line.shell.empty() ? users_shell(context) : line.shell;
  const Dialect dialect = name_of(shell) == "zsh" ? Dialect::zsh : Dialect::bash;
  ShellCall call{toolbox,           context, line, dialect, {shell}, *ad_hoc_request(context, {}).op,
                 std::move(options)};
  if (line.text) call.argv.insert(call.argv.end(), {"-c", *line.text});
  call.op.name = op_name;
  call.op.grants.shared = true;
  call.op.timeout = no_timeout;
  call.options.surface = "shell";
  call.options.pass_stdin = true;
  if (call.options.wiring == Wiring::terminal && !line.text) make_interactive(call);
  return call;
}

CallResult perform(ShellCall& call) {
  Request request = ad_hoc_request(call.context, {.argv = call.argv});
  if (call.line.text) request.recorded_argv = {call.argv.front(), "-c", *call.line.text};
  request.op = std::make_shared<const Op>(call.op);
  call.options.amend = [&call](CallResult& result) {
    for (const auto& finisher : call.finishers) finisher(result);
  };
  return call_op(call.context, owners_request(call.context, std::move(request)), call.options);
}

}  // namespace

CallResult run_line(const Toolbox& toolbox, const Line& line, CallSettings options) {
  ShellCall call = plain_call(toolbox, line, std::move(options));
  if (line.frame) line.frame(call);
  // What a part makes here lasts as long as the line's processes.
  const auto door = add_door(call, stand_in_links(toolbox));
  Feedback feedback(call);
  return perform(call);
}

}  // namespace opkit::shell
