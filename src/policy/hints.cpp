#include "policy/hints.hpp"

#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"

namespace opkit {
namespace {

bool mentions(std::string_view lower_text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return contains(lower_text, phrase); });
}

// What a line of output seems to complain of.
struct Complaint {
  bool refusal = false;  // The words of an errno that the sandbox gives.
  bool absence = false;
  bool writing = false;

  explicit Complaint(const std::string& line)
      : refusal(mentions(line, {"read-only file", "erofs", "permission denied", "eacces", "not permitted",
                                "resource busy", "ebusy"})),
        absence(mentions(line, {"no such file", "enoent", "nonexistent", "not found", "not exist", "cannot",
                                "can't", "could not", "couldn't", "unable to", "failed to"})),
        writing(mentions(line, {"read-only file", "erofs", "creat", "write", "writing", "touch", "mkdir",
                                "remove", "rename", "move", "unlink", "lock"})) {}
};

// The likeliest first: quoted names, words with a slash, then the words before a colon.
Strings path_candidates(std::string_view line) {
  static const RE2 quoted(R"re((?:^|[\s(:=])['"`‘]([^'"`’]+)['"’])re");
  static const RE2 with_slash(R"re((?:unix://)?([^\s'"`‘’(),;:]*/[^\s'"`‘’(),;:]*[^\s'"`‘’(),;:.]))re");
  static const RE2 before_colon(R"re(\s([^\s'"`‘’:]*[^\s'"`‘’:\d][^\s'"`‘’:]*): [A-Z])re");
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
    if (std::string hint = path_hint(); !hint.empty()) return hint;
    if (std::string hint = network_hint(text); !hint.empty()) return hint;
    const auto& repository = mishap_.reach.repository;
    if (mentions(text, {"not a git repository"}) && repository &&
        policy_.access_to(repository->root) == Access::hidden) {
      return "the repository starts above the workspace; " + advise_.read(spell(repository->root));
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
    return advise_.ad_hoc && site_.start != site_.workspace && name_of(path) != ".git"
               ? relative_to(path, site_.start)
               : spell_path(site_, path);
  }

  [[nodiscard]] std::string path_hint() const {
    const auto lines = split(mishap_.output, '\n');
    for (std::size_t i = 0; i < lines.size(); ++i) {
      // Some programs put the path on a line of its own, below the complaint.
      const bool continues = i > 0 && trim(lines[i - 1]).ends_with(':');
      const Complaint complaint(lower_case(continues ? lines[i - 1] : "") + lower_case(lines[i]));
      if (!complaint.refusal && !complaint.absence) continue;
      for (const auto& candidate : path_candidates(lines[i].substr(0, 1000))) {
        if (std::string hint = hint_about(candidate, complaint); !hint.empty()) return hint;
      }
    }
    return {};
  }

  [[nodiscard]] std::optional<std::string> host_path(std::string candidate) const {
    static const RE2 throwaway_home(R"(^(?:~|/tmp/opkit-\w+/home)/)");
    RE2::Replace(&candidate, throwaway_home, site_.home + '/');
    auto path = resolve_path(join_path(mishap_.launch.cwd, candidate));
    if (!path || *path == "/" || *path == site_.home || *path == "/tmp" || path->starts_with("/tmp/opkit-"))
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
    if (status && access == Access::hidden && !complaint.writing) {
      return fmt::format("{} is hidden by the sandbox; {}", spell(*path), advise_.read(spell(*path)));
    }
    // The first part of the path that would have to be made.
    std::string target = *path;
    while (!exists(std::string(parent_of(target)))) target = std::string(parent_of(target));
    const bool creating = complaint.writing || (basic() && complaint.refusal);
    if (access == Access::write)
      return creating && !status ? new_entry_hint(target, target != *path) : std::string();
    const bool in_sight = access != Access::hidden || policy_.access_to(parent_of(target)) != Access::hidden;
    if (!creating || (in_sight && !complaint.refusal && status)) return {};
    if (!complaint.writing && status && ::access(path->c_str(), W_OK) != 0) return {};
    return read_only_hint(target);
  }

  [[nodiscard]] std::string read_only_hint(const std::string& path) const {
    const auto& repository = mishap_.reach.repository;
    if (repository && is_within(path, repository->common_dir)) {
      const std::string inside = relative_to(path, repository->common_dir);
      Strings needed{".git"};
      if (basic() || inside.starts_with("hooks")) needed.emplace_back(".git/hooks");
      if (basic() || inside.starts_with("config")) needed.emplace_back(".git/config");
      return fmt::format(".git/{} is read-only in the sandbox; {}", inside, advise_.write(needed));
    }
    return fmt::format("{} is not writable in the sandbox; {}", spell(path), advise_.write({spell(path)}));
  }

  [[nodiscard]] std::string new_entry_hint(const std::string& path, bool is_a_folder) const {
    const std::string inside = std::string(parent_of(path)) + '/';
    const auto guarded_inside = [&](const auto& rule) {
      return rule.first.starts_with(inside) && rule.second < Access::write;
    };
    if (!basic() || std::ranges::none_of(policy_.paths, guarded_inside)) return {};
    const std::string name = spell(path) + (is_a_folder && contains(name_of(path), ".") ? "/" : "");
    return fmt::format("the basic sandbox cannot add {} beside protected files unless it is declared; {}",
                       name, advise_.write({name}));
  }

  [[nodiscard]] std::string network_hint(const std::string& text) const {
    const Grants& grants = advise_.op.grants;
    const bool previewing = !policy_.overlays.empty();
    if (grants.network && !previewing) return {};
    const bool unreachable =
        mentions(text, {"resolve host", "name resolution", "network is unreachable", "eai_again", "enotfound",
                        "enetunreach", "service not known", "failed to connect", "couldn't connect",
                        "connection refused", "econnrefused", "offline mode", "--offline", "no such host"});
    const bool no_socket = basic() && mentions(text, {"permission denied", "eacces"}) &&
                           mentions(text, {"socket", "listen", "connect", "urlopen"});
    if (!unreachable && !no_socket) return {};
    if (previewing) return "a preview has no network";
    static const RE2 host_in_text(
        R"re((?:resolve host(?:name)?:? |eai_again |enotfound |connect to |econnrefused |https?://(?:[^/@\s]*@)?)((?:[a-z0-9-]+\.)+[a-z0-9]+|localhost)(?:(?::| port )(\d+))?)re");
    std::string host;
    std::string port;
    if (!RE2::PartialMatch(text, host_in_text, &host, &port))
      RE2::PartialMatch(lower_case(join(mishap_.launch.argv, " ")), host_in_text, &host, &port);
    if (!port.empty() && port != "80" && port != "443") host += ':' + port;
    const std::string subject = host.empty() ? "the network" : host;
    if (basic())
      return fmt::format("the basic sandbox blocks {}, its own loopback included; {}", subject,
                         advise_.network({}));
    if (!grants.hosts.empty())
      return "a host list works only for programs that use the HTTP proxy; " + advise_.network({});
    return fmt::format("{} is outside the sandbox; {}", subject,
                       advise_.network(host.empty() ? Strings{} : Strings{host}));
  }

  const Mishap& mishap_;
  const Site& site_;
  const Policy& policy_;
  const Adviser& advise_;
};

}  // namespace

std::string denial_hint(const Mishap& mishap) { return Detective(mishap).hint(); }

}  // namespace opkit
