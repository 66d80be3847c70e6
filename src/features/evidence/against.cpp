#include "features/evidence/against.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "call/ledger/as_committed.hpp"
#include "call/ledger/git.hpp"
#include "call/ledger/working_tree.hpp"
#include "core/base/files.hpp"
#include "core/store/secrets.hpp"
#include "features/evidence/installed.hpp"
#include "sandbox/policy/confinement.hpp"
#include "sandbox/policy/git_settings.hpp"
#include "sandbox/policy/op_files.hpp"

namespace opkit {
namespace {

// A shell, or a runner such as npm, exits so when what it should run is not there.
bool could_not_start(const CallResult& result) {
  return traits(result.outcome).refusal || result.exit_code == 126 || result.exit_code == 127;
}

// The user's own repository writes the files, with its filters and attributes, but to another index and tree.
Result<void> write_files(const Site& site, const Repository& from, const std::string& commit,
                         const std::string& place) {
  Strings settings{"core.sparseCheckout=false", "core.splitIndex=false", "index.sparse=false",
                   "submodule.recurse=false"};
  // Each of these could make Git LFS leave a pointer in place of a file.
  if (is_folder(from.common_dir + "/lfs")) {
    settings.insert(settings.end(),
                    {fmt::format("filter.lfs.process={}", lfs_filter_with_own_objects),
                     "lfs.fetchinclude=", "lfs.fetchexclude=", "lfs.skipdownloaderrors=false"});
  }
  HelperCall call{.write = {place}, .environment = {{"GIT_INDEX_FILE", place + "/.git/index"}}};
  for (auto& setting : settings) call.argv.insert(call.argv.end(), {"-c", std::move(setting)});
  call.argv.insert(call.argv.end(), {"read-tree", "--reset", "-u", commit});
  const auto written = git_output(site, {place, from.git_dir, from.common_dir, from.borrowed},
                                  std::move(call), GitSuccess::no_complaint);
  if (written) return {};
  return fail(
      Outcome::unavailable, "that revision cannot be checked out whole: " + written.error().message,
      fmt::format("opkit uses no network, and runs git's filters confined; `git -C {} archive {} >/dev/null` "
                  "fetches what a partial clone or Git LFS lacks",
                  shell_words({from.root}), commit));
}

// A repository of its own that borrows the objects, so that the user's gets no worktree and no ref.
Result<void> make_scratch_repository(const Site& site, const Repository& from, const std::string& commit,
                                     const std::string& place) {
  const std::string git_dir = place + "/.git";
  constexpr std::size_t sha256_length = 64;
  return make_folders(git_dir)
      .and_then([&] {
        return git_output(
            site, {place, git_dir, git_dir},
            {.argv = {"init", "-q", "--template=",
                      commit.size() == sha256_length ? "--object-format=sha256" : "--object-format=sha1"},
             .write = {place, git_dir},
             .environment = {{"GIT_DEFAULT_REF_FORMAT", "files"}}});
      })
      .and_then(
          [&](const std::string&) { return read_file_or_nothing(from.common_dir + "/shallow", 64 * mib); })
      .and_then([&](const std::string& shallow) { return replace_file(git_dir + "/shallow", shallow); })
      .and_then(
          [&] { return replace_file(git_dir + "/objects/info/alternates", from.common_dir + "/objects\n"); })
      .and_then([&] {
        return git_output(site, from,
                          {.argv = {"for-each-ref", "--format=%(objectname) %(refname)", "refs/heads",
                                    "refs/tags", "refs/remotes"}});
      })
      .and_then([&](const std::string& refs) { return replace_file(git_dir + "/packed-refs", refs); })
      .and_then([&] { return replace_file(git_dir + "/HEAD", commit + '\n'); });
}

}  // namespace

OldCheckout::OldCheckout(const Site& site, Repository repository, std::string commit, TempFolder folder)
    : site_(site),
      repository_(std::move(repository)),
      commit_(std::move(commit)),
      folder_(std::move(folder)) {}

Result<OldCheckout> OldCheckout::make(const Site& site, const Repository& repository,
                                      const std::string& revision, const Strings& keep) {
  auto old = as_it_was(site, repository, revision);
  if (auto ready = old.and_then([&](OldCheckout& made) { return made.carry_over(keep, {}); }); !ready)
    return fail(ready.error());
  return old;
}

Result<OldCheckout> OldCheckout::as_it_was(const Site& site, const Repository& repository,
                                           const std::string& revision) {
  auto commit = resolve_commit(site, repository, revision);
  if (!commit) return fail(commit.error());
  auto folder = TempFolder::make("opkit-against-", temp_root(site.variable("TMPDIR")));
  if (!folder) return fail(folder.error());
  OldCheckout old(site, repository, std::move(*commit), std::move(*folder));
  const auto ready = old.check_out(repository, old.commit_);
  if (!ready) return fail(ready.error());
  return old;
}

Result<void> OldCheckout::check_out(const Repository& from, const std::string& commit) {
  const std::string place = place_of(from.root);
  const auto listing = make_scratch_repository(site_, from, commit, place)
                           .and_then([&] { return write_files(site_, from, commit, place); })
                           .and_then([&] { return list_commit(site_, from, commit); });
  if (!listing) return fail(listing.error());
  objects_.push_back(from.common_dir + "/objects");
  objects_.insert(objects_.end(), from.borrowed.begin(), from.borrowed.end());
  for (const auto& file : listing->files) {
    if (!link_status_of(join_path(place, file.path)))
      return fail(Outcome::unavailable,
                  "that revision cannot be checked out whole: git left out " + in_quotes(file.path));
  }
  for (const auto& [path, its_commit] : listing->submodules) {
    const std::string today = join_path(from.root, path);
    if (const auto submodule = repository_at(today)) {
      if (auto done = check_out(*submodule, its_commit); !done) return done;
    } else if (const auto entries = list_folder(today); !is_folder(today) || !entries || !entries->empty()) {
      // One that is left empty today is left empty there too.
      return fail(Outcome::unavailable,
                  fmt::format("that revision has a submodule in {}, and the working tree has none there",
                              in_quotes(path)));
    }
  }
  return {};
}

// Files that have not changed stay as git wrote them, so the control also shows whether it wrote them right.
Result<OldCheckout> OldCheckout::make_control() const {
  auto control = as_it_was(site_, repository_, commit_);
  const auto then =
      control.and_then([&](const auto&) { return committed_tree(site_, repository_, commit_); });
  const auto tree = then.and_then([&](const Tree&) { return working_tree(site_, repository_, {}); });
  const auto now = tree.and_then([&](const Tree& files) { return as_committed(site_, repository_, files); });
  if (!now) return fail(now.error());
  Tree changed;
  for (auto& name : differing_paths(*then, now->tree, Difference::content)) {
    const std::string path = join_path(control->root(), name);
    if (real_path(std::string(parent_of(path))) == parent_of(path)) unlink(path.c_str());
    if (std::ranges::binary_search(*tree, name, {}, &TreeFile::path)) changed.push_back({std::move(name)});
  }
  if (auto ready = control->carry_over({}, changed); !ready) return fail(ready.error());
  return control;
}

Result<void> OldCheckout::copy_files(const Tree& files) const {
  for (const auto& file : files) {
    const std::string from = join_path(repository_.root, file.path);
    const std::string to = join_path(root(), file.path);
    if (visible_.access_to(from) == Access::hidden) continue;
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
  }
  return {};
}

// A nested repository that the revision does not record comes along as it is now.
Result<void> OldCheckout::carry_over(const Strings& asked, const Tree& also) {
  const auto tree = working_tree(site_, repository_, {});
  const auto reach = tree.and_then([&](const Tree&) { return resolve_reach(site_, {}); });
  if (!reach) return fail(reach.error());
  const auto confined = confine(site_, *reach, {}, "git");
  if (!confined) return fail(confined.error());
  visible_ = confined->policy;
  if (auto copied = copy_files(also); !copied) return copied;
  installed_ = find_installed(repository_.root, *tree);
  const auto is_lent = [&](const std::string& path) {
    return std::ranges::any_of(installed_, [&](const auto& folder) { return is_within(path, folder); });
  };
  Strings keep = asked;
  std::set<std::string_view> folders;
  for (const auto& file : *tree) {
    for (auto folder = parent_of(file.path); !folder.empty() && folders.insert(folder).second;
         folder = parent_of(folder)) {
      if (std::string path = join_path(repository_.root, folder);
          link_status_of(path + "/.git") && !exists(place_of(path) + "/.git"))
        keep.push_back(std::move(path));
    }
  }
  for (const auto& typed : keep) {
    const std::string kept = relative_to(normal_path(join_path(site_.start, typed)), repository_.root);
    Tree files;
    std::ranges::copy_if(*tree, std::back_inserter(files), [&](const TreeFile& file) {
      return (kept == "." || is_within(file.path, kept)) &&
             visible_.access_to(join_path(repository_.root, file.path)) != Access::hidden;
    });
    if (auto copied = copy_files(files); !copied) return copied;
    if (files.empty() && !is_lent(join_path(repository_.root, kept)))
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

CallResult OldCheckout::call(const Op& op, const CallSettings& options) const {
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
  moved->grants.read.insert(moved->grants.read.end(), objects_.begin(), objects_.end());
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
