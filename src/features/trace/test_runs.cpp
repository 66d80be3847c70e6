#include "features/trace/test_runs.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <span>

#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/output/clean.hpp"

namespace opkit::trace {
namespace {

bool is_test_runner(std::string_view program) {
  return is_one_of(program, {"pytest", "py.test", "unittest", "tox",     "nox",     "ctest",  "jest",
                             "vitest", "mocha",   "ava",      "rspec",   "phpunit", "bats",   "prove",
                             "make",   "gmake",   "ninja",    "gradle",  "gradlew", "mvn",    "mvnw",
                             "rake",   "tsc",     "eslint",   "mypy",    "pyright", "ruff",   "flake8",
                             "pylint", "clippy",  "nextest",  "rubocop", "vet",     "verify", "ci"});
}

// Its arguments say what it runs: a task, a script or another program.
bool runs_what_it_is_told(std::string_view program) {
  return program.starts_with("python") ||
         is_one_of(program, {"npm",    "pnpm",  "yarn", "bun",   "npx",    "bunx",   "node", "deno",
                             "cargo",  "go",    "uv",   "uvx",   "poetry", "pipenv", "pdm",  "hatch",
                             "bundle", "ruby",  "php",  "just",  "task",   "mise",   "nx",   "turbo",
                             "dotnet", "swift", "mix",  "zig",   "bazel",  "meson",  "sbt",  "composer",
                             "cmake",  "sh",    "bash", "opkit", "docker", "podman", "dart", "flutter"});
}

}  // namespace

bool is_named_like_test(std::string_view name) {
  static const RE2 word(
      R"((?i)(?:^|[^a-z])(?:(?:unit)?tests?|specs?|(?:type)?checks?|lint|build|e2e)(?:[^a-z]|$))");
  return RE2::PartialMatch(name, word);
}

bool runs_tests(const Stage& stage) {
  const auto names_run = [](std::string_view name) {
    return is_test_runner(name) || is_named_like_test(name);
  };
  if (stage.words.front().text == "test") return false;
  if (names_run(stage.program())) return true;
  if (!runs_what_it_is_told(stage.program())) return false;
  for (const Word& word : std::span(stage.words).subspan(1)) {
    // What follows these only names a runner, or replays its output.
    if (is_one_of(word.text, {"install", "add", "logs", "output", "result", "cat", "tail", "grep"})) break;
    if (!contains(word.text, "\n") && names_run(name_of(word.text))) return true;
  }
  return false;
}

std::string failure_line(std::string_view output) {
  static const RE2 failure(
      // Counts, as in "2 failed", "1 test failed", "Failures: 3" and "# fail 1".
      R"(\b[1-9]\d* (?:tests? |specs? )?(?:failed|failing|failures?)(?:[^\w:=]|$))"
      R"(|(?:^|[,|-])\s*(?i:failed|failures|errors): +[1-9]\d*(?:,|\s*$)|^\S+ fail [1-9]|^\s*[1-9]\d* fail$)"
      R"(|\b[1-9]\d* errors? in \d|^Found [1-9]\d* errors?|\([1-9]\d* errors?, )"
      // Verdicts on one test, or on all.
      R"(|(?:^|\s)FAIL(?:ED|URES?)?(?:[!.]|:?\s*$|:?\s+[^0\s])|^not ok \d+[^#]*$)"
      // Compilers, and the tools that drive them.
      R"(|^\S+:\d+: (?:fatal )?error:|\berror TS\d+:|^error\[E\d+\]|^error: (?:could not compile|test failed))"
      R"(|^g?make(?:\[\d+\])?: \*\*\* |^ninja: build stopped|^npm (?:ERR!|error) |\bELIFECYCLE\b)"
      R"(|^error: Recipe .* failed|^error Command failed with exit code)");
  const auto lines = split(output, '\n');
  for (std::size_t at = lines.size(); at-- > 0;) {
    const std::string line = clean_line(lines[at]).text;
    if (RE2::PartialMatch(line, failure)) return std::string(trim(line));
  }
  return {};
}

}  // namespace opkit::trace
