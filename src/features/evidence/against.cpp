#include "features/evidence/against.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "call/ledger/as_committed.hpp"
#include "call/ledger/git.hpp"
#include "call/ledger/working_tree.hpp"
#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/op/names.hpp"
#include "core/store/secrets.hpp"
#include "sandbox/policy/confinement.hpp"
#include "sandbox/policy/git_settings.hpp"
#include "sandbox/policy/op_files.hpp"

namespace opkit {
namespace {

// The packages that a project has installed, which no checkout holds and most gates need.

bool is_installed(const std::string& folder) {
  return name_of(folder) == "node_modules" || exists(folder + "/pyvenv.cfg");
}

// Entry by entry, so that a monorepo's relative links lead to the checkout's own packages, and tools can
// make their caches.
void lend_entries(const std::string& from, const std::string& to) {
  if (!make_folders(to)) return;
  for (const auto& entry : readable_entries(from)) {
    if (is_one_of(entry.name, {".cache", ".vite", ".vite-temp", ".tmp"})) continue;
    const std::string source = join_path(from, entry.name);
    const std::string target = join_path(to, entry.name);
    std::error_code skipped;
    if (entry.type == EntryType::link) {
      std::filesystem::copy_symlink(source, target, skipped);
    } else if (entry.type == EntryType::folder && (entry.name == ".bin" || entry.name.starts_with('@'))) {
      lend_entries(source, target);
    } else {
      std::filesystem::create_symlink(source, target, skipped);
    }
  }
}

// The node_modules folders and Python environments beside the files of `tree`, as paths below `root`.
Strings find_installed(const std::string& root, const Tree& tree) {
  std::set<std::string> folders{root};
  for (const auto& file : tree) {
    std::string_view folder = parent_of(file.path);
    while (!folder.empty() && folders.insert(join_path(root, folder)).second) folder = parent_of(folder);
  }
  std::set<std::string> found;
  for (const auto& folder : folders) {
    // One that is not ignored is part of the tree, and so is all within it.
    if (found.contains(folder) || contains(relative_to(folder, root), "node_modules/") ||
        real_path(folder) != folder) {
      continue;
    }
    for (const auto& entry : readable_entries(folder)) {
      std::string path = join_path(folder, entry.name);
      if (entry.type == EntryType::folder && is_installed(path)) found.insert(std::move(path));
    }
  }
  return {found.begin(), found.end()};
}

// Makes `from` usable at `to` without copying it. Does nothing where `to` is taken or has no folder.
void lend_installed(const std::string& from, const std::string& to) {
  if (const std::string folder(parent_of(to)); real_path(folder) != folder || link_status_of(to)) return;
  if (name_of(from) == "node_modules") {
    lend_entries(from, to);
  } else {
    std::ignore = symlink(from.c_str(), to.c_str());
  }
}

// The folders within `root` that an environment's editable installs import from.
Strings editable_sources(const std::string& environment, const std::string& root) {
  Strings sources;
  for (const auto& python : readable_entries(environment + "/lib")) {
    const std::string packages = fmt::format("{}/lib/{}/site-packages", environment, python.name);
    for (const auto& entry : readable_entries(packages)) {
      if (!entry.name.ends_with(".pth")) continue;
      const std::string text = read_file(join_path(packages, entry.name), mib).value_or("");
      for (const auto line : split(text, '\n')) {
        const auto path = line.starts_with('/') ? real_path(std::string(trim(line))) : std::nullopt;
        if (path && is_within(*path, root) && !is_within(*path, environment)) sources.push_back(*path);
      }
    }
  }
  return sources;
}

// A shell, or a runner such as npm, exits so when what it should run is not there.
bool could_not_start(const CallResult& result) {
  return traits(result.outcome).refusal || result.exit_code == 126 || result.exit_code == 127;
}

// Checks out with the user's repository, for its filters and attributes, but into another index and folder.
Result<void> write_files(const Context& context, const Repository& from, const std::string& commit,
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
  const auto written = git_output(context, {place, from.git_dir, from.common_dir, from.borrowed},
                                  std::move(call), GitSuccess::no_complaint);
  if (written) return {};
  return fail(
      Outcome::unavailable, "that revision cannot be checked out whole: " + written.error().message,
      fmt::format("opkit uses no network, and runs git's filters confined; `git -C {} archive {} >/dev/null` "
                  "fetches what a partial clone or Git LFS lacks",
                  shell_words({from.root}), commit));
}

// A repository of its own that borrows the objects, so that the user's gets no worktree and no ref.
Result<void> make_scratch_repository(const Context& context, const Repository& from,
                                     const std::string& commit, const std::string& place) {
  const std::string git_dir = place + "/.git";
  constexpr std::size_t sha256_length = 64;
  return make_folders(git_dir)
      .and_then([&] {
        return git_output(
            context, {place, git_dir, git_dir},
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
        return git_output(context, from,
                          {.argv = {"for-each-ref", "--format=%(objectname) %(refname)", "refs/heads",
                                    "refs/tags", "refs/remotes"}});
      })
      .and_then([&](const std::string& refs) { return replace_file(git_dir + "/packed-refs", refs); })
      .and_then([&] { return replace_file(git_dir + "/HEAD", commit + '\n'); });
}

Result<void> write_commit(Checkout& checkout, const Repository& from, const std::string& commit) {
  const std::string place = checkout.view.place_of(from.root);
  const auto listing = make_scratch_repository(checkout.context, from, commit, place)
                           .and_then([&] { return write_files(checkout.context, from, commit, place); })
                           .and_then([&] { return list_commit(checkout.context, from, commit); });
  if (!listing) return fail(listing.error());
  checkout.objects.push_back(from.common_dir + "/objects");
  checkout.objects.insert(checkout.objects.end(), from.borrowed.begin(), from.borrowed.end());
  for (const auto& file : listing->files) {
    if (!link_status_of(join_path(place, file.path)))
      return fail(Outcome::unavailable,
                  "that revision cannot be checked out whole: git left out " + in_quotes(file.path));
  }
  for (const auto& [path, its_commit] : listing->submodules) {
    const std::string today = join_path(from.root, path);
    if (const auto submodule = repository_at(today)) {
      if (auto done = write_commit(checkout, *submodule, its_commit); !done) return done;
    } else if (const auto entries = list_folder(today); !is_folder(today) || !entries || !entries->empty()) {
      // Only a submodule that is not checked out today may stay empty.
      return fail(Outcome::unavailable,
                  fmt::format("that revision has a submodule in {}, and the working tree has none there",
                              in_quotes(path)));
    }
  }
  return {};
}

Result<Checkout> bare_checkout(const Context& context, const Repository& repository,
                               const std::string& revision) {
  auto commit = resolve_commit(context, repository, revision);
  auto view = commit.and_then(
      [&](const auto&) { return View::temporary_copy(context, repository.root, "opkit-against-"); });
  if (!view) return fail(view.error());
  Checkout checkout{context, repository, *commit, std::move(*view)};
  return write_commit(checkout, repository, *commit).map([&] { return std::move(checkout); });
}

Result<void> copy_files(const Checkout& checkout, const Policy& visible, const Tree& files) {
  for (const auto& file : files) {
    const std::string from = join_path(checkout.repository.root, file.path);
    const std::string to = checkout.view.place_of(from);
    if (visible.access_to(from) == Access::hidden) continue;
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

// Copies the paths in `asked` and the files in `also` from the working tree, and lends its packages. A nested
// repository that the revision does not record comes along as it is now.
Result<void> carry_over(Checkout& checkout, const Strings& asked, const Tree& also) {
  const auto tree = working_tree(checkout.context, checkout.repository, {});
  const auto resolved_grants =
      tree.and_then([&](const Tree&) { return resolve_grants(checkout.context, {}); });
  if (!resolved_grants) return fail(resolved_grants.error());
  const auto confined = confine(checkout.context, *resolved_grants, {}, "git");
  if (!confined) return fail(confined.error());
  const Policy& visible = confined->policy;
  if (auto copied = copy_files(checkout, visible, also); !copied) return copied;
  checkout.installed = find_installed(checkout.repository.root, *tree);
  const auto is_lent = [&](const std::string& path) {
    return std::ranges::any_of(checkout.installed,
                               [&](const auto& folder) { return is_within(path, folder); });
  };
  Strings keep = asked;
  std::set<std::string_view> folders;
  for (const auto& file : *tree) {
    for (auto folder = parent_of(file.path); !folder.empty() && folders.insert(folder).second;
         folder = parent_of(folder)) {
      if (std::string path = join_path(checkout.repository.root, folder);
          link_status_of(path + "/.git") && !exists(checkout.view.place_of(path) + "/.git"))
        keep.push_back(std::move(path));
    }
  }
  for (const auto& typed : keep) {
    const std::string kept =
        relative_to(normal_path(join_path(checkout.context.start, typed)), checkout.repository.root);
    Tree files;
    std::ranges::copy_if(*tree, std::back_inserter(files), [&](const TreeFile& file) {
      return (kept == "." || is_within(file.path, kept)) &&
             visible.access_to(join_path(checkout.repository.root, file.path)) != Access::hidden;
    });
    if (auto copied = copy_files(checkout, visible, files); !copied) return copied;
    if (files.empty() && !is_lent(join_path(checkout.repository.root, kept)))
      return fail(Outcome::invalid,
                  fmt::format("--keep: {} holds no file of the working tree", in_quotes(typed)));
  }
  for (const auto& folder : checkout.installed) lend_installed(folder, checkout.view.place_of(folder));
  return {};
}

void grant_installed(const Checkout& checkout, Op& op, const ResolvedGrants& resolved_grants) {
  for (const auto& folder : checkout.installed) {
    const auto shows_it = [&](const PathGrant& grant) { return is_within(folder, grant.path); };
    if (!is_within(folder, checkout.context.workspace) &&
        std::ranges::none_of(resolved_grants.paths, shows_it))
      continue;
    op.grants.read.push_back(folder);
    // An editable install names today's sources, and the gate must get the checkout's.
    for (const auto& source : editable_sources(folder, checkout.repository.root)) {
      std::string& search_path = op.env["PYTHONPATH"];
      search_path += (search_path.empty() ? "" : ":") + checkout.view.place_of(source);
    }
  }
}

// --keep takes only files of the working tree, so it is no fix for an ignored one.
Error missing_file_error(const Checkout& checkout, const std::string& file) {
  const std::string path = join_path(checkout.context.workspace, file);
  const Tree tree = working_tree(checkout.context, checkout.repository, {}).value_or(Tree());
  const bool can_keep =
      std::ranges::binary_search(tree, relative_to(path, checkout.repository.root), {}, &TreeFile::path);
  return {Outcome::unavailable, fmt::format("it names {}, which that revision lacks", in_quotes(file)),
          can_keep ? "carry it over with --keep " + shell_words({relative_to(path, checkout.context.start)})
                   : "a checkout has no ignored files; make it in an op that the gate `needs`"};
}

}  // namespace

Result<Checkout> check_out(const Context& context, const Repository& repository, const std::string& revision,
                           const Strings& keep) {
  auto old = bare_checkout(context, repository, revision);
  if (auto ready = old ? carry_over(*old, keep, {}) : Result<void>(); !ready) return fail(ready.error());
  return old;
}

// Files that have not changed stay as git wrote them, so the control also shows whether it wrote them right.
Result<Checkout> check_out_control(const Checkout& old) {
  const Context& context = old.context;
  const Repository& repository = old.repository;
  auto control = bare_checkout(context, repository, old.commit);
  const auto then =
      control.and_then([&](const auto&) { return committed_tree(context, repository, old.commit); });
  const auto tree = then.and_then([&](const Tree&) { return working_tree(context, repository, {}); });
  const auto now = tree.and_then([&](const Tree& files) { return as_committed(context, repository, files); });
  if (!now) return fail(now.error());
  Tree changed;
  for (auto& name : differing_paths(*then, now->tree, Difference::content)) {
    const std::string path = control->view.place_of(join_path(repository.root, name));
    if (real_path(std::string(parent_of(path))) == parent_of(path)) unlink(path.c_str());
    if (std::ranges::binary_search(*tree, name, {}, &TreeFile::path)) changed.push_back({std::move(name)});
  }
  if (auto ready = carry_over(*control, {}, changed); !ready) return fail(ready.error());
  return control;
}

CallResult call_in(const Checkout& checkout, const Op& op, const CallSettings& options) {
  const Context& context = checkout.context;
  Context there = checkout.view.context();
  there.keeps_records = false;
  if (real_path(there.workspace) != there.workspace)
    return CallResult::from({Outcome::unavailable, "that revision lacks the workspace's folder"}, op.name);
  for (const auto& [name, value] : available_secrets(context, op.grants.secrets))
    there.environment[name] = value;
  const auto resolved_grants = resolve_grants(context, op.grants);
  if (!resolved_grants) return CallResult::from(resolved_grants.error(), op.name);
  // A link in the old tree must not point a grant at a path that the user has not trusted.
  const auto grants_there = resolve_grants(there, op.grants);
  if (!grants_there) return CallResult::from(grants_there.error(), op.name);
  for (const auto& grant : grants_there->paths) {
    const auto same = [&](const PathGrant& own) {
      return own.path == grant.path && own.access == grant.access && own.beyond_defaults;
    };
    if (is_within(grant.path, checkout.view.place_of(checkout.repository.root)) ||
        std::ranges::any_of(resolved_grants->paths, same))
      continue;
    return CallResult::from(
        {Outcome::unavailable, fmt::format("there, one of its grants leads to {}", in_quotes(grant.path))},
        op.name);
  }
  const auto trust = require_trust(context, op, *resolved_grants);
  const auto files =
      trust.and_then([&](const Trust&) { return find_bound_files(context, op, *resolved_grants); });
  if (!files) return CallResult::from(files.error(), op.name);
  for (const auto& file : files->present) {
    const bool is_named = std::ranges::any_of(
        op.run, [&](const RunGroup& group) { return contains(join(group, " "), name_of(file.first)); });
    if (!is_named || exists(join_path(there.workspace, file.first))) continue;
    return CallResult::from(missing_file_error(checkout, file.first), op.name);
  }

  auto moved = std::make_shared<Op>(op);
  moved->grants.read.insert(moved->grants.read.end(), checkout.objects.begin(), checkout.objects.end());
  grant_installed(checkout, *moved, *resolved_grants);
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
