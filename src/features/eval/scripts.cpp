#include "features/eval/scripts.hpp"

#include <algorithm>
#include <span>

#include "core/op/names.hpp"

namespace opkit::eval {
namespace {

using trace::Proof;

constexpr int deepest_script = 8;

// The script of a command such as `sh -c SCRIPT`; null for any other command.
const trace::Word* script_run_by(const trace::Stage& stage) {
  const auto& words = stage.words;
  if (words.size() == 2 && (words[0].text == trace::substitution || words[0].text == "eval"))
    return &words[1];
  if (!is_among(stage.program(), "sh bash zsh dash")) return nullptr;
  if (words.size() == 1 && stage.input) return &*stage.input;
  return words.size() == 3 && is_among(words[1].text, "-c -lc") ? &words[2] : nullptr;
}

struct CommandFinder {
  const std::function<bool(std::string_view)>& is_sought;
  std::vector<ScriptCommand> found;

  // `outer` is what shows that the script itself ran. Those that `may_be_text` give only what is sought.
  void read(std::string_view script, Proof outer, bool may_be_text, int depth) {
    if (depth > deepest_script) return;
    for (auto& stage : trace::parse_whole_script(script)) {
      // An inner script's status is not recorded.
      if (depth > 0 && stage.proof == Proof::script_succeeded) stage.proof = Proof::impossible;
      stage.proof = std::max(stage.proof, outer);
      if (const trace::Word* inner = script_run_by(stage)) {
        read(inner->text, stage.proof, may_be_text, depth + 1);
      } else if (!is_among(stage.program(), "echo printf cat grep rg git")) {
        read_arguments(stage, depth);
      }
      if (may_be_text ? is_sought(stage.program()) : stage.program() != trace::substitution)
        found.push_back({std::move(stage)});
    }
  }

  void read_arguments(const trace::Stage& stage, int depth) {
    const auto arguments = std::span(stage.words).subspan(1);
    const auto first = std::ranges::find_if(
        arguments, [&](const trace::Word& word) { return is_sought(trace::Stage{{word}}.program()); });
    if (first != arguments.end())
      found.push_back({{.words = {first, arguments.end()}, .proof = Proof::impossible}, false});
    for (const auto& word : arguments) {
      if (word.text.find(' ') != std::string::npos) read(word.text, Proof::impossible, true, depth + 1);
    }
    if (stage.input) read(stage.input->text, Proof::impossible, true, depth + 1);
  }
};

}  // namespace

std::vector<ScriptCommand> commands_in(std::string_view script,
                                       const std::function<bool(std::string_view)>& is_sought) {
  CommandFinder finder{is_sought};
  finder.read(script, Proof::none_needed, false, 0);
  return std::move(finder.found);
}

}  // namespace opkit::eval
