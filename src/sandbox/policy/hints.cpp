#include "sandbox/policy/hints.hpp"

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/units.hpp"
#include "sandbox/policy/network_hint.hpp"
#include "sandbox/policy/path_hint.hpp"
#include "sandbox/policy/repository_hint.hpp"
#include "sandbox/process/hidden_programs.hpp"

namespace opkit {
namespace {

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
    if (std::string hint = no_broker_hint(text); !hint.empty()) return hint;
    if (std::string hint = path_hint(mishap_, Strictness::any_complaint); !hint.empty()) return hint;
    if (std::string hint = network_hint(mishap_, text); !hint.empty()) return hint;
    if (std::string hint = basic_files_hint(text); !hint.empty()) return hint;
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
    const bool misses_something = mentions(
        text, {"no module named", "cannot find", "not found", "not a git repository", "permission denied"});
    return misses_something || trim(text).empty() ? command_line_hint(mishap_) : "";
  }

 private:
  [[nodiscard]] bool basic() const { return mishap_.level == SandboxLevel::basic; }
  [[nodiscard]] std::string spell(std::string_view path) const { return advise_.spell(context_, path); }

  [[nodiscard]] std::string no_broker_hint(const std::string& text) const {
    if (!basic() || mishap_.has_broker) return {};
    const auto lacks = [](std::string_view what) {
      return fmt::format("the basic sandbox has no broker here, so {}; see `opkit doctor`", what);
    };
    if (mentions(text, {"pseudo-terminal", "pty", "openpty", "forkpty", "/dev/ptmx"}))
      return lacks("a command cannot open a pseudo-terminal");
    if (!mentions(text, {"operation not permitted"})) return {};
    if (mentions(text, {"kill", "pkill"})) return lacks("a command can signal only its own processes");
    if (mentions(text,
                 {"shmget", "semget", "msgget", "mq_open", "shared memory", "semaphore", "message queue"}))
      return lacks("a command cannot use System V IPC or POSIX queues");
    return {};
  }

  // Landlock cannot give a right to a folder without giving it to all below.
  [[nodiscard]] std::string basic_files_hint(const std::string& text) const {
    if (!basic()) return {};
    if (!mishap_.has_broker && mentions(text, {"cross-device link", "exdev"}))
      return "the basic sandbox has no broker here, and Landlock may forbid a move into another folder; "
             "copy the file, and see `opkit doctor`";
    if (!mentions(text, {"permission denied", "eacces"})) return {};
    if (!mishap_.has_broker)
      return "the basic sandbox has no broker here, so a command can neither use /tmp by that name (use "
             "$TMPDIR), nor add or remove an entry beside a hidden or protected one; see `opkit doctor`";
    for (const auto& [path, access] : policy_.paths) {
      if (access != Access::hidden || !is_within(path, context_.workspace) || !holds_hidden_program(path))
        continue;
      return fmt::format(
          "{} is hidden and may hold a program, so the basic sandbox cannot start one that the same call has "
          "made in a folder above it; start it in the next call, or make the hidden one not executable",
          spell(path));
    }
    return {};
  }

  // A device stands in a hidden socket's place, and without sysfs in any hidden file's.
  [[nodiscard]] std::string stand_in_hint(const std::string& text) const {
    if (!mishap_.guesses_reads ||
        !mentions(text, {"special file", "unsupported file type", "non-regular file"}))
      return {};
    // A copy's path ends as the original's does, so the longest such end decides.
    std::pair<std::size_t, std::string> best;
    for (const auto& [path, access] : policy_.paths) {
      if (access != Access::hidden || !path.starts_with(context_.workspace + '/')) continue;
      for (auto at = context_.workspace.size(); at != std::string::npos; at = path.find('/', at + 1)) {
        if (path.size() - at > best.first && contains(mishap_.output, path.substr(at + 1)))
          best = {path.size() - at, path};
      }
    }
    return best.second.empty() ? "" : unseen_paths_hint(mishap_, {best.second});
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

std::string failed_read_note(const Mishap& mishap) { return path_hint(mishap, Strictness::system_error); }

void Complaints::add(std::string_view bytes) {
  if (were_heard_ || examined_ > mib) return;  // A flood is not slowed down.
  examined_ += bytes.size();
  were_heard_ = has_system_error(bytes);
}

}  // namespace opkit
