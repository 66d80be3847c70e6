#include "features/shell/host_script.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <memory>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/shell.hpp"
#include "core/base/units.hpp"
#include "sandbox/os/memory_file.hpp"
#include "sandbox/policy/guarded.hpp"

namespace opkit::shell {
namespace {

constexpr int lowest_stand_in = 220;  // Above those that scripts use, and below bash's own.

// [source SNAPSHOT … &&] PRELUDE && eval 'COMMAND' [< /dev/null] && pwd -P >| FILE
std::optional<HostScript> read_claude_script(std::string_view text) {
  const auto tokens = shell_tokens(text);
  std::size_t rest = tokens.size();
  const auto take = [&](std::string_view sign, std::optional<std::string_view> word = std::nullopt) {
    if (rest == 0) return false;
    const ShellToken& token = tokens[rest - 1];
    const bool fits = token.sign == sign && !token.expands && (!word || token.text == *word);
    if (fits) --rest;
    return fits;
  };
  if (!take(">|") || !take("", "-P") || !take("", "pwd") || !take("&&")) return std::nullopt;
  take("<", "/dev/null");
  if (!take("") || !take("", "eval")) return std::nullopt;
  const std::string& file = tokens.back().text;
  if (!file.starts_with('/') || !name_of(file).starts_with("claude-") || !file.ends_with("-cwd"))
    return std::nullopt;

  const std::size_t body = rest > 0 ? tokens[rest - 1].end : 0;
  HostScript script{
      .command = tokens[rest + 1].text,
      .body = std::string(trim(text.substr(body, tokens[tokens.size() - 2].end - body))) + " >| ",
      .report_file = file};
  std::size_t prelude = 0;
  if (rest > 2 && tokens[0].text == "source" && name_of(parent_of(tokens[1].text)) == "shell-snapshots") {
    script.snapshot = tokens[1].text;
    prelude = tokens[1].end;
  }
  script.prelude = fmt::format("{}{} :\n", prelude > 0 ? ":" : "", text.substr(prelude, body - prelude));
  return script;
}

// shopt …; _bgpids_file=FILE ( trap … COMMAND ) exit
std::optional<HostScript> read_gemini_script(std::string_view text) {
  constexpr std::string_view assignment = "_bgpids_file=";
  constexpr std::string_view opening = "\n(\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\n";
  constexpr std::string_view closing = "\n)\n__code=$?\nexit $__code";
  const std::string_view first = text.substr(0, text.find('\n'));
  const std::string_view rest = text.substr(first.size());
  const auto at = first.find(assignment);
  if (at == std::string_view::npos || !rest.starts_with(opening) ||
      !rest.substr(opening.size()).ends_with(closing))
    return std::nullopt;
  const auto file = shell_tokens(first.substr(at + assignment.size()));
  if (file.size() != 1 || !file[0].text.starts_with('/') || name_of(file[0].text) != "bgpids.tmp")
    return std::nullopt;
  return HostScript{
      .command = std::string(rest.substr(opening.size(), rest.size() - opening.size() - closing.size())),
      .body = std::string(first.substr(0, at + assignment.size())),
      .ending = std::string(rest),
      .report = HostScript::Report::processes,
      .report_file = file[0].text};
}

// The file is a new one in a folder that others can write.
bool write_report(const HostScript& script, std::string_view content) {
  const Fd file = Fd::open(script.report_file, O_WRONLY | O_CREAT | O_EXCL);
  return file && write_all(file.get(), content);
}

std::string path_of(const Fd& file) { return file ? fmt::format("/dev/fd/{}", file.get()) : "/dev/null"; }

// The snapshot sets PATH, which would lose the folder that opkit has put first.
std::string start_up_text(const HostScript& script, const Context& context) {
  const std::string snapshot =
      script.snapshot.empty() ? "" : read_file(script.snapshot, 64 * mib).value_or("");
  return fmt::format(
      "__opkit_first=${{PATH%%:*}}\n{}\n{}"
      "case $__opkit_first in {}/*) [ \"${{PATH%%:*}}\" = \"$__opkit_first\" ] || PATH=$__opkit_first:$PATH "
      ";; esac\n"
      "unset __opkit_first\n",
      snapshot, script.prelude, shell_words({context.state}));
}

// The snapshot's grep, find and rg are Claude Code's own program. Where that is hidden, they use the
// system's.
void show_claudes_program(ShellCall& call) {
  const auto program = real_path(call.context.variable("CLAUDE_CODE_EXECPATH"));
  if (!program || is_folder(*program) || is_within(*program, call.context.workspace)) return;
  for (const auto name : home_credentials) {
    if (is_within(*program, join_path(call.context.home, name))) return;
  }
  call.op.grants.read.push_back(*program);
}

}  // namespace

std::optional<HostScript> read_host_script(std::string_view host, std::string_view text) {
  if (host == "claude") return read_claude_script(text);
  return host == "gemini" ? read_gemini_script(text) : std::nullopt;
}

void frame_call(const HostScript& script, ShellCall& call) {
  const auto report = std::make_shared<Fd>(inheritable_memory_file("", lowest_stand_in));
  const auto start_up = std::make_shared<Fd>();
  std::string& line = call.argv.back();
  line = script.body + path_of(*report) + script.ending;
  if (!script.prelude.empty()) {
    *start_up = inheritable_memory_file(start_up_text(script, call.context), lowest_stand_in);
    line.insert(0, fmt::format("source {} 2>/dev/null; ", path_of(*start_up)));
    show_claudes_program(call);
  }
  call.finishers.emplace_back([script, report, start_up](CallResult& /*result*/) {
    std::string content(8 * kib, '\0');
    content.resize(std::max<ssize_t>(pread(report->get(), content.data(), content.size(), 0), 0));
    if (!content.empty() || script.report == HostScript::Report::processes) write_report(script, content);
  });
}

bool lead_back(const HostScript& script, const std::string& folder) {
  return script.report == HostScript::Report::folder && write_report(script, folder + '\n');
}

}  // namespace opkit::shell
