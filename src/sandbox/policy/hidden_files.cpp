#include "sandbox/policy/hidden_files.hpp"

#include <algorithm>
#include <map>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/units.hpp"
#include "core/store/repository.hpp"
#include "sandbox/policy/digest_set.hpp"
#include "sandbox/policy/git_blobs.hpp"
#include "sandbox/policy/memo.hpp"

namespace opkit {
namespace {

constexpr std::size_t largest_compared_file = 4 * mib;

// What calls without secrets have written.
DigestSet harmless_contents(const Context& context) {
  return DigestSet(context.state.empty() ? "" : context.workspace_state + "/harmless-content");
}

// Those of the real `paths` whose content equals their content in HEAD.
Strings committed_among(const Context& context, const Strings& paths, const std::string& memo_name) {
  std::map<std::string, std::pair<Repository, Strings>> by_root;
  std::string question;
  for (const auto& path : paths) {
    const auto repository = find_repository(std::string(parent_of(path)));
    if (!repository || repository->git_dir.empty() || path.find_first_of("\r\n") != std::string::npos)
      continue;
    const auto [group, is_new] = by_root.try_emplace(repository->root, *repository, Strings());
    if (is_new) question += head_commit(*repository).value_or("");
    group->second.second.push_back(path);
    question += path + '\n';
  }
  if (by_root.empty()) return {};
  question = digest(question);
  if (auto answers = current_answers(context, memo_name, question)) return std::move(*answers);
  Memo memo;
  bool complete = true;
  for (const auto& [root, group] : by_root) {
    for (const auto& path : group.second) memo.add_source(path);
    Strings names;
    for (const auto& path : group.second) names.push_back("HEAD:" + relative_to(path, root));
    const auto blobs = read_objects(context, group.first, names);
    complete = complete && blobs;
    for (const auto& [name, object] : blobs.value_or(GitObjects())) {
      std::string path = join_path(root, name.substr(name.find(':') + 1));
      if (object.type == "blob" && read_file(path, largest_compared_file).map(with_plain_line_ends) ==
                                       with_plain_line_ends(object.bytes))
        memo.answers.push_back(std::move(path));
    }
  }
  if (complete) save_memo(context, memo_name, question, memo);
  return memo.answers;
}

// The real path and mode of what a name leads to. Nothing where that is absent, or in a closed folder.
Result<std::optional<std::pair<std::string, mode_t>>> target_of(const Context& context,
                                                                const std::string& spelled) {
  if (spelled == context.workspace)
    return fail(Outcome::unavailable, "the workspace cannot be listed, so its secrets cannot be hidden",
                "chmod u+rx " + shell_words({spelled}));
  const auto path = resolve_path(spelled);
  const auto status = look_up(path.value_or(spelled), Links::follow);
  if (!status && !is_closed_folder(std::string(parent_of(path.value_or(spelled)))))
    return fail(status.error());
  if (!status || !*status) return std::nullopt;
  if (!path) return fail(Outcome::unavailable, "cannot tell where " + spelled + " leads");
  return std::pair(*path, (*status)->st_mode);
}

bool is_harmless_settings_file(const std::string& spelled) {
  return is_settings_name(name_of(spelled)) && !read_file(spelled, mib).map(holds_credential).value_or(true);
}

}  // namespace

void note_harmless(const Context& context, std::string_view content) {
  std::ignore = harmless_contents(context).add({digest(content)});
}

Result<Strings> find_hidden_files(const Context& context, const ScannedTree& tree,
                                  const SecretFiles& secret_files, const TreeWatcher& watcher) {
  auto candidates = scan_tree(context, tree, secret_files, watcher);
  if (!candidates) return candidates;
  // A `hide` entry without wildcards may name a file in a folder that the scan skips.
  for (const auto& pattern : secret_files.patterns)
    candidates->push_back(normal_path(secret_files.root + '/' + pattern));
  DigestSet harmless = harmless_contents(context);
  const auto is_harmless = [&](const std::string& path) {
    const auto known = harmless.all();
    return known && !(*known)->empty() &&
           harmless.has(read_file(path, largest_compared_file).map(digest).value_or(""));
  };
  Strings hidden;
  Strings unless_committed;
  for (const auto& spelled : *candidates) {
    const auto target = target_of(context, spelled);
    if (!target) return fail(target.error());
    if (!*target) continue;
    const auto& [path, mode] = **target;
    const bool is_listed = secret_files.lists(spelled);
    if (is_within(path, "/dev") || is_within(context.workspace, path)) continue;
    // A link such as `.env` may lead to a Python environment, or to a template.
    if (!is_listed && path != spelled && (S_ISDIR(mode) || is_template_name(name_of(path)))) continue;
    if (is_listed || !S_ISREG(mode)) {
      if (!S_ISREG(mode) || !is_harmless(path)) hidden.push_back(path);
    } else if (!is_harmless_settings_file(spelled)) {
      unless_committed.push_back(path);
    }
  }
  std::ranges::sort(unless_committed);
  Strings committed =
      committed_among(context, unless_committed, "committed-" + digest(tree.root).substr(0, 8));
  std::ranges::sort(committed);
  for (auto& path : unless_committed) {
    if (!std::ranges::binary_search(committed, path) && !is_harmless(path)) hidden.push_back(std::move(path));
  }
  return hidden;
}

}  // namespace opkit
