#include "surfaces/cli/ad_hoc.hpp"

#include "core/base/paths.hpp"
#include "core/base/units.hpp"
#include "core/op/definition.hpp"
#include "core/store/context.hpp"
#include "features/recall/recall.hpp"

namespace opkit::cli {
namespace {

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

}  // namespace

Flags ad_hoc_flags() {
  return {{"--read-only", "", "Do not let it write the workspace"},
          {"--read", "PATH", "Let it read PATH too", true},
          {"--write", "PATH", "Let it write PATH too", true},
          {"--network", "", "Let it reach any host"},
          {"--allow-host", "HOST", "Let it reach HOST, such as *.example.org or 127.0.0.1:8080", true},
          {"--socket", "PATH", "Let it connect to a socket file", true},
          {"--secret", "NAME", "Pass a secret as a variable, and mask it in the output", true},
          {"--pass-env", "NAME", "Pass a variable through", true},
          {"--timeout", "DURATION", "End it after this long, such as 500ms, 30s or 5m (default 10m)"},
          {"--max-output", "SIZE", "Output budget of --brief and --json (default 8192 bytes)"},
          {"--max-memory", "SIZE", "Memory for all of its processes, such as 2GiB"},
          {"--max-processes", "COUNT", "Processes that it may have at once"},
          {"--max-temp", "SIZE", "Space in its private temporary folder"}};
}

Result<AdHocCommand> read_ad_hoc_command(const CommandLine& line, const Context& context) {
  AdHocCommand command{.argv = line.operands};
  Grants& grants = command.grants;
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
        read_paths(line, "--socket", context, grants.sockets),
        read_value(line, "--timeout", parse_duration, command.timeout),
        read_value(line, "--max-output", parse_output_budget, command.max_output),
        read_value(line, "--max-memory", parse_size, command.limits.memory),
        read_value(line, "--max-processes", parse_process_count, command.limits.processes),
        read_value(line, "--max-temp", parse_size, command.limits.temp)}) {
    if (!step) return fail(step.error());
  }
  return command;
}

}  // namespace opkit::cli
