// Shell scripts, and the files of git, of tools and of builds.
#include <fcntl.h>
#include <sys/mman.h>

#include "core/base/files.hpp"
#include "core/base/scanning.hpp"
#include "core/base/shell.hpp"
#include "core/base/temp_folder.hpp"
#include "core/manifest/manifest.hpp"
#include "features/init/gates.hpp"
#include "features/init/test_runners.hpp"
#include "features/shell/host_script.hpp"
#include "features/shell/pipe_failures.hpp"
#include "sandbox/journal/git_index.hpp"
#include "sandbox/policy/git_config_rules.hpp"
#include "sandbox/policy/tool_settings.hpp"
#include "targets.hpp"

namespace opkit::fuzz {
namespace {

// As a host's script, and as the command within one.
void fuzz_host_script(std::string_view text) {
  for (const auto* host : {"claude", "gemini"}) {
    if (const auto script = shell::read_host_script(host, text))
      require(script->report_file.starts_with('/'));
  }
  const auto wrapped =
      shell::read_host_script("claude", fmt::format("eval {} < /dev/null && pwd -P >| /tmp/claude-1-cwd",
                                                    shell_words({' ' + std::string(text)})));
  require(wrapped && wrapped->command.substr(1) == text);
}

// The first line is a script, and the rest is what its shell reports.
void fuzz_pipe_reports(std::string_view text) {
  for (const auto& token : shell_tokens(text)) require(token.end <= text.size());
  for (const auto& words : simple_commands({"sh", "-c", std::string(text)})) require(!words.empty());
  const auto written = shell::pipelines_in(take_until(text, '\n'));
  const shell::PipeWatch watch(shell::Dialect::bash);
  require(write_all(watch.descriptor(), text));
  CallResult result;
  shell::report_pipe_failures(watch.endings(), written, text, result);
  require(result.notes.size() == result.details.count("pipe_failures"));
}

void fuzz_git_index(std::string_view text) {
  const Fd file(memfd_create("index", 0));
  require(write_all(file.get(), text));
  const auto staged = read_git_index(fmt::format("/proc/self/fd/{}", file.get()));
  require(!staged || (staged->paths.size() < text.size() && !staged->digest.empty()));
}

void fuzz_git_config(std::string_view text) {
  const GitKeys keys = parse_git_keys(text);
  require(is_harmless_change(keys, keys));
  std::ignore = is_harmless_change({}, keys);
  const auto restored = restore_git_config(redact_git_config(text), text);
  require(!restored || restored == text || contains(text, "opkit hides"));
}

void fuzz_tool_settings(std::string_view text) {
  using enum SettingsFormat;
  for (const auto format : {lines, toml, xml, pem, mise, gradle, bundler}) {
    for (const auto& [key, path] : paths_in_settings(without_credentials(text, format), format))
      require(path.starts_with('/') || path.starts_with("~/"));
  }
  require(!contains(without_credentials(fmt::format("{}\n_authToken=never-shown\n", text), lines),
                    "never-shown") ||
          contains(text, "never-shown"));
}

// The first line names the file. Whatever it holds, the draft must load.
void fuzz_build_file(std::string_view text) {
  const auto name = take_until(text, '\n');
  if (!is_one_of(name, {"Makefile", "justfile", "package.json", "pyproject.toml", "CMakeLists.txt"})) return;
  static const TempFolder folder = TempFolder::make("opkit-fuzz-").value();
  init::Project project(folder.path(), folder.path());
  require(write_all(Fd::open(project.path(name), O_WRONLY | O_CREAT).get(), text));
  std::vector sections{draft_cmake(project), draft_node(project), draft_python(project), draft_make(project),
                       draft_just(project)};
  remove_tree(project.path(name));
  drop_unfit_ops(sections);
  name_ops(sections);
  fit_to_test_runners(sections);
  choose_gates(sections);
  require(parse_manifest(render_manifest(sections), "opkit.toml").has_value());
}

}  // namespace

Targets workspace_targets() {
  return {{"host", fuzz_host_script},  {"pipes", fuzz_pipe_reports},     {"index", fuzz_git_index},
          {"config", fuzz_git_config}, {"settings", fuzz_tool_settings}, {"build", fuzz_build_file}};
}

}  // namespace opkit::fuzz
