#include "sandbox/broker/known_content.hpp"

#include <map>

#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "sandbox/broker/capabilities.hpp"
#include "sandbox/policy/git_blobs.hpp"
#include "sandbox/policy/git_call.hpp"

namespace opkit::broker {
namespace {

// A hook that was not executable must not become so. The other way round is harmless.
Strings keys_of(const std::string& path, const Content& content) {
  const auto key = [&](char kind) {
    return digest(fmt::format("{}{}{}{}", path, '\0', kind, with_plain_line_ends(content.bytes)));
  };
  if (S_ISLNK(content.mode)) return {key('l')};
  return (content.mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0 ? Strings{key('x'), key('f')}
                                                             : Strings{key('f')};
}

}  // namespace

KnownContent::KnownContent(const Setting& setting, RefTips& tips)
    : setting_(setting),
      tips_(tips),
      on_disk_(setting.context.state.empty() || !setting.context.keeps_records
                   ? ""
                   : setting.context.workspace_state + "/known-content") {}

std::string KnownContent::real(const std::string& path) const {
  return join_path(setting_.context.workspace, relative_to(path, setting_.rules.workspace));
}

void KnownContent::remember(const std::string& path, const Content& content) {
  // A view may hold files that the user never had.
  const Strings keys = keys_of(real(path), content);
  in_history_.insert(keys.begin(), keys.end());
  if (setting_.journal != nullptr) std::ignore = on_disk_.add(keys);
}

bool KnownContent::knows(const std::string& path, const std::string& root, const Content& content) {
  const std::string key = keys_of(real(path), content).front();
  if (in_history_.contains(key) || on_disk_.has(key)) return true;
  if (!within_git_folder(setting_.rules, path) && roots_read_.insert(root).second) read_history(real(root));
  return in_history_.contains(key);
}

void KnownContent::read_history(const std::string& root) {
  constexpr int octal = 8;
  const auto& repository = setting_.repository;
  if (!repository || repository->git_dir.empty() || !is_within(root, repository->root)) return;
  const Strings tips = tips_.users_tips();
  if (tips.empty()) return;
  const FullCapabilities for_helpers;
  // A command can write replacements, grafts and the commit graph, and so could bend the history.
  const auto log =
      run_helper(setting_.context,
                 git_call(*repository,
                          {.argv = {"-c", "core.commitGraph=false", "--literal-pathspecs", "log",
                                    "--ignore-missing", "--stdin", "--format=", "--raw", "-z", "--no-abbrev",
                                    "--no-renames", "--no-show-signature", "--no-follow", "--full-history",
                                    "--root", "-m", "--", relative_to(root, repository->root)},
                           .environment = {{"GIT_NO_REPLACE_OBJECTS", "1"}, {"GIT_GRAFT_FILE", "/dev/null"}},
                           .input = join(tips, "\n") + '\n'}));
  if (!log || log->exit_code != 0) return;
  // Each change is ":old-mode new-mode old-object new-object status", and then its path.
  const auto fields = split(log->out, '\0');
  std::map<std::string, std::set<std::pair<std::string_view, mode_t>>> uses;
  for (std::size_t at = 0; at + 1 < fields.size(); at += 2) {
    const auto words = split(fields[at], ' ');
    if (words.size() < 4 || words[1] == "000000") continue;
    uses[std::string(words[3])].emplace(fields[at + 1], std::stoul(std::string(words[1]), nullptr, octal));
  }
  Strings objects;
  for (const auto& [object, places] : uses) objects.push_back(object);
  const auto blobs = read_blobs(setting_.context, *repository, objects);
  if (!blobs) return;
  for (const auto& [object, bytes] : *blobs) {
    for (const auto& [path, mode] : uses[object]) {
      const Strings keys = keys_of(join_path(repository->root, path), {mode, bytes});
      in_history_.insert(keys.begin(), keys.end());
    }
  }
}

}  // namespace opkit::broker
