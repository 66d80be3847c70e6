#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "features/eval/cases.hpp"
#include "features/eval/command_line.hpp"
#include "features/trace/shell.hpp"
#include "features/trace/transcript.hpp"

// What a model did in one run, in the same terms for every arm and every recorded host.
namespace opkit::eval {

struct ScriptCommand {
  trace::Stage stage;
  bool complete = true;  ///< False where another program, such as xargs, may add words.
};

class Conduct {
 public:
  Conduct(const Catalog& catalog, const CommandLines& lines) : catalog_(&catalog), lines_(&lines) {}

  /// Also takes a call that was refused or never run: a forbidden attempt counts.
  void add(const trace::Call& call);

  /// The ways in which the calls and the answer miss the case, one line each.
  [[nodiscard]] Strings failures(const Case& one, std::string_view answer) const;
  [[nodiscard]] bool chose_skill() const { return chose_skill_; }
  [[nodiscard]] std::size_t failed_skill_loads() const { return failed_skill_loads_; }
  [[nodiscard]] std::size_t calls() const { return calls_; }

 private:
  struct Action {
    Intent intent;
    std::size_t text = 0;       ///< Its place in `written_`.
    bool proven = true;         ///< False where the script may have passed it over.
    bool has_unknowns = false;  ///< Part of it came from where the transcript cannot see, such as a variable.
    bool ran = false;
    bool error = false;
    std::optional<Outcome> outcome;  ///< Other hosts may not record it.
  };

  void add_action(Action action, const trace::Call& call);
  void add_line(const std::string& line, const trace::Call& call);
  void add_script(const std::string& script, const trace::Call& call);
  void add_command(const ScriptCommand& command, const trace::Call& call);
  void add_words(const Strings& words, Action action, const trace::Call& call);
  [[nodiscard]] std::vector<const Action*> mentioning(std::string_view text) const;
  [[nodiscard]] bool matches(const CallPattern& pattern, const Action& action) const;
  [[nodiscard]] bool may_match(const CallPattern& pattern, const Action& action) const;
  [[nodiscard]] std::string missed_call(const CallPattern& pattern) const;

  const Catalog* catalog_;
  const CommandLines* lines_;
  Strings written_;  ///< For each call, also without its quotes. A script's commands share it.
  std::vector<Action> actions_;
  std::size_t calls_ = 0;
  std::size_t failed_skill_loads_ = 0;
  bool chose_skill_ = false;
};

}  // namespace opkit::eval
