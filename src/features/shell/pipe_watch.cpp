#include "features/shell/pipe_watch.hpp"

#include <re2/re2.h>
#include <unistd.h>

#include <utility>

#include "core/base/units.hpp"
#include "sandbox/os/memory_file.hpp"

// One file holds the start-up script, and after it the shell's reports: a pipeline's codes and commands, each
// ended by a NUL, and then one more NUL. The traps close stderr, so that `set -x` does not show them.
namespace opkit::shell {
namespace {

constexpr int watch_descriptor = 217;  // Above those that scripts use, and below bash's own.

// The DEBUG trap sees each simple stage just before it starts, while the shell holds its pipes under the
// lowest free numbers. Only the CHLD trap runs before `eval` or a subshell loses PIPESTATUS. It is set no
// longer than that, because bash does not replace a subshell by its last command while a signal is trapped.
// A sourced file's pipelines are its own affair. The last argument of each trap puts `$_` back.
constexpr std::string_view bash_watch = R"sh(
__opkit_state=(0 0 "$_")
if [[ ${__opkit_env+set} ]]; then BASH_ENV=$__opkit_env; else unset BASH_ENV; fi
unset __opkit_env
if [[ -r ${BASH_ENV-} ]]; then . "$BASH_ENV"; fi
__opkit_stages=()
__opkit_before() {
  if [[ ${BASH_SOURCE[1]-} == */* && ${BASH_SOURCE[1]} != "$0" ]]; then
    builtin return 0
  elif [[ -p /dev/fd/3 || -p /dev/fd/4 || -p /dev/fd/5 ]]; then
    if ((__opkit_state[0] != BASHPID || ${#__opkit_stages[@]} > 32)); then __opkit_stages=(); fi
    __opkit_stages+=("${BASH_COMMAND::300}") __opkit_state[0]=$BASHPID
    builtin trap '{ __opkit_after "${PIPESTATUS[*]/%/,}" "$_"; } 2>&-' CHLD
  elif ((__opkit_state[0] == BASHPID)); then
    __opkit_after "$1"
  fi
}
__opkit_after() {
  builtin trap - CHLD
  if [[ $1 == *[1-9]*,*, && ! -o pipefail ]] && ((__opkit_state[0] == BASHPID && ++__opkit_state[1] < 200)); then
    if builtin printf '%s\0' "$1" "${__opkit_stages[@]}" '' >&217; then builtin :; fi
  fi
  __opkit_stages=() __opkit_state[0]=0
}
set -T
trap '{ __opkit_before "${PIPESTATUS[*]/%/,}" "$_"; } 2>&-' DEBUG
: "${__opkit_state[2]}"
)sh";

// After each command, zsh has the codes but not the text. It reports passing pipelines too, so that their
// order can name them.
constexpr std::string_view zsh_watch = R"sh(
ZSH_EXECUTION_STRING=${ZSH_EXECUTION_STRING#*; }
__opkit_state=(217 0)
unsetopt debug_before_cmd
TRAPDEBUG() {
  {
    local codes=${(j:,:)pipestatus[@]}
    [[ $codes == *,* && ! -o pipefail ]] || return 0
    emulate -L zsh
    if [[ ${${funcsourcetrace[2]-}#$ZSH_ARGZERO:} != */* ]] &&
      ((++__opkit_state[2] < 2000)); then
      builtin printf '%s\0\0' "$codes" >&$__opkit_state[1]
    fi
    return 0
  } 2>&-
}
)sh";

std::string_view watch_script(Dialect dialect) { return dialect == Dialect::zsh ? zsh_watch : bash_watch; }

PipeEnding ending_from(const std::vector<std::string_view>& fields) {
  PipeEnding ending{.commands = Strings(fields.begin() + 1, fields.end())};
  static const RE2 number(R"((\d{1,3}))");
  re2::StringPiece codes(fields.front());
  for (int code = 0; RE2::FindAndConsume(&codes, number, &code);) ending.codes.push_back(code);
  return ending;
}

}  // namespace

PipeWatch::PipeWatch(Dialect dialect)
    : dialect_(dialect), file_(inheritable_memory_file(watch_script(dialect), watch_descriptor)) {
  if (file_.get() != watch_descriptor) file_.reset();
}

bool PipeWatch::would_disturb(Dialect dialect, std::string_view script) {
  static const RE2 looks(
      R"(\btrap\b[^\n]*\b(DEBUG|RETURN|(SIG)?CHLD)\b|TRAPDEBUG|\btrap\s*($|[;|&)\n]|-p\b))");
  // With any trap set, zsh keeps the subshell of `(cd a && server) &`, and `kill $!` would miss the server.
  static const RE2 group_in_background(R"([)}](\s*(\d?[<>]+&?|&>+)\s*[^\s&;]+)*\s*&($|[^&>]))");
  return RE2::PartialMatch(script, looks) ||
         (dialect == Dialect::zsh && RE2::PartialMatch(script, group_in_background));
}

void PipeWatch::install(Strings& argv, std::map<std::string, std::string>& environment) const {
  if (!file_) return;
  const std::string path = fmt::format("/dev/fd/{}", watch_descriptor);
  if (dialect_ == Dialect::zsh) {
    // zsh has no variable that names a start-up file, and its errors do not quote the line.
    argv.back().insert(0, fmt::format("source {} 2>&-; ", path));
    return;
  }
  if (environment.contains("BASH_ENV")) environment["__opkit_env"] = environment["BASH_ENV"];
  environment["BASH_ENV"] = path;
  // Where it takes itself to be started by sshd, bash would read .bashrc in its place.
  argv.insert(argv.begin() + 1, "--norc");
}

std::vector<PipeEnding> PipeWatch::endings() const {
  std::string reports(64 * kib, '\0');
  const auto start = static_cast<off_t>(watch_script(dialect_).size());
  reports.resize(std::max<ssize_t>(pread(file_.get(), reports.data(), reports.size(), start), 0));
  std::vector<PipeEnding> endings;
  std::vector<std::string_view> fields;
  for (std::size_t at = 0, end = 0; (end = reports.find('\0', at)) != std::string::npos; at = end + 1) {
    if (end > at) {
      fields.push_back(std::string_view(reports).substr(at, end - at));
    } else if (!fields.empty()) {
      endings.push_back(ending_from(std::exchange(fields, {})));
    }
  }
  return endings;
}

}  // namespace opkit::shell
