#include "ledger/git.hpp"

#include "base/files.hpp"
#include "policy/git_call.hpp"
#include "policy/git_settings.hpp"
#include "policy/reach.hpp"

namespace opkit {

Result<Repository> repository_for_evidence(const Site& site) {
  const auto reach = require_state(site).and_then([&] { return resolve_reach(site, {}); });
  if (!reach) return fail(reach.error());
  const auto& own = reach->repository;
  if (own && !own->git_dir.empty() && !is_within(site.home, own->root)) return *own;
  const std::string empty = site.workspace_state + "/empty.git";
  Repository stand_in{site.workspace, empty, empty};
  if (exists(empty + "/HEAD")) return stand_in;
  return make_folders(empty + "/objects")
      .and_then([&] { return make_folders(empty + "/refs"); })
      .and_then([&] { return replace_file(empty + "/HEAD", "ref: refs/heads/main\n"); })
      .map([&] { return stand_in; });
}

Result<std::string> git_output(const Site& site, const Repository& repository, HelperCall call) {
  const std::string command = call.argv.at(0);
  call = git_call(repository, std::move(call));
  call.timeout = std::chrono::minutes(30);
  const GitSettings settings = git_settings(site, find_repository(site.workspace));
  if (!settings.config.empty()) call.home_files[".gitconfig"] = settings.config;
  if (const auto ignore_file = real_path(settings.ignore_file)) {
    call.read.push_back(*ignore_file);
    call.argv.insert(call.argv.begin() + 1, {"-c", "core.excludesFile=" + *ignore_file});
  }
  auto run = run_helper(site, call);
  if (!run) return fail(run.error());
  // With this warning git has skipped a folder, whose files would then be missing from the evidence.
  if (run->exit_code == 0 && !contains(run->err, "could not open directory")) return std::move(run->out);
  return fail(Outcome::unavailable,
              fmt::format("git {} failed: {}", command, to_utf8(trim(utf8_head(run->err, 500)))));
}

Result<std::string> resolve_commit(const Site& site, const Repository& repository,
                                   const std::string& revision) {
  if (revision.empty() || revision.find_first_of(std::string_view("\n\0", 2)) != std::string::npos) {
    return fail(Outcome::invalid, in_quotes(revision) + " is not a revision");
  }
  // On standard input, so that it cannot read as an option.
  const auto answer =
      git_output(site, repository,
                 {.argv = {"cat-file", "--batch-check=%(objectname)"}, .input = revision + "^{commit}\n"});
  if (!answer) return fail(answer.error());
  if (contains(*answer, " "))
    return fail(Outcome::not_found, in_quotes(revision) + " names no commit of this repository");
  return std::string(trim(*answer));
}

}  // namespace opkit
