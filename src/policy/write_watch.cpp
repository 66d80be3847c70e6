#include "policy/write_watch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/files.hpp"
#include "op/names.hpp"

namespace opkit {
namespace {

bool move_across(const std::string& from, const std::string& to) {
  namespace fs = std::filesystem;
  if (!make_folders(std::string(parent_of(to)))) return false;
  if (rename(from.c_str(), to.c_str()) == 0) return true;
  std::error_code error;
  fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::copy_symlinks, error);
  if (!error) remove_tree(from);
  return !error && !link_status_of(from);
}

// The command may have made a folder on the way a link. Then the link is its doing, and what it leads
// to is not.
std::string created_part(const std::string& path) {
  std::string part = path;
  while (real_path(std::string(parent_of(part))) != parent_of(part)) part = std::string(parent_of(part));
  return part;
}

// The simple commands of `argv` and of any script in it, each as its words.
std::vector<Strings> simple_commands(const Strings& argv) {
  std::vector<Strings> commands{argv};
  for (std::string script : argv) {
    std::ranges::replace_if(script, [](char c) { return contains("\n&|()`", {&c, 1}); }, ';');
    std::ranges::replace_if(script, [](char c) { return contains("\t\"'", {&c, 1}); }, ' ');
    for (const auto command : split(script, ';')) {
      Strings& words = commands.emplace_back();
      for (const auto word : split(command, ' ')) {
        if (contains(word, ">")) break;
        if (!word.empty()) words.emplace_back(word);
      }
    }
  }
  return commands;
}

bool is_copy_target(const std::vector<Strings>& commands, const PathGrant& grant, const std::string& cwd) {
  const auto names_it = [&](const std::string& word) {
    return normal_path(join_path(cwd, word)) == grant.spelled;
  };
  bool found = false;
  for (const auto& words : commands) {
    const auto has = [&](std::string_view names) {
      return std::ranges::any_of(words, [&](const auto& word) { return is_among(name_of(word), names); });
    };
    if (has("mkdir -d -t") && std::ranges::any_of(words, names_it)) return false;
    // As a later word, `install` belongs to npm, pip or make.
    const bool copies = has("cp mv ln") || (!words.empty() && is_among(name_of(words[0]), "install rsync"));
    found = found || (copies && !words.back().ends_with('/') && names_it(words.back()));
  }
  return found;
}

}  // namespace

// git makes its own files, and would misread an empty one.
bool needs_placeholder(const PathGrant& grant) {
  return grant.access == Access::write && !link_status_of(grant.path) &&
         !contains(grant.spelled + '/', "/.git/");
}

bool is_left_to_the_command(const Reach& reach, const PathGrant& grant) {
  const auto holds_it = [&](const PathGrant& wider) {
    return wider.access == Access::write && is_within(parent_of(grant.path), wider.path) &&
           is_folder(wider.path);
  };
  return grant.kind_is_guessed && !grant.beyond_defaults && needs_placeholder(grant) &&
         is_folder(std::string(parent_of(grant.path))) && std::ranges::any_of(reach.paths, holds_it);
}

void mark_copy_targets(Reach& reach, const Strings& argv, const std::string& cwd) {
  for (auto& grant : reach.paths) {
    if (grant.kind_is_guessed && !grant.is_file && needs_placeholder(grant))
      grant.is_file = is_copy_target(simple_commands(argv), grant, cwd);
  }
}

Result<void> make_placeholder(const std::string& path, bool is_file) {
  if (auto made = make_folders(std::string(is_file ? parent_of(path) : path), 0777); !made || !is_file)
    return made;
  const Fd file = Fd::open(path, O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (!file && errno != EEXIST)
    return fail(Outcome::unavailable, fmt::format("cannot create {}: {}", path, error_text(errno)));
  // Any write moves this time, and a build tool takes the file for out of date.
  const std::array<timespec, 2> epoch{};
  if (file) futimens(file.get(), epoch.data());
  return {};
}

bool is_untouched_placeholder(const std::string& path) {
  const auto status = link_status_of(path);
  return status && status->st_size == 0 && status->st_mtim.tv_sec == 0;
}

Result<void> Placeholders::create(const Reach& reach, SandboxLevel level) {
  for (const auto& grant : reach.paths) {
    if (!needs_placeholder(grant) || (level == SandboxLevel::full && is_left_to_the_command(reach, grant)))
      continue;
    if (auto made = make_placeholder(grant.path, grant.is_file); !made) return made;
    if (grant.is_file) files_.push_back(grant.path);
  }
  return {};
}

Placeholders::~Placeholders() {
  for (const auto& path : files_) {
    if (is_untouched_placeholder(path)) unlink(path.c_str());
  }
}

Strings quarantine(const Site& site, const Strings& absent_protected, const std::string& call_id) {
  Strings notes;
  for (const auto& expected : absent_protected) {
    if (!link_status_of(expected) && errno != EACCES) continue;
    const std::string path = created_part(expected);
    std::string kept =
        fmt::format("{}/quarantine/{}/{}-{}", site.workspace_state, call_id, notes.size() + 1, name_of(path));
    // The command owns these as much as opkit does, and may have locked them.
    const std::string folder(parent_of(path));
    if (const auto status = status_of(folder); status && (status->st_mode & S_IRWXU) != S_IRWXU)
      chmod(folder.c_str(), status->st_mode | S_IRWXU);
    if (!link_status_of(path)) continue;
    if (site.state.empty() || !move_across(path, kept)) {
      kept = path + ".quarantined-" + call_id;
      if (rename(path.c_str(), kept.c_str()) != 0) kept.clear();
    }
    notes.push_back(
        fmt::format("{} is protected, and was created while the command ran; {}", spell_path(site, expected),
                    kept.empty() ? "it could not be moved away, so remove it yourself"
                                 : "it was moved away; if it is yours: " + shell_words({"mv", kept, path})));
  }
  return notes;
}

}  // namespace opkit
