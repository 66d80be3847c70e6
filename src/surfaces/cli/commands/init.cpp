#include "features/init/init.hpp"

#include "call/toolbox.hpp"
#include "surfaces/cli/commands/commands.hpp"

namespace opkit::cli {
namespace {

std::string init_summary(const init::Drafted& drafted) {
  if (drafted.existed) return fmt::format("{} exists, and is left as it is\n", drafted.path);
  if (drafted.ops.empty())
    return fmt::format("Found nothing to build or test. Wrote {} with an example to edit\n", drafted.path);
  const std::string ignored =
      drafted.ignored.empty()
          ? ""
          : fmt::format("Added what they write to .gitignore: {}\n", join(drafted.ignored, " "));
  return fmt::format("Wrote {} with {}: {}\n{}Try: opkit run {}\n", drafted.path,
                     counted(drafted.ops.size(), "op"), join(drafted.ops, ", "), ignored, drafted.ops[0]);
}

Result<Report> init_workspace(Invocation& invocation) {
  const bool dry_run = invocation.line.has("--dry-run");
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  const auto drafted = init::draft_manifest(context_of(*toolbox), dry_run);
  if (!drafted) return fail(drafted.error());
  Json data{
      {"path", drafted->path}, {"created", !dry_run && !drafted->existed}, {"existed", drafted->existed}};
  if (!drafted->existed)
    data.update({{"ops", drafted->ops}, {"manifest", drafted->text}, {"ignored", drafted->ignored}});
  Report report =
      Report::of(std::move(data), dry_run && !drafted->existed ? drafted->text : init_summary(*drafted));
  report.result.notes = drafted->notes;
  if (dry_run && !drafted->ignored.empty())
    report.result.notes.push_back("it would add to .gitignore: " + join(drafted->ignored, " "));
  return report;
}

}  // namespace

Command init_command() {
  return {
      .details =
          "Reads the files of CMake, Cargo, Go, npm, pnpm, yarn, Python, Make and just, and runs none of\n"
          "them. Tests and linters become checks, and what they write is added to .gitignore.\n"
          "An existing manifest is left as it is.",
      .flags = {{"--dry-run", "", "Print the draft and write nothing"}},
      .examples = {"opkit init", "opkit init --dry-run"},
      .handler = init_workspace};
}

}  // namespace opkit::cli
