#include "sandbox/broker/ref_tips.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "sandbox/broker/capabilities.hpp"
#include "sandbox/policy/digest_set.hpp"
#include "sandbox/policy/git_call.hpp"

namespace opkit::broker {
namespace {

// Of every worktree, since a call in one can write the others'.
Result<Strings> detached_heads(const std::string& data) {
  return list_folder(data + "/worktrees").and_then([&](const FolderEntries& worktrees) -> Result<Strings> {
    Strings files{data + "/HEAD"};
    for (const auto& worktree : worktrees)
      files.push_back(fmt::format("{}/worktrees/{}/HEAD", data, worktree.name));
    Strings heads;
    for (const auto& file : files) {
      const auto status = look_up(file);
      if (!status) return fail(status.error());
      const auto text = *status && S_ISREG((*status)->st_mode) ? read_file(file, kib) : std::string();
      if (!text) return fail(text.error());
      if (is_id(trim(*text))) heads.push_back(lower_case(trim(*text)));
    }
    return heads;
  });
}

// Also refs to missing objects, which a later call could supply. A symbolic ref counts for nothing, as it may
// lead to any file in git's folder. Nor does a ref that only one worktree sees.
Result<Strings> present_tips(const Context& context, const std::string& data) {
  const auto repository = find_repository(context.workspace);
  if (!repository || repository->git_dir.empty())
    return exists(data + "/refs") ? fail(Outcome::unavailable, data + " is damaged") : Result<Strings>();
  const FullCapabilities for_helpers;
  const auto listed = run_helper(
      context, git_call(*repository, {.argv = {"for-each-ref", "--format=%(objectname) %(refname) %(symref)"},
                                      .environment = {{"GIT_REF_PARANOIA", "1"}}}));
  if (!listed) return fail(listed.error());
  if (listed->exit_code != 0) return fail(Outcome::unavailable, listed->err);
  auto tips = detached_heads(repository->common_dir);
  for (auto line : split(listed->out, '\n')) {
    const std::string_view object = take_until(line, ' ');
    const std::string_view name = take_until(line, ' ');
    const bool is_shared = !is_within(name, "refs/worktree") && !is_within(name, "refs/bisect") &&
                           !is_within(name, "refs/rewritten");
    if (tips && line.empty() && is_shared) tips->emplace_back(object);
  }
  return tips;
}

}  // namespace

RefTips::RefTips(const Setting& setting) : setting_(setting) {
  const Context& context = setting.context;
  const bool has_data = setting.repository && !setting.repository->git_dir.empty();
  data_ = has_data ? setting.repository->common_dir : join_path(context.workspace, ".git");
  if (!context.state.empty()) folder_ = fmt::format("{}/tips/{}", context.state, digest(data_).substr(0, 20));
}

Fd RefTips::take_turn() const {
  Fd lock =
      !folder_.empty() && make_folders(folder_ + "/marks") ? Fd::open(folder_, O_RDONLY | O_DIRECTORY) : Fd();
  if (lock && flock(lock.get(), LOCK_EX) != 0) lock.reset();
  return lock;
}

void RefTips::sort_new_tips() {
  const auto marks = list_folder(folder_ + "/marks");
  if (!marks) return;
  Strings ended;
  for (const auto& mark : *marks) {
    const std::string path = join_path(folder_ + "/marks", mark.name);
    if (flock(Fd::open(path, O_RDONLY).get(), LOCK_EX | LOCK_NB) == 0) ended.push_back(path);
  }
  if (!marks->empty() && ended.empty()) return;
  DigestSet users(folder_ + "/user");
  DigestSet confined(folder_ + "/confined");
  auto tips = present_tips(setting_.context, data_);
  if (!tips || !users.all() || !confined.all()) return;
  std::erase_if(*tips, [&](const std::string& tip) { return users.has(tip) || confined.has(tip); });
  if (!(marks->empty() ? users : confined).add(*tips)) return;
  for (const auto& path : ended) unlink(path.c_str());
}

int RefTips::begin_writing() {
  if (mark_ || folder_.empty()) return 0;
  const Fd turn = take_turn();
  if (!turn) return errno;
  sort_new_tips();
  Fd mark = Fd::open(fmt::format("{}/marks/{}", folder_, random_id()), O_WRONLY | O_CREAT | O_EXCL);
  if (!mark || flock(mark.get(), LOCK_EX) != 0) return errno;
  mark_ = std::move(mark);
  return 0;
}

void RefTips::end_writing() {
  if (!mark_) return;
  flock(mark_.get(), LOCK_UN);
  mark_.reset();
  if (const Fd turn = take_turn()) sort_new_tips();
}

Strings RefTips::users_tips() {
  const Fd turn = take_turn();
  if (!turn) return {};
  sort_new_tips();
  DigestSet users(folder_ + "/user");
  const auto tips = users.all();
  return tips ? Strings((*tips)->begin(), (*tips)->end()) : Strings();
}

}  // namespace opkit::broker
