#include "call/toolbox.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/output_query.hpp"

namespace opkit::cli {
namespace {

Result<Report> show_output(Invocation& invocation) {
  const auto query = read_output_query(invocation.line);
  if (!query) return fail(query.error());
  return invocation.toolbox().map(
      [&](const Toolbox& toolbox) { return Report{.result = recall_output(site_of(toolbox), *query)}; });
}

}  // namespace

Command output_command() {
  return {.details = "Plain mode gives all the selected bytes; --brief and --json give one page.",
          .positionals = {{.name = "ID", .help = "The id of a shortened result, or of a job"}},
          .flags = output_query_flags(),
          .examples = {"opkit output 7k2mq9x4bd1c --lines 200:260",
                       "opkit output 7k2mq9x4bd1c --stream stderr --grep 'error|warning'",
                       "opkit output 7k2mq9x4bd1c --jq '.items[].name'"},
          .handler = show_output};
}

}  // namespace opkit::cli
