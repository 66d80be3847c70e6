#include <array>

#include "surfaces/cli/completion.hpp"

// An answer holds a manifest's text, so no script may expand it (as `compgen -W` would). Each asks the opkit
// on PATH and not the typed one, which may be any program that a checkout has named so.
namespace opkit::cli {
namespace {

constexpr std::string_view bash_script = R"script(# bash completion for opkit
_opkit() {
  local typed=${COMP_LINE:0:COMP_POINT} kind current word kept
  COMPREPLY=()
  {
    IFS=$'\t' read -r kind current
    # bash replaces only what follows an open quote, or else the last = or :.
    kept=${current%"${current##*[=:]}"}
    [[ $current != *"$2" ]] || kept=${current%"$2"}
    while IFS=$'\t' read -r word _; do
      word=${word#"$kept"}
      if [[ ${typed%"$2"} != *[\"\'] ]]; then
        printf -v word %q "$word"
      elif [[ $word == *[\"\'\$\`\\!]* ]]; then
        continue
      fi
      COMPREPLY+=("$word")
    done
  } < <(command opkit complete -- "$typed" 2>/dev/null)
  case $kind in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    programs)
      compopt -o default
      [[ $current == */* ]] || mapfile -t COMPREPLY < <(compgen -c -- "$current")
      ;;
  esac
}
complete -F _opkit opkit
)script";

constexpr std::string_view zsh_script = R"script(#compdef opkit
_opkit() {
  local line word
  local -a lines offers
  lines=("${(@f)$(command opkit complete -- "${(j: :)words[1,CURRENT]}" 2>/dev/null)}")
  [[ $lines[1] == words* ]] || compset -P 1 '-*='
  case ${lines[1]%%$'\t'*} in
    files) _files ;;
    folders) _files -/ ;;
    programs) _command_names -e ;;
    words)
      for line in "${(@)lines[2,-1]}"; do
        word=${${${line%%$'\t'*}//\\/\\\\}//:/\\:}
        line=${line#*$'\t'}
        offers+=("$word${line:+:$line}")
      done
      _describe opkit offers
      ;;
    *) return 1 ;;
  esac
}
if [[ $funcstack[1] == _opkit ]]; then _opkit "$@"; else compdef _opkit opkit; fi
)script";

constexpr std::string_view fish_script = R"script(# fish completion for opkit
function __opkit_complete
    command -q opkit; or return
    set -l lines (command opkit complete -- (commandline -cp | string collect) 2>/dev/null)
    set -l head (string split -m 1 \t -- $lines[1] '')
    switch "$head[1]"
        case words
            set -q lines[2]; and printf '%s\n' $lines[2..]
        case files
            complete -C "__opkit_no_such_command "(commandline -ct)
        case folders
            __fish_complete_directories (commandline -ct) ''
        case programs
            complete -C (commandline -ct | string collect --allow-empty)
    end
end
complete -c opkit -e
complete -c opkit -f -a '(__opkit_complete)'
)script";

}  // namespace

std::span<const ShellScript> completion_scripts() {
  static constexpr auto scripts =
      std::to_array<ShellScript>({{"bash", bash_script}, {"zsh", zsh_script}, {"fish", fish_script}});
  return scripts;
}

}  // namespace opkit::cli
