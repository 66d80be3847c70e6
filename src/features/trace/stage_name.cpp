#include <algorithm>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "features/trace/shell.hpp"

namespace opkit::trace {
namespace {

// All its operands are tasks.
bool is_task_runner(std::string_view program) {
  return is_one_of(program, {"make", "gmake", "ninja", "rake", "gradle", "gradlew", "mvn", "mvnw", "task"});
}

// It has tasks or scripts of the project's beside its own subcommands, or after `run`.
bool has_scripts(std::string_view program) {
  return is_one_of(
      program, {"npm",   "pnpm",   "yarn",     "bun",  "npx",   "deno", "uv",   "poetry", "pipenv", "pdm",
                "hatch", "bundle", "composer", "mise", "turbo", "nx",   "just", "tox",    "nox",    "opkit"});
}

int subcommand_depth(std::string_view program) {
  constexpr int most_tasks = 3;
  if (is_task_runner(program)) return most_tasks;
  if (is_one_of(program, {"gh", "glab", "aws", "gcloud", "az"})) return 2;
  const bool has_one =
      is_one_of(program, {"git", "cargo", "go", "docker", "podman", "kubectl", "helm", "pip", "pip3",
                          "dotnet", "apt", "apt-get", "brew", "systemctl", "terraform"});
  return has_one || has_scripts(program) || program.starts_with("python") ? 1 : 0;
}

bool could_be_subcommand(std::string_view word) {
  constexpr std::size_t longest_subcommand = 20;
  return !word.empty() && word.size() <= longest_subcommand && word.front() != '-' &&
         std::ranges::all_of(word, [](char c) { return (c >= 'a' && c <= 'z') || c == '-' || is_digit(c); });
}

bool could_be_task(std::string_view word) {
  constexpr std::size_t longest_task = 48;
  return word.size() <= longest_task && std::ranges::any_of(word, is_letter) &&
         std::ranges::all_of(
             word, [](char c) { return is_letter(c) || is_digit(c) || contains("-_:./@", {&c, 1}); });
}

bool takes_value(std::string_view program, std::string_view flag) {
  if (flag == "-w") return program == "npm";
  return is_one_of(flag, {"-C", "-c", "-R", "--repo"}) ||
         ((is_task_runner(program) || has_scripts(program)) &&
          is_one_of(flag, {"-f",       "-F",          "-d",          "-p",       "-x",        "-pl",
                           "--file",   "--justfile",  "--directory", "--dir",    "--cwd",     "--prefix",
                           "--filter", "--workspace", "--with",      "--python", "--project", "--package",
                           "--extra",  "--group",     "--tests"}));
}

}  // namespace

std::string Stage::name() const {
  constexpr std::size_t longest_program = 128;
  std::string text(utf8_head(program(), longest_program));
  const bool runs_tasks = is_task_runner(program()) || has_scripts(program());
  int depth = subcommand_depth(program());
  for (std::size_t index = 1; index < words.size() && depth > 0; ++index) {
    const std::string& word = words[index].text;
    if (word == "--") break;
    if (takes_value(program(), word)) {
      ++index;
    } else if (runs_tasks ? !word.starts_with('-') && could_be_task(word) : could_be_subcommand(word)) {
      text.append(" ").append(word);
      const bool leads_to_task = has_scripts(program()) && std::ranges::count(text, ' ') == 1 &&
                                 is_one_of(word, {"run", "run-script", "exec", "task", "dlx"});
      if (!leads_to_task) --depth;
    } else if (!runs_tasks && !is_one_of(word, {"-m", "--no-pager"})) {
      break;
    }
  }
  return text;
}

}  // namespace opkit::trace
