#include "sandbox/policy/hints.hpp"

#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/temp_folder.hpp"
#include "sandbox/policy/network_hint.hpp"
#include "sandbox/policy/placeholders.hpp"
#include "sandbox/policy/repository_hint.hpp"

namespace opkit {
namespace {

// What a line of output seems to complain of.
struct Complaint {
  bool refusal;  // The words of an errno that the sandbox gives.
  bool read_only;
  bool absence;
  bool failure;  // With no cause given.
  bool replacing;
  bool writing;
  bool of_folder;

  explicit Complaint(const std::string& line)
      : refusal(mentions(line, {"read-only file", "erofs", "permission denied", "eacces", "not permitted",
                                "resource busy", "ebusy"})),
        read_only(mentions(line, {"read-only file", "erofs"})),
        absence(mentions(line, {"no such file", "enoent", "nonexistent", "not found", "not exist"})),
        failure(mentions(line, {"cannot", "can't", "could not", "couldn't", "unable to", "failed to"})),
        replacing(mentions(line, {"remove", "renam", "move", "unlink", "rmdir", "temporary file"})),
        writing(replacing || read_only ||
                mentions(line, {"creat", "write", "writing", "touch", "mkdir", "lock"})),
        of_folder(!absence && mentions(line, {"directory", "mkdir"})) {}
};

// The likeliest first: quoted names, words with a slash, then the words before a colon.
Strings path_candidates(std::string_view line) {
  static const RE2 quoted(R"re((?:^|[\s(:=])['"`‘]([^'"`’]+)['"’])re");
  static const RE2 with_slash(R"re((?:unix://)?([^\s'"`‘’(),;:]*/[^\s'"`‘’(),;:]*[^\s'"`‘’(),;:.]))re");
  static const RE2 before_colon(
      R"re((?:^|:|open|create|write|file|directory|remove|\sto)\s([^\s'"`‘’:]*[^\s'"`‘’:\d][^\s'"`‘’:]*): (?:[A-Z]|not found|no such|permission|read-only))re");
  // A line's first word is the program that speaks.
  if (const auto first = line.substr(0, line.find(' '));
      first.ends_with(':') && std::ranges::count(line, ':') > 1)
    line.remove_prefix(first.size());
  Strings candidates;
  for (const RE2* pattern : {&quoted, &before_colon, &with_slash}) {
    re2::StringPiece rest(line.data(), line.size());
    for (std::string found; candidates.size() < 8 && RE2::FindAndConsume(&rest, *pattern, &found);) {
      if (!found.starts_with("//")) candidates.push_back(found);
    }
  }
  return candidates;
}

class Detective {
 public:
  explicit Detective(const Mishap& mishap)
      : mishap_(mishap), site_(mishap.site), policy_(mishap.launch.policy), advise_(mishap.adviser) {}

  [[nodiscard]] std::string hint() const {
    const std::string text = lower_case(mishap_.output);
    if (mentions(text, {"adding files failed"}) && contains(text, ".env"))
      return "git cannot add a .env file that the sandbox hides; list it in .gitignore";
    if (std::string hint = repository_hint(mishap_, text); !hint.empty()) return hint;
    if (std::string hint = placeholder_hint(text); !hint.empty()) return hint;
    if (std::string hint = stand_in_hint(text); !hint.empty()) return hint;
    if (std::string hint = path_hint(); !hint.empty()) return hint;
    if (std::string hint = network_hint(mishap_, text); !hint.empty()) return hint;
    const auto& repository = mishap_.reach.repository;
    if (mentions(text, {"not a git repository"}) && repository &&
        policy_.access_to(repository->root) == Access::hidden) {
      return "the repository starts above the workspace; " + advise_.read(spell(repository->root));
    }
    if (repository && !repository->git_dir.empty() && failed_to_stash(text) &&
        policy_.access_to(repository->common_dir) == Access::read) {
      return git_hint("index");
    }
    if (mentions(text, {"no space left on device", "enospc"}) && !basic()) {
      return fmt::format("the private temporary folder may be full; {}", advise_.limit("temp"));
    }
    if (mentions(text, {"cannot fork", "can't fork", "fork: retry", "can't start new thread"})) {
      return "it may have met the limit on processes; " + advise_.limit("processes");
    }
    if (mentions(text, {"cross-device link", "exdev"})) {
      return policy_.overlays.empty()
                 ? "files cannot be renamed or linked from one grant into another, nor across folders under "
                   "Landlock ABI 1; copy them, and see `opkit doctor`"
                 : "a preview cannot rename an existing folder, though a real call can";
    }
    return {};
  }

 private:
  [[nodiscard]] bool basic() const { return mishap_.level == SandboxLevel::basic; }
  [[nodiscard]] std::string spell(std::string_view path) const {
    return advise_.ad_hoc && site_.start != site_.workspace ? relative_to(path, site_.start)
                                                            : spell_path(site_, path);
  }

  [[nodiscard]] std::string placeholder_hint(const std::string& text) const {
    for (const auto& grant : mishap_.reach.paths) {
      if (grant.access != Access::write || !grant.kind_is_guessed) continue;
      const std::string name = spell(grant.path);
      if (grant.is_file && is_untouched_placeholder(grant.path) &&
          mentions(text, {"not a directory", "non-directory", "enotdir", "file exists"})) {
        return fmt::format("the missing {0} was made as a file; for a folder, grant it as {0}/", name);
      }
      if (mentions(text, {"is a directory", "eisdir"}) && contains(mishap_.output, name_of(grant.path)) &&
          is_folder(grant.path) && readable_entries(grant.path).empty()) {
        return fmt::format("a missing {0} is made as a folder; for a file, first run: rmdir {1} && touch {1}",
                           name, shell_words({name}));
      }
    }
    return {};
  }

  // A device stands in a hidden file's place.
  [[nodiscard]] std::string stand_in_hint(const std::string& text) const {
    if (!mentions(text, {"special file", "unsupported file type", "non-regular file"})) return {};
    // A copy's path ends as the original's does, so the longest such end decides.
    std::pair<std::size_t, std::string> best;
    for (const auto& [path, access] : policy_.paths) {
      if (access != Access::hidden || !path.starts_with(site_.workspace + '/')) continue;
      for (auto at = site_.workspace.size(); at != std::string::npos; at = path.find('/', at + 1)) {
        if (path.size() - at > best.first && contains(mishap_.output, path.substr(at + 1)))
          best = {path.size() - at, path};
      }
    }
    return best.second.empty() ? "" : hidden_hint(best.second);
  }

  [[nodiscard]] std::string hidden_hint(const std::string& path) const {
    return fmt::format("{} is hidden by the sandbox; {}", spell(path), advise_.read(spell(path)));
  }

  [[nodiscard]] std::string pinned_folder_hint(const std::string& folder) const {
    Strings guarded;
    for (const auto& [path, access] : policy_.paths) {
      if (access < Access::write && path != folder && is_within(path, folder)) guarded.push_back(spell(path));
    }
    if (guarded.empty()) return {};
    return fmt::format("{} cannot be moved or removed, since it holds the guarded {}; {}", spell(folder),
                       guarded.front(), advise_.write(guarded));
  }

  // Where it cannot lock the index, `git stash` names no path, and older versions say nothing at all.
  [[nodiscard]] bool failed_to_stash(const std::string& text) const {
    static const RE2 stash(R"((?:^|[\s/;&|(])git (?:-\S+ (?:\S+ )?)*stash\b *(\w*))");
    std::string action;
    return !contains(text, "stash") && RE2::PartialMatch(join(mishap_.launch.argv, " "), stash, &action) &&
           action != "list" && action != "show";
  }

  [[nodiscard]] std::string path_hint() const {
    const auto lines = split(mishap_.output, '\n');
    for (std::size_t i = 0; i < lines.size(); ++i) {
      // Some programs put the path on a line of its own, below the complaint.
      const bool continues = i > 0 && trim(lines[i - 1]).ends_with(':');
      const std::string_view line = lines[i].substr(0, 1000);
      const std::string said = fmt::format("{} {}", continues ? lines[i - 1] : "", line);
      if (const Complaint any(lower_case(said)); !any.refusal && !any.absence && !any.failure) continue;
      for (const auto& candidate : path_candidates(line)) {
        // Less the name, which may itself hold a word such as "lock".
        std::string words = said;
        words.erase(words.rfind(candidate), candidate.size());
        if (std::string hint = hint_about(candidate, Complaint(lower_case(words))); !hint.empty())
          return hint;
      }
    }
    return {};
  }

  [[nodiscard]] std::optional<std::string> host_path(std::string candidate) const {
    static const RE2 throwaway_home(R"(^(?:~|/tmp/opkit-\w+/home)/)");
    RE2::Replace(&candidate, throwaway_home, site_.home + '/');
    auto path = resolve_path(join_path(mishap_.launch.cwd, candidate));
    if (!path || *path == "/" || *path == site_.home || *path == "/tmp" || path->starts_with("/tmp/opkit-") ||
        path->starts_with(temp_root() + "/opkit-"))
      return std::nullopt;
    if (is_within(*path, site_.state) || is_within(*path, "/proc") || is_within(*path, "/dev"))
      return std::nullopt;
    return path;
  }

  [[nodiscard]] std::string hint_about(const std::string& candidate, const Complaint& complaint) const {
    const auto path = host_path(candidate);
    if (!path) return {};
    const Access access = policy_.access_to(*path);
    const auto status = status_of(*path);
    if (status && S_ISSOCK(status->st_mode) && access != Access::connect) {
      return fmt::format("the socket {} is outside the sandbox; {}", spell(*path),
                         advise_.socket(spell(*path)));
    }
    if (status && access == Access::hidden && !complaint.writing) return hidden_hint(*path);
    if (!basic() && access == Access::write && complaint.refusal && complaint.replacing) {
      if (std::string hint = pinned_folder_hint(*path); !hint.empty()) return hint;
    }
    return write_hint(candidate, *path, complaint);
  }

  [[nodiscard]] std::string write_hint(const std::string& candidate, const std::string& path,
                                       const Complaint& complaint) const {
    // The first part of the path that would have to be made.
    std::string target = path;
    while (!exists(std::string(parent_of(target)))) target = std::string(parent_of(target));
    if (!was_kept_from_writing(candidate, path, target, complaint)) return {};
    const std::string folder(parent_of(target));
    const bool beside_a_grant = std::ranges::any_of(mishap_.reach.paths, [&](const PathGrant& grant) {
      return grant.access == Access::write && parent_of(grant.path) == folder;
    });
    if (complaint.replacing && beside_a_grant && is_within(folder, site_.workspace) &&
        policy_.access_to(folder) != Access::write)
      return grant_hint("removing or replacing an entry changes the folder that holds it", folder, true);
    const bool is_a_folder = target != path || complaint.of_folder;
    if (policy_.access_to(path) == Access::write && complaint.read_only &&
        ::access(folder.c_str(), W_OK) == 0)
      return spell(path) + " is granted, but was removed or replaced while the command ran; run it again";
    if (policy_.access_to(path) == Access::write) return new_entry_hint(target, is_a_folder, complaint);
    const auto& repository = mishap_.reach.repository;
    if (repository && is_within(target, repository->common_dir))
      return git_hint(relative_to(target, repository->common_dir));
    return grant_hint(spell(target) + " is not writable in the sandbox", target, is_a_folder);
  }

  [[nodiscard]] bool was_kept_from_writing(const std::string& candidate, const std::string& path,
                                           const std::string& target, const Complaint& complaint) const {
    if (!complaint.writing) {
      // Landlock answers a write with a bare "permission denied", as a file's own mode may.
      if (!basic() || !complaint.refusal || target != path) return false;
      return !exists(path) || (!candidate.starts_with("./") && ::access(path.c_str(), W_OK) == 0);
    }
    if (complaint.refusal) return true;
    const bool in_sight =
        policy_.access_to(path) != Access::hidden || policy_.access_to(parent_of(target)) != Access::hidden;
    if (complaint.absence) return !in_sight && !basic() && target == path;
    return candidate.starts_with('/') && !exists(path) && parent_of(target) != "/";
  }

  [[nodiscard]] std::string git_hint(const std::string& inside) const {
    const std::string git = spell(join_path(site_.workspace, ".git"));
    Strings needed{git};
    for (const char* part : {"hooks", "config"}) {
      if (basic() || inside.starts_with(part)) needed.push_back(join_path(git, part));
    }
    return fmt::format(".git/{} is read-only in the sandbox; {}", inside, advise_.write(needed));
  }

  // A missing path is made first, and its spelling decides whether as a file or as a folder.
  [[nodiscard]] std::string grant_hint(std::string cause, const std::string& path, bool is_a_folder) const {
    std::string name = spell(path);
    if (!exists(path) && is_a_folder == is_file_name(name_of(path))) {
      if (is_a_folder) name += '/';
      if (!is_a_folder) cause += " (if it is a file, create it first)";
    }
    return fmt::format("{}; {}", cause, advise_.write({name}));
  }

  [[nodiscard]] std::string new_entry_hint(std::string path, bool is_a_folder,
                                           const Complaint& complaint) const {
    const std::string inside = std::string(parent_of(path)) + '/';
    const auto guarded_inside = [&](const auto& rule) {
      return rule.first.starts_with(inside) && rule.second < Access::write;
    };
    if (!basic() || std::ranges::none_of(policy_.paths, guarded_inside)) return {};
    if (complaint.replacing) {
      return "the basic sandbox cannot remove, rename or replace an entry beside protected files, only "
             "change it in place; run `opkit doctor` to see how to get the full sandbox";
    }
    if (exists(path)) return {};
    // cargo makes its folder under a random name, and then renames it.
    static const RE2 cargo_draft("/target[[:alnum:]]{6}$");
    if (exists(inside + "Cargo.toml") && RE2::Replace(&path, cargo_draft, "/target")) is_a_folder = true;
    return grant_hint(
        fmt::format("the basic sandbox cannot add {} beside protected files unless it is declared",
                    spell(path)),
        path, is_a_folder);
  }

  const Mishap& mishap_;
  const Site& site_;
  const Policy& policy_;
  const Adviser& advise_;
};

}  // namespace

bool mentions(std::string_view lower_text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) {
    for (auto at = lower_text.find(phrase); at != std::string_view::npos;
         at = lower_text.find(phrase, at + 1)) {
      if (at == 0 || lower_text[at - 1] < 'a' || lower_text[at - 1] > 'z') return true;
    }
    return false;
  });
}

std::string denial_hint(const Mishap& mishap) { return Detective(mishap).hint(); }

// git switches branches and exits 0 even where it could not replace a file.
std::string half_done_note(const Mishap& mishap) {
  for (const auto line : split(mishap.output, '\n')) {
    if (!contains(line, "unable to unlink")) continue;
    Mishap part = mishap;
    part.output = line;
    if (const std::string hint = denial_hint(part); !hint.empty())
      return "git did only a part of this: " + hint;
  }
  return {};
}

}  // namespace opkit
