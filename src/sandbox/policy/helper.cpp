#include "sandbox/policy/helper.hpp"

#include "sandbox/policy/system_view.hpp"
#include "sandbox/process/run.hpp"

namespace opkit {
namespace {

Result<Launch> helper_launch(const Context& context, const HelperCall& call) {
  Launch launch{.argv = call.argv,
                .environment = build_environment(context, {}),
                .cwd = call.cwd,
                .input = call.input,
                .timeout = call.timeout,
                .ceilings = ceilings_for({}),
                .policy = call.confined ? system_view(context).policy : Policy()};
  // A helper may read more than a command, so it is never taken from the workspace.
  Strings entries = search_path(context);
  std::erase_if(entries, [&](const std::string& entry) {
    return is_within(real_path(entry).value_or(entry), context.workspace);
  });
  launch.environment["PATH"] = join(entries, ":");
  auto program = find_program(call.argv.at(0), "/", launch.environment["PATH"]);
  if (!program)
    return fail(Outcome::unavailable, call.argv[0] + " is needed, and is not on PATH",
                "install " + call.argv[0]);
  launch.program = std::move(*program);
  for (const auto& [name, value] : call.environment) launch.environment[name] = value;
  launch.policy.home_files = call.home_files;
  for (const auto& path : call.read) launch.policy.paths[path] = Access::read;
  for (const auto& path : call.write) launch.policy.paths[path] = Access::write;
  return launch;
}

}  // namespace

Result<HelperOutput> run_helper(const Context& context, const HelperCall& call) {
  const auto isolation = isolation_for(context, {.sandbox = call.confined});
  if (!isolation) return fail(isolation.error());
  Child child(*isolation);
  const auto launch = helper_launch(context, call);
  if (!launch) return fail(launch.error());
  if (auto started = child.start(*launch); !started) return fail(started.error());

  HelperOutput output;
  const auto collect = [&](Stream stream, std::string_view bytes) {
    (stream == Stream::out ? output.out : output.err) += bytes;
    return output.out.size() + output.err.size() <= call.max_output;
  };
  const Run run = follow(child, *launch, collect, call.stop);
  const std::string& name = call.argv[0];
  if (!run.ending.fault.empty()) return fail(Outcome::unavailable, name + ": " + run.ending.fault);
  if (run.ending.timed_out)
    return fail(Outcome::timeout, name + " took more than " + format_duration(call.timeout));
  if (call.stop.stop_requested()) return fail(Outcome::cancelled, name + " was cancelled");
  if (run.cancelled) return fail(Outcome::killed, name + " wrote more than " + format_size(call.max_output));
  if (run.ending.start_error != 0)
    return fail(Outcome::unavailable, "cannot start " + name + ": " + error_text(run.ending.start_error));
  if (!run.ending.exit_code) return fail(Outcome::killed, name + " was killed");
  output.exit_code = *run.ending.exit_code;
  return output;
}

}  // namespace opkit
