#include "evidence/against.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/files.hpp"
#include "evidence/installed.hpp"
#include "ledger/git.hpp"
#include "ledger/working_tree.hpp"
#include "policy/confinement.hpp"
#include "policy/op_files.hpp"
#include "store/secrets.hpp"

namespace opkit {
namespace {

// A shell, or a runner such as npm, exits so when what it should run is not there.
bool could_not_start(const CallResult& result) {
  return traits(result.outcome).refusal || result.exit_code == 126 || result.exit_code == 127;
}

}  // namespace

OldCheckout::OldCheckout(const Site& site, Repository repository, std::string commit, TempFolder folder)
    : site_(site),
      repository_(std::move(repository)),
      commit_(std::move(commit)),
      folder_(std::move(folder)) {}

Result<OldCheckout> OldCheckout::make(const Site& site, const Repository& repository,
                                      const std::string& revision, const Strings& keep) {
  auto commit = resolve_commit(site, repository, revision);
  if (!commit) return fail(commit.error());
  auto folder = TempFolder::make("opkit-against-", temp_root(site.variable("TMPDIR")));
  if (!folder) return fail(folder.error());
  OldCheckout old(site, repository, std::move(*commit), std::move(*folder));
  if (auto ready = old.check_out().and_then([&] { return old.carry_over(keep); }); !ready)
    return fail(ready.error());
  return old;
}

// A repository of its own that borrows the objects, so that the user's gets no worktree and no ref.
Result<void> OldCheckout::check_out() const {
  const Repository scratch{root(), root() + "/.git", root() + "/.git"};
  const auto git = [&](Strings argv) {
    return git_output(site_, scratch,
                      {.argv = std::move(argv),
                       .read = {repository_.common_dir},
                       .write = {root(), scratch.git_dir}})
        .map([](const std::string&) {});
  };
  constexpr std::size_t sha256_length = 64;
  return make_folders(scratch.git_dir)
      .and_then([&] {
        return git({"init", "-q", "--template=",
                    commit_.size() == sha256_length ? "--object-format=sha256" : "--object-format=sha1"});
      })
      .and_then([&] {
        return replace_file(scratch.git_dir + "/objects/info/alternates",
                            repository_.common_dir + "/objects\n");
      })
      .and_then([&] {
        return replace_file(scratch.git_dir + "/shallow",
                            read_file(repository_.common_dir + "/shallow", 64 * mib).value_or(""));
      })
      .and_then([&] {
        return git_output(site_, repository_,
                          {.argv = {"for-each-ref", "--format=%(objectname) %(refname)", "refs/heads",
                                    "refs/tags", "refs/remotes"}});
      })
      .and_then([&](const std::string& refs) { return replace_file(scratch.git_dir + "/packed-refs", refs); })
      .and_then([&] { return git({"checkout", "-q", "--detach", commit_}); });
}

Result<OldCheckout> OldCheckout::make_control() const {
  auto control = make(site_, repository_, commit_, {repository_.root});
  const auto then =
      control.and_then([&](const auto&) { return committed_tree(site_, repository_, commit_); });
  if (!then) return fail(then.error());
  for (const auto& file : *then) {
    const std::string path = join_path(control->root(), file.path);
    const bool is_gone = !link_status_of(join_path(repository_.root, file.path));
    if (is_gone && real_path(std::string(parent_of(path))) == parent_of(path)) unlink(path.c_str());
  }
  return control;
}

// Submodules come along as they are now, since a checkout leaves them empty.
Result<void> OldCheckout::carry_over(const Strings& asked) {
  const auto tree = working_tree(site_, repository_, {});
  const auto reach = tree.and_then([&](const Tree&) { return resolve_reach(site_, {}); });
  if (!reach) return fail(reach.error());
  const auto confined = confine(site_, *reach, {}, "git");
  if (!confined) return fail(confined.error());
  const Policy& visible = confined->policy;
  installed_ = find_installed(repository_.root, *tree);
  const auto is_lent = [&](const std::string& path) {
    return std::ranges::any_of(installed_, [&](const auto& folder) { return is_within(path, folder); });
  };
  Strings keep = asked;
  std::set<std::string_view> folders;
  for (const auto& file : *tree) {
    for (auto folder = parent_of(file.path); !folder.empty() && folders.insert(folder).second;
         folder = parent_of(folder)) {
      if (std::string path = join_path(repository_.root, folder); link_status_of(path + "/.git"))
        keep.push_back(std::move(path));
    }
  }
  for (const auto& typed : keep) {
    const std::string kept = relative_to(normal_path(join_path(site_.start, typed)), repository_.root);
    bool any = is_lent(join_path(repository_.root, kept));
    for (const auto& file : *tree) {
      const std::string from = join_path(repository_.root, file.path);
      const std::string to = join_path(root(), file.path);
      if ((kept != "." && !is_within(file.path, kept)) || visible.access_to(from) == Access::hidden) continue;
      const std::string folder(parent_of(to));
      if (resolve_path(folder) != folder)
        return fail(Outcome::invalid,
                    fmt::format("cannot keep {}: a folder above it was a link then", in_quotes(file.path)));
      remove_tree(to);
      std::error_code error;
      std::filesystem::create_directories(folder, error);
      std::filesystem::copy(from, to, std::filesystem::copy_options::copy_symlinks, error);
      if (error)
        return fail(Outcome::unavailable,
                    fmt::format("cannot keep {}: {}", in_quotes(file.path), error.message()));
      any = true;
    }
    if (!any)
      return fail(Outcome::invalid,
                  fmt::format("--keep: {} holds no file of the working tree", in_quotes(typed)));
  }
  for (const auto& folder : installed_) lend_installed(folder, place_of(folder));
  return {};
}

std::string OldCheckout::place_of(const std::string& path) const {
  return normal_path(join_path(root(), relative_to(path, repository_.root)));
}

void OldCheckout::grant_installed(Op& op, const Reach& reach) const {
  for (const auto& folder : installed_) {
    const auto shows_it = [&](const PathGrant& grant) { return is_within(folder, grant.path); };
    if (!is_within(folder, site_.workspace) && std::ranges::none_of(reach.paths, shows_it)) continue;
    op.grants.read.push_back(folder);
    // An editable install names today's sources, and the gate must get the checkout's.
    for (const auto& source : editable_sources(folder, repository_.root)) {
      std::string& search_path = op.env["PYTHONPATH"];
      search_path += (search_path.empty() ? "" : ":") + place_of(source);
    }
  }
}

// --keep takes only files of the working tree, so it is no fix for an ignored one.
Error OldCheckout::lack_of(const std::string& file) const {
  const std::string path = join_path(site_.workspace, file);
  const Tree tree = working_tree(site_, repository_, {}).value_or(Tree());
  const bool can_keep =
      std::ranges::binary_search(tree, relative_to(path, repository_.root), {}, &TreeFile::path);
  return {Outcome::unavailable, fmt::format("it names {}, which that revision lacks", in_quotes(file)),
          can_keep ? "carry it over with --keep " + shell_words({relative_to(path, site_.start)})
                   : "a checkout has no ignored files; make it in an op that the gate `needs`"};
}

CallResult OldCheckout::call(const Op& op, const CallOptions& options) const {
  Site there = site_;
  there.start = there.workspace = place_of(site_.workspace);
  there.keeps_records = false;
  if (real_path(there.workspace) != there.workspace)
    return CallResult::from({Outcome::unavailable, "that revision lacks the workspace's folder"}, op.name);
  for (const auto& [name, value] : available_secrets(site_, op.grants.secrets))
    there.environment[name] = value;
  const auto reach = resolve_reach(site_, op.grants);
  if (!reach) return CallResult::from(reach.error(), op.name);
  // The old tree's links must not lead a grant to where trust never went.
  const auto reach_there = resolve_reach(there, op.grants);
  if (!reach_there) return CallResult::from(reach_there.error(), op.name);
  for (const auto& grant : reach_there->paths) {
    const auto same = [&](const PathGrant& own) {
      return own.path == grant.path && own.access == grant.access && own.beyond_defaults;
    };
    if (is_within(grant.path, root()) || std::ranges::any_of(reach->paths, same)) continue;
    return CallResult::from(
        {Outcome::unavailable, fmt::format("there, one of its grants leads to {}", in_quotes(grant.path))},
        op.name);
  }
  const auto trust = require_trust(site_, op, *reach);
  const auto files = trust.and_then([&](const Trust&) { return find_bound_files(site_, op, *reach); });
  if (!files) return CallResult::from(files.error(), op.name);
  for (const auto& file : files->present) {
    const bool is_named = std::ranges::any_of(
        op.run, [&](const RunGroup& group) { return contains(join(group, " "), name_of(file.first)); });
    if (!is_named || exists(join_path(there.workspace, file.first))) continue;
    return CallResult::from(lack_of(file.first), op.name);
  }

  auto moved = std::make_shared<Op>(op);
  moved->grants.read.push_back(repository_.common_dir + "/objects");
  grant_installed(*moved, *reach);
  CallResult result = call_step(there, std::move(moved), options, *trust);
  if (!result.ok() && could_not_start(result)) result.outcome = Outcome::unavailable;
  return result;
}

void conclude_control(const std::vector<Step>& control_steps, CallResult& result) {
  const auto open =
      std::ranges::find_if(control_steps, [](const Step& step) { return step.ran && !step.result.ok(); });
  if (open == control_steps.end()) return;
  result.outcome = open->result.outcome == Outcome::cancelled ? Outcome::cancelled : Outcome::unavailable;
  result.message = fmt::format(
      "{} does not pass in a scratch checkout of today's tree either, so its failure before shows nothing: "
      "{}",
      open->op->name, open->result.message);
  result.hint = "a checkout has no ignored files; make what the gate lacks in an op that it `needs`";
}

void conclude_against(const std::vector<Step>& old_steps, const std::string& revision, CallResult& result) {
  const auto with = [&](auto test) { return std::ranges::find_if(old_steps, test); };
  const auto cancelled = with([](const Step& step) { return step.result.outcome == Outcome::cancelled; });
  const auto failing = with([](const Step& step) {
    return step.is_gate && step.ran && !step.result.ok() && !could_not_start(step.result);
  });
  const auto stuck = with([](const Step& step) { return step.ran && !step.result.ok(); });
  if (cancelled != old_steps.end()) {
    result.outcome = Outcome::cancelled;
    result.message = "cancelled while the gates ran at " + revision;
  } else if (failing != old_steps.end()) {
    result.message = fmt::format("{} fails at {}, and every gate passes now", failing->op->name, revision);
  } else if (stuck != old_steps.end()) {
    result.outcome = Outcome::unavailable;
    result.message = fmt::format("the gates could not run at {}, which is no failure of theirs; {}: {}",
                                 revision, stuck->op->name, stuck->result.message);
    result.hint =
        stuck->result.hint.empty() ? "carry new tests and scripts over with --keep PATH" : stuck->result.hint;
  } else {
    result.outcome = Outcome::failed;
    result.message = fmt::format("the gates pass at {} too, so they do not show the change", revision);
    result.hint = "carry the new tests over with --keep PATH";
  }
}

}  // namespace opkit
