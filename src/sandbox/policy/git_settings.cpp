#include "sandbox/policy/git_settings.hpp"

#include <algorithm>
#include <array>

#include "core/base/files.hpp"
#include "sandbox/policy/helper.hpp"
#include "sandbox/policy/memo.hpp"

namespace opkit {
namespace {

constexpr auto passed_git_keys = std::to_array<std::string_view>(
    {"user.name", "user.email", "author.name", "author.email", "committer.name", "committer.email",
     "init.defaultbranch", "core.autocrlf", "core.eol", "core.excludesfile", "safe.directory",
     "filter.lfs.clean", "filter.lfs.smudge", "filter.lfs.process", "filter.lfs.required"});

constexpr auto signing_git_keys = std::to_array<std::string_view>(
    {"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "user.signingkey"});

// The memo's answers, in this order.
enum GitAnswer : std::uint8_t { general_config, ignore_path, signing_config, filter_config, git_answers };

std::string config_quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') quoted += '\\';
    quoted += c == '\n' ? 'n' : c;
  }
  return quoted + '"';
}

// Applies a file to the repositories at and below `folder`, and not to those that a test suite makes in /tmp.
std::string include_for(std::string_view folder, std::string_view file) {
  return git_include_for(folder, file) + git_include_for(std::string(folder) + "/", file);
}

std::string user_git_folder(const Context& context) {
  const std::string xdg = context.variable("XDG_CONFIG_HOME");
  return (xdg.starts_with('/') ? xdg : context.home + "/.config") + "/git";
}

Strings user_git_files(const Context& context) {
  const std::string chosen = context.variable("GIT_CONFIG_GLOBAL");
  return chosen.starts_with('/')
             ? Strings{chosen}
             : Strings{context.home + "/.gitconfig", user_git_folder(context) + "/config"};
}

bool ask_git(const Context& context, const std::optional<Repository>& repository, Memo& memo) {
  const auto entries = read_git_config(context, repository);
  if (!entries) return false;
  for (const auto& [scope, file, key, value] : *entries) {
    if (scope != "global") continue;
    if (std::ranges::count(memo.sources, file) == 0) memo.add_source(file);
    if (key == "core.excludesfile") {
      memo.answers[ignore_path] = value.starts_with("~/") ? join_path(context.home, value.substr(2)) : value;
    } else if (std::ranges::count(passed_git_keys, key) > 0) {
      memo.answers[general_config] += git_config_entry(key, value);
    } else if (key.starts_with("gpg.") || std::ranges::count(signing_git_keys, key) > 0) {
      memo.answers[signing_config] += git_config_entry(key, value);
    } else if (key.starts_with("filter.")) {
      memo.answers[filter_config] += git_config_entry(key, value);
    }
  }
  return true;
}

}  // namespace

std::string git_config_entry(std::string_view key, std::string_view value) {
  const auto first_dot = key.find('.');
  const auto last_dot = key.rfind('.');
  std::string entry = fmt::format("[{}", key.substr(0, first_dot));
  if (first_dot != last_dot)
    entry += ' ' + config_quoted(key.substr(first_dot + 1, last_dot - first_dot - 1));
  return entry + fmt::format("]\n\t{} = {}\n", key.substr(last_dot + 1), config_quoted(value));
}

std::string git_include_for(std::string_view git_dir, std::string_view file) {
  std::string pattern;
  for (const char c : git_dir) pattern += contains("*?[\\", {&c, 1}) ? std::string{'\\', c} : std::string{c};
  return git_config_entry(fmt::format("includeIf.gitdir:{}.path", pattern), file);
}

// git itself reads the files, so that includes and their conditions mean what they mean to the user.
Result<std::vector<GitConfigEntry>> read_git_config(const Context& context,
                                                    const std::optional<Repository>& repository) {
  HelperCall call{.argv = {"git", "config", "--list", "--null", "--show-scope", "--show-origin"}};
  if (context.home.size() > 1) call.read.push_back(context.home);
  for (const char* name : {"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"}) {
    if (context.environment.contains(name)) call.environment[name] = context.variable(name);
  }
  for (const auto& source : user_git_files(context)) {
    const auto folder = real_path(source).value_or("/");
    if (parent_of(folder) != "/" && !is_within(folder, context.home))
      call.read.emplace_back(parent_of(folder));
  }
  if (repository && !repository->git_dir.empty()) {
    call.read.insert(call.read.end(), {repository->common_dir, repository->root});
    call.environment["GIT_DIR"] = repository->git_dir;
    call.environment["GIT_WORK_TREE"] = "/";  // Overrides a submodule's unreachable `core.worktree`.
  }
  const auto listed = run_helper(context, call);
  if (!listed) return fail(listed.error());
  if (listed->exit_code != 0)
    return fail(Outcome::unavailable, "git cannot read its settings", "see `git config --list`");
  std::vector<GitConfigEntry> entries;
  const auto fields = split(listed->out, '\0');
  for (std::size_t i = 0; i + 2 < fields.size(); i += 3) {
    const auto newline = fields[i + 2].find('\n');
    entries.push_back(
        {std::string(fields[i]), std::string(fields[i + 1].substr(fields[i + 1].find(':') + 1)),
         std::string(fields[i + 2].substr(0, newline)),
         std::string(newline == std::string_view::npos ? "true" : fields[i + 2].substr(newline + 1))});
  }
  return entries;
}

Result<GitPointers> git_pointers(const Context& context, const Repository& repository) {
  const Strings own_files = user_git_files(context);
  const std::string question = fmt::format("{} {}", own_files[0], repository.git_dir);
  // Each answer starts with a letter that says which kind it is.
  auto answers = current_answers(context, "git-pointers", question);
  if (!answers && !find_program("git", "/", join(search_path(context), ":"))) return GitPointers();
  if (!answers) {
    Memo memo;
    for (const auto& file : own_files) memo.add_source(file);
    for (const auto& file : {repository.common_dir + "/config", repository.git_dir + "/config.worktree",
                             std::string("/etc/gitconfig")})
      memo.add_source(file);
    const auto entries = read_git_config(context, repository);
    if (!entries) return fail(entries.error());
    for (const auto& [scope, file, key, value] : *entries) {
      const std::string path = value.starts_with("~/") ? join_path(context.home, value.substr(2)) : value;
      if (key == "core.hookspath" && !path.empty())
        memo.answers.push_back('h' + normal_path(join_path(repository.root, path)));
      if (key != "include.path" && !(key.starts_with("includeif.") && key.ends_with(".path"))) continue;
      memo.add_source(join_path(parent_of(file), path));
      memo.answers.push_back('i' + memo.sources.back());
    }
    save_memo(context, "git-pointers", question, memo);
    answers = std::move(memo.answers);
  }
  GitPointers pointers;
  for (const auto& answer : *answers)
    (answer[0] == 'h' ? pointers.hook_folders : pointers.included_files).push_back(answer.substr(1));
  return pointers;
}

std::string git_config_value(const std::vector<GitConfigEntry>& entries, std::string_view key) {
  const auto last = std::ranges::find(entries.rbegin(), entries.rend(), key, &GitConfigEntry::key);
  return last == entries.rend() ? "" : last->value;
}

GitSettings git_settings(const Context& context, const std::optional<Repository>& repository) {
  if (context.home.size() <= 1) return {};
  const std::string folder = user_git_folder(context);
  const Strings files = user_git_files(context);
  GitSettings settings{{}, folder + "/ignore"};
  if (std::ranges::any_of(files, exists)) {
    const std::string question =
        fmt::format("{} {} {}", folder, files[0], repository ? repository->git_dir : "");
    Memo memo{.answers = current_answers(context, "git", question).value_or(Strings())};
    if (memo.answers.size() != git_answers) {
      memo.answers = {"", settings.ignore_file, "", ""};
      for (const auto& file : files) memo.add_source(file);
      if (ask_git(context, repository, memo)) save_memo(context, "git", question, memo);
    }
    settings = {memo.answers[general_config], memo.answers[ignore_path], memo.answers[signing_config],
                memo.answers[filter_config]};
  }
  if (const auto status = status_of(settings.ignore_file); status && S_ISREG(status->st_mode)) {
    settings.config += git_config_entry("core.excludesfile", settings.ignore_file);
  } else {
    settings.ignore_file.clear();
  }
  return settings;
}

std::map<std::string, std::string> git_home_files(const GitSettings& settings, const std::string& workspace,
                                                  const std::optional<Repository>& repository,
                                                  Access to_git_data, bool home_is_shared) {
  std::map<std::string, std::string> files;
  std::string config = settings.config;
  const std::string common = repository ? repository->common_dir : "";
  if (!settings.signing.empty()) {
    constexpr const char* name = ".gitconfig-signing";
    files[name] = settings.signing;
    config += include_for(workspace, name) + (common.empty() ? "" : include_for(common, name));
  }
  // A protected file gets its name only after git has noted its times, and a rebase would take it for edited.
  if (to_git_data == Access::write || home_is_shared) config += git_config_entry("core.trustctime", "false");
  // Git LFS stores a copy of each file that it reads, even for `git status`.
  if (!common.empty() && to_git_data != Access::write &&
      (is_folder(common + "/lfs") || is_folder(common + "/modules"))) {
    constexpr const char* name = ".gitconfig-lfs";
    files[name] = git_config_entry("lfs.storage", fmt::format("{}/lfs", temp_folder_mark));
    if (is_folder(common + "/lfs"))
      files[name] += git_config_entry("filter.lfs.process", lfs_filter_with_own_objects);
    if (home_is_shared) files[own_git_settings] = git_config_entry("include.path", ".gitconfig");
    (home_is_shared ? files[own_git_settings] : config) += include_for(common, name);
  }
  if (!config.empty()) files[".gitconfig"] = std::move(config);
  return files;
}

}  // namespace opkit
