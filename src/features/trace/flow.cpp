#include "features/trace/flow.hpp"

#include <algorithm>
#include <utility>

#include "core/base/scanning.hpp"

namespace opkit::trace {

void Flow::add_syntax(std::string_view word) {
  const bool in_subshell = !blocks_.empty() && blocks_.back().is_subshell;
  if (word == "&&") {
    next_ = std::max(next_, after_cd_ ? Proof::no_cd_failed : Proof::script_succeeded);
  } else if (is_one_of(word, {"||", "()", "function"})) {
    next_ = Proof::impossible;
  } else if (is_one_of(word, {";", "&"}) || (word == "\n" && !awaits_command_)) {
    next_ = blocks_.empty() ? Proof::none_needed : blocks_.back().inside;
    list_ended_ = true;
  } else if (is_one_of(word, {"(", "{", "if", "for", "select", "while", "until", "case"})) {
    blocks_.push_back({next_, word == "case" ? Proof::impossible : next_, word == "("});
    next_ = blocks_.back().inside;
  } else if (is_one_of(word, {"then", "do"}) && !blocks_.empty()) {
    next_ = blocks_.back().inside = Proof::impossible;
  } else if (word == ")" ? in_subshell : is_one_of(word, {"}", "fi", "done", "esac"}) && !blocks_.empty()) {
    next_ = blocks_.back().outside;
    blocks_.pop_back();
    block_ended_ = true;
    after_cd_ = false;
  }
  if (is_one_of(word, {"||", "&"}) || (word == "|" && block_ended_)) deciding_from_ = commands_.size();
  awaits_command_ |= is_one_of(word, {"&&", "||", "|", "()"});
}

void Flow::add_command(std::string_view program, std::string_view first_argument) {
  if (std::exchange(list_ended_, false)) deciding_from_ = commands_.size();
  commands_.push_back({next_, after_exit_});
  after_cd_ = program == "cd";
  awaits_command_ = block_ended_ = false;
  if (program == "exit") {
    const bool fails = !first_argument.empty() && first_argument != "0" && is_digit(first_argument.front());
    after_exit_ = std::max(after_exit_, fails ? Proof::script_succeeded : Proof::impossible);
  } else if (program == "set" && first_argument.starts_with("-e")) {
    after_exit_ = std::max(after_exit_, Proof::script_succeeded);
  }
}

std::vector<Proof> Flow::proofs() const {
  std::vector<Proof> all;
  for (const auto& [by_branch, by_exit] : commands_) {
    const bool overruled = by_branch == Proof::script_succeeded && all.size() < deciding_from_;
    all.push_back(overruled ? Proof::impossible : std::max(by_branch, by_exit));
  }
  return all;
}

}  // namespace opkit::trace
