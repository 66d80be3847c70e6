#include "sandbox/policy/hints.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/temp_folder.hpp"
#include "sandbox/policy/network_hint.hpp"
#include "sandbox/policy/repository_hint.hpp"

namespace opkit {
namespace {

bool is_complaint(const std::string& line) {
  return mentions(
      line, {"permission denied", "eacces", "not permitted", "no such file", "enoent", "nonexistent",
             "not found", "not exist", "cannot", "can't", "could not", "couldn't", "unable to", "failed to"});
}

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
      : mishap_(mishap), context_(mishap.context), policy_(mishap.launch.policy), advise_(mishap.adviser) {}

  [[nodiscard]] std::string hint() const {
    const std::string text = lower_case(mishap_.output);
    if (mentions(text, {"adding files failed"}) && contains(text, ".env"))
      return "git cannot add a .env file that the sandbox hides; list it in .gitignore";
    if (std::string hint = repository_hint(mishap_, text); !hint.empty()) return hint;
    if (std::string hint = stand_in_hint(text); !hint.empty()) return hint;
    if (std::string hint = path_hint(); !hint.empty()) return hint;
    if (std::string hint = network_hint(mishap_, text); !hint.empty()) return hint;
    const auto& repository = mishap_.resolved_grants.repository;
    if (mentions(text, {"not a git repository"}) && repository &&
        policy_.access_to(repository->root) == Access::hidden) {
      return "the repository starts above the workspace; " + advise_.read(spell(repository->root));
    }
    if (!policy_.stand_ins.empty() &&
        mentions(text, {"authentication failed", "could not read username", "could not read password"}))
      return "git's settings hold a credential, which is hidden; " +
             advise_.read(spell(policy_.stand_ins.begin()->first));
    if (mentions(text, {"no space left on device", "enospc"}) && !basic()) {
      return fmt::format("the private temporary folder may be full; {}", advise_.limit("temp"));
    }
    if (mentions(text, {"cannot fork", "can't fork", "fork: retry", "can't start new thread"})) {
      return "it may have met the limit on processes; " + advise_.limit("processes");
    }
    if (mentions(text, {"cross-device link", "exdev"})) {
      return policy_.overlays.empty() ? "files cannot be renamed or linked between the workspace and other "
                                        "folders, nor into or out of a protected one; copy them"
                                      : "a preview cannot rename an existing folder, though a real call can";
    }
    return {};
  }

 private:
  [[nodiscard]] bool basic() const { return mishap_.level == SandboxLevel::basic; }
  [[nodiscard]] std::string spell(std::string_view path) const { return advise_.spell(context_, path); }

  // A device stands in a hidden socket's place, and without sysfs in any hidden file's.
  [[nodiscard]] std::string stand_in_hint(const std::string& text) const {
    if (!mentions(text, {"special file", "unsupported file type", "non-regular file"})) return {};
    // A copy's path ends as the original's does, so the longest such end decides.
    std::pair<std::size_t, std::string> best;
    for (const auto& [path, access] : policy_.paths) {
      if (access != Access::hidden || !path.starts_with(context_.workspace + '/')) continue;
      for (auto at = context_.workspace.size(); at != std::string::npos; at = path.find('/', at + 1)) {
        if (path.size() - at > best.first && contains(mishap_.output, path.substr(at + 1)))
          best = {path.size() - at, path};
      }
    }
    return best.second.empty() ? "" : hidden_hint(best.second);
  }

  [[nodiscard]] std::string hidden_hint(const std::string& path) const {
    return fmt::format("{} is hidden by the sandbox; {}", spell(path), advise_.read(spell(path)));
  }

  [[nodiscard]] std::string path_hint() const {
    const auto lines = split(mishap_.output, '\n');
    for (std::size_t i = 0; i < lines.size(); ++i) {
      // Some programs put the path on a line of its own, below the complaint.
      const bool continues = i > 0 && trim(lines[i - 1]).ends_with(':');
      const std::string_view line = lines[i].substr(0, 1000);
      const std::string said = fmt::format("{} {}", continues ? lines[i - 1] : "", line);
      if (!is_complaint(lower_case(said))) continue;
      for (const auto& candidate : path_candidates(line)) {
        if (std::string hint = hint_about(candidate); !hint.empty()) return hint;
      }
    }
    return {};
  }

  [[nodiscard]] std::optional<std::string> host_path(std::string candidate) const {
    static const RE2 throwaway_home(R"(^(?:~|/tmp/opkit-\w+/home)/)");
    RE2::Replace(&candidate, throwaway_home, context_.home + '/');
    auto path = resolve_path(join_path(mishap_.launch.cwd, candidate));
    if (!path || *path == "/" || *path == context_.home || *path == "/tmp" ||
        path->starts_with("/tmp/opkit-") || path->starts_with(temp_root() + "/opkit-"))
      return std::nullopt;
    if (is_within(*path, context_.state) || is_within(*path, "/proc") || is_within(*path, "/dev"))
      return std::nullopt;
    return path;
  }

  [[nodiscard]] std::string hint_about(const std::string& candidate) const {
    const auto path = host_path(candidate);
    if (!path) return {};
    const Access access = policy_.access_to(*path);
    const auto status = status_of(*path);
    if (status && S_ISSOCK(status->st_mode) && access != Access::connect) {
      return fmt::format("the socket {} is outside the sandbox; {}", spell(*path),
                         advise_.socket(spell(*path)));
    }
    return status && access == Access::hidden ? hidden_hint(*path) : "";
  }

  const Mishap& mishap_;
  const Context& context_;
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

}  // namespace opkit
