#include "sandbox/broker/known_content.hpp"

#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "sandbox/broker/capabilities.hpp"
#include "sandbox/broker/history.hpp"
#include "sandbox/policy/git_blobs.hpp"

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
  const auto& repository = setting_.repository;
  if (!repository || repository->git_dir.empty() || !is_within(root, repository->root)) return;
  const Strings tips = tips_.users_tips();
  if (tips.empty()) return;
  const FullCapabilities for_helpers;
  std::ignore = visit_history(setting_.context, *repository, tips, relative_to(root, repository->root),
                              [&](const std::string& path, mode_t mode, const std::string& bytes) {
                                const Strings keys =
                                    keys_of(join_path(repository->root, path), {mode, bytes});
                                in_history_.insert(keys.begin(), keys.end());
                              });
}

}  // namespace opkit::broker
