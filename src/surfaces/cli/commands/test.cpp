#include <fcntl.h>

#include <algorithm>

#include "call/result.hpp"
#include "call/toolbox.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "features/contract/runner.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"

namespace opkit::cli {
namespace {

using contract::CaseResult;

Report report_test_plan(const std::vector<TestCase>& cases) {
  Json listed = Json::array();
  std::string text;
  for (const auto& test : cases) {
    Json entry{{"name", test.name}, {"origin", test.origin}};
    entry.update(test.op.empty() ? Json{{"argv", test.run}} : Json{{"op", test.op}, {"args", test.args}});
    if (!test.setup.empty()) entry["setup"] = test.setup;
    entry["expect"] = test.expect;
    listed.push_back(std::move(entry));
    text +=
        fmt::format("{}: {}{}\n", test.name,
                    test.setup.empty() ? "" : "after " + counted(test.setup.size(), "setup step") + ", ",
                    test.op.empty() ? shell_words(test.run) : "op " + test.op + ' ' + dump_json(test.args));
  }
  return Report::of({{"cases", std::move(listed)}}, text + counted(cases.size(), "case") + " would run\n");
}

Json test_result_json(const CaseResult& result) {
  Json entry{{"name", result.test->name},
             {"origin", result.test->origin},
             {"status", contract::status_name(result.status)},
             {"duration_ms", result.duration.count()}};
  if (result.sandbox) entry["sandbox"] = name_of(*result.sandbox);
  for (const auto& mismatch : result.mismatches)
    entry["failures"].push_back({{"message", mismatch.message}, {"detail", mismatch.detail}});
  if (!result.hint.empty()) entry["hint"] = result.hint;
  return entry;
}

Report report_test_results(const std::vector<CaseResult>& results) {
  using contract::Status;
  Json listed = Json::array();
  std::string text;
  for (const auto& result : results) {
    listed.push_back(test_result_json(result));
    text += result.status == Status::passed
                ? fmt::format("pass {}\n", result.test->name)
                : fmt::format("{} {} ({})\n{}", result.status == Status::failed ? "FAIL" : "NOT RUN",
                              result.test->name, result.test->origin, result.explanation());
  }
  const auto count = [&](Status status) { return std::ranges::count(results, status, &CaseResult::status); };
  const auto failed = count(Status::failed);
  const auto not_run = count(Status::not_run);
  text += fmt::format("{} passed, {} failed{}\n", count(Status::passed), failed,
                      not_run > 0 ? fmt::format(", {} not run", not_run) : "");
  Report report = Report::of({{"passed", count(Status::passed)},
                              {"failed", failed},
                              {"not_run", not_run},
                              {"cases", std::move(listed)}},
                             std::move(text));
  if (failed + not_run == 0) return report;
  report.result.outcome = stopping_signal() != 0 ? Outcome::cancelled : Outcome::failed;
  report.result.message =
      fmt::format("{} of {} did not pass", failed + not_run, counted(results.size(), "case"));
  return report;
}

// Someone who types `opkit test` may mean the op that runs the project's own tests.
Error point_to_op(Error error, const Catalog& catalog, const Strings& names) {
  const std::string name = names.empty() ? "test" : names[0];
  if (catalog.find(name))
    error.hint = fmt::format("to run the op {0}, use `opkit run {0}`; otherwise, {1}", name, error.hint);
  return error;
}

Result<Report> run_tests(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  const Context& context = context_of(*toolbox);
  const auto manifest = load_manifest(context.workspace);
  const auto cases = manifest.and_then(contract::collect_cases).and_then([&](std::vector<TestCase> all) {
    return contract::select_cases(std::move(all), line.operands).map_error([&](Error error) {
      return point_to_op(std::move(error), manifest->catalog, line.operands);
    });
  });
  if (!cases) return fail(cases.error());
  if (line.has("--dry-run")) return report_test_plan(*cases);

  // Opened first, so that a wrong path costs no run and a killed run leaves no older report.
  Fd junit;
  const auto path = line.value("--junit");
  const auto cannot_write = [&](Outcome outcome) {
    const std::string cause = error_text(errno);
    return fail(outcome, fmt::format("--junit: cannot write {}: {}", in_quotes(path.value_or("")), cause),
                "name a file in a folder that you can write");
  };
  if (path) {
    const std::string file = join_path(context.start, *path);
    std::ignore = make_folders(std::string(parent_of(file)), 0777);
    junit = Fd::open(file, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (!junit) return cannot_write(Outcome::invalid);
  }
  const Catalog& catalog = manifest->catalog;
  const auto results =
      contract::run_cases(context, catalog, *cases, {.surface = "test", .stop = stop_on_signals()});
  if (junit &&
      !write_all(junit.get(), contract::junit_xml(catalog.name.empty() ? "opkit" : catalog.name, results)))
    return cannot_write(Outcome::unavailable);
  return report_test_results(results);
}

}  // namespace

Command test_command() {
  return {.details =
              "Each case runs confined, on a throwaway view of the workspace.\n"
              "Exits 1 unless every case passed, and 3 where there are none.",
          .positionals = {{.name = "NAME",
                           .help = "Only this test, or this op's examples and tests",
                           .optional = true,
                           .repeats = true}},
          .flags = {{"--junit", "FILE", "Also write the results as JUnit XML"},
                    {"--dry-run", "", "List the cases and run nothing"}},
          .examples = {"opkit test", "opkit test search --junit report.xml"},
          .handler = run_tests};
}

}  // namespace opkit::cli
