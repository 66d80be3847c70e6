#include "sandbox/policy/path_hint.hpp"

#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/temp_folder.hpp"
#include "core/op/names.hpp"
#include "sandbox/policy/out_of_sight.hpp"

namespace opkit {
namespace {

constexpr std::size_t most_hinted_paths = 5;
constexpr std::size_t most_examined_complaints = 200;

bool is_complaint(const std::string& line) {
  return mentions(line, {"permission denied", "eacces",       "not permitted", "no such file", "enoent",
                         "nonexistent",       "not found",    "not exist",     "cannot",       "can't",
                         "could not",         "couldn't",     "unable to",     "failed to",    "no access",
                         "not a directory",   "not readable", "unreadable",    "can't cd",     "enotdir"});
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
  // As in "grep: /my files/a: No such file", where nothing marks the ends of a name with spaces.
  if (const auto slash = line.find(" /"), end = line.find(": ", slash); end != std::string_view::npos)
    candidates.emplace_back(line.substr(slash + 1, end - slash - 1));
  return candidates;
}

// Keeps those of the names in a command's output that exist, and that its policy keeps from it.
class PathSuspects {
 public:
  explicit PathSuspects(const Mishap& mishap)
      : mishap_(mishap), context_(mishap.context), policy_(mishap.launch.policy) {}

  /// True if the name explains the complaint.
  bool examine(const std::string& name) {
    const std::string path = host_path(name);
    if (path.empty()) return false;
    const auto status = status_of(path);
    if (status && S_ISSOCK(status->st_mode)) {
      const auto real = real_path(path);
      if (real && socket_.empty() && policy_.access_to(*real) != Access::connect) socket_ = path;
      return !socket_.empty();
    }
    const auto interpreter = interpreter_of(policy_, path);
    return keep(out_of_sight(policy_, path)) || (interpreter && keep(out_of_sight(policy_, *interpreter)));
  }

  /// After a `cd`, a hidden file of the workspace is named by the end of its path alone.
  bool examine_end(const std::string& name) {
    if (name.starts_with('/') || exists(join_path(mishap_.launch.cwd, name))) return false;
    const std::string end = normal_path('/' + name);
    Strings matches;
    for (const auto& [path, access] : policy_.paths) {
      if (access == Access::hidden && is_within(path, context_.workspace) && path.ends_with(end))
        matches.push_back(path);
    }
    return matches.size() == 1 && keep(matches[0]);
  }

  [[nodiscard]] std::string hint() const {
    if (!unseen_.empty() || socket_.empty()) return unseen_paths_hint(mishap_, unseen_);
    const std::string socket = mishap_.adviser.spell(context_, socket_);
    return fmt::format("the socket {} is outside the sandbox; {}", socket, mishap_.adviser.socket(socket));
  }

 private:
  [[nodiscard]] std::string host_path(const std::string& name) const {
    const std::string given =
        name.starts_with("~/") ? context_.home + name.substr(1) : join_path(mishap_.launch.cwd, name);
    std::string path = in_users_home(policy_, std::string(mishap_.home), given);
    if (path.starts_with("/tmp/opkit-") || path.starts_with(temp_root() + "/opkit-")) return {};
    const std::string normal = normal_path(path);
    const bool is_device = is_within(normal, "/dev") && !is_within(normal, "/dev/shm");
    return is_device ? "" : (contains(path, "/../") ? path : normal);
  }

  // The full sandbox has the folders that lead to what it shows, so a complaint about one has another cause.
  [[nodiscard]] bool has_stand_in(const std::string& path) const {
    if (path == "/tmp" || path == "/var/tmp" || path == "/dev/shm" || path == context_.home) return true;
    return mishap_.level == SandboxLevel::full && std::ranges::any_of(policy_.paths, [&](const auto& rule) {
             return rule.second != Access::hidden && is_within(rule.first, path);
           });
  }

  // No grant helps with what the user cannot read either.
  bool keep(const std::optional<std::string>& path) {
    if (!mishap_.guesses_reads || !path || has_stand_in(*path) || is_within(*path, context_.state) ||
        access(path->c_str(), R_OK) != 0)
      return false;
    if (std::ranges::count(unseen_, *path) == 0) unseen_.push_back(*path);
    return true;
  }

  const Mishap& mishap_;
  const Context& context_;
  const Policy& policy_;
  Strings unseen_;
  std::string socket_;
};

}  // namespace

bool has_system_error(std::string_view text) {
  return contains(text, "o such file") || contains(text, "ermission denied");
}

std::string unseen_paths_hint(const Mishap& mishap, Strings paths) {
  if (paths.empty()) return {};
  const bool are_secret = std::ranges::all_of(paths, [&](const std::string& path) {
    return is_within(path, mishap.context.workspace) || is_users_credential(mishap.context, path);
  });
  const bool stays_shut = mishap.adviser.is_for_shell() && std::ranges::any_of(paths, [&](const auto& path) {
                            return is_users_credential(mishap.context, path);
                          });
  for (auto& path : paths) path = mishap.adviser.spell(mishap.context, path);
  const std::string named = list_some(paths, most_hinted_paths);
  const bool is_one = paths.size() == 1;
  const bool has_more =
      paths.size() > most_hinted_paths && mishap.adviser.ad_hoc && !mishap.adviser.is_for_shell();
  paths.resize(std::min(paths.size(), most_hinted_paths));
  const char* secret = is_one ? "is hidden by the sandbox" : "are hidden by the sandbox";
  const char* outside = is_one ? "exists, but is outside the sandbox" : "exist, but are outside the sandbox";
  return fmt::format("{} {}{}; {}", named, are_secret ? secret : outside,
                     has_more ? " (`opkit exec --explain` lists all)" : "",
                     stays_shut ? leave_to_user : mishap.adviser.read_all(paths));
}

std::string path_hint(const Mishap& mishap, Strictness strictness) {
  PathSuspects suspects(mishap);
  const auto lines = split(mishap.output, '\n');
  for (std::size_t i = 0, examined = 0; i < lines.size() && examined < most_examined_complaints; ++i) {
    // Some programs put the path on a line of its own, below the complaint.
    const bool continues = i > 0 && trim(lines[i - 1]).ends_with(':');
    const std::string_view line = lines[i].substr(0, 1000);
    const std::string said = lower_case(fmt::format("{} {}", continues ? lines[i - 1] : "", line));
    if (strictness == Strictness::system_error ? !has_system_error(line) : !is_complaint(said)) continue;
    ++examined;
    const Strings names = path_candidates(line);
    if (std::ranges::any_of(names, [&](const auto& name) { return suspects.examine(name); })) continue;
    if (mentions(said, {"permission denied", "eacces"}))
      std::ignore = std::ranges::any_of(names, [&](const auto& name) { return suspects.examine_end(name); });
  }
  return suspects.hint();
}

std::string command_line_hint(const Mishap& mishap) {
  const Strings& argv = mishap.launch.argv;
  if (std::ranges::none_of(argv, [](const auto& word) { return contains(word, "/"); })) return {};
  static const RE2 outside(R"re((?:^|[\s='"<])(\$HOME"?|\$\{HOME\}"?|~|\.\.|)(/[^\s'";&|)]+))re");
  PathSuspects suspects(mishap);
  for (std::size_t i = 1; i < argv.size(); ++i) {
    re2::StringPiece rest(argv[i]);
    for (std::string start, path; RE2::FindAndConsume(&rest, outside, &start, &path);) {
      // The sandbox's own /tmp may well have a file of that name too.
      if (!start.empty() || !is_within(path, "/tmp"))
        suspects.examine((start.starts_with('$') ? "~" : start) + path);
    }
  }
  return suspects.hint();
}

}  // namespace opkit
