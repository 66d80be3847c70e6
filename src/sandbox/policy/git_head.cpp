#include "sandbox/policy/git_head.hpp"

#include "sandbox/policy/git_call.hpp"
#include "sandbox/policy/memo.hpp"

namespace opkit {

std::optional<std::string> checked_out_commit(const Context& context, const Repository& repository) {
  if (auto head = head_commit(repository); head || !has_reftable(repository)) return head;
  auto answers = current_answers(context, "head", repository.git_dir);
  if (!answers) {
    Memo memo;
    for (const auto& folder : {repository.git_dir, repository.common_dir})
      memo.add_source(folder + "/reftable/tables.list");
    const auto asked =
        run_helper(context, git_call(repository, {.argv = {"rev-parse", "-q", "--verify", "HEAD"}}));
    if (!asked || asked->exit_code > 1) return std::nullopt;
    if (asked->exit_code == 0) memo.answers.emplace_back(trim(asked->out));
    save_memo(context, "head", repository.git_dir, memo);
    answers = std::move(memo.answers);
  }
  return answers->empty() ? std::nullopt : std::optional(answers->front());
}

}  // namespace opkit
