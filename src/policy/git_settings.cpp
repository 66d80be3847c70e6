#include "policy/git_settings.hpp"

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "policy/helper.hpp"
#include "policy/memo.hpp"

namespace opkit {
namespace {

constexpr auto passed_git_keys = std::to_array<std::string_view>(
    {"user.name", "user.email", "author.name", "author.email", "committer.name", "committer.email",
     "init.defaultbranch", "core.autocrlf", "core.eol", "core.excludesfile", "safe.directory",
     "filter.lfs.clean", "filter.lfs.smudge", "filter.lfs.process", "filter.lfs.required"});

std::string config_entry(std::string_view key, std::string_view value) {
  const auto first_dot = key.find('.');
  const auto last_dot = key.rfind('.');
  std::string entry = fmt::format("[{}", key.substr(0, first_dot));
  if (first_dot != last_dot)
    entry += fmt::format(" \"{}\"", key.substr(first_dot + 1, last_dot - first_dot - 1));
  entry += fmt::format("]\n\t{} = \"", key.substr(last_dot + 1));
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') entry += '\\';
    entry += c == '\n' ? 'n' : c;
  }
  return entry + "\"\n";
}

// git itself reads the files, so that includes and their conditions mean what they mean to the user.
// Fills the memo's answers with the configuration and the ignore file.
bool ask_git(const Site& site, const std::optional<Repository>& repository, Memo& memo) {
  HelperCall call{.argv = {"git", "config", "--list", "--null", "--show-scope", "--show-origin"},
                  .read = {site.home}};
  for (const char* name : {"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"}) {
    if (site.environment.contains(name)) call.environment[name] = site.variable(name);
  }
  for (const auto& source : memo.sources) {
    const auto folder = real_path(source).value_or("/");
    if (parent_of(folder) != "/" && !is_within(folder, site.home)) call.read.emplace_back(parent_of(folder));
  }
  if (repository && !repository->git_dir.empty()) {
    call.read.push_back(repository->common_dir);
    call.environment["GIT_DIR"] = repository->git_dir;
    call.environment["GIT_WORK_TREE"] = "/";  // A submodule's settings name its tree, which is out of sight.
  }
  const auto listed = run_helper(site, call);
  if (!listed || listed->exit_code != 0) return false;
  const auto fields = split(listed->out, '\0');
  for (std::size_t i = 0; i + 2 < fields.size(); i += 3) {
    if (fields[i] != "global") continue;
    const std::string origin(fields[i + 1].substr(fields[i + 1].find(':') + 1));
    if (std::ranges::count(memo.sources, origin) == 0) memo.add_source(origin);
    const auto newline = fields[i + 2].find('\n');
    const auto key = fields[i + 2].substr(0, newline);
    const auto value = newline == std::string_view::npos ? "true" : fields[i + 2].substr(newline + 1);
    if (key == "core.excludesfile") {
      memo.answers[1] = value.starts_with("~/") ? join_path(site.home, value.substr(2)) : std::string(value);
    } else if (std::ranges::count(passed_git_keys, key) > 0) {
      memo.answers[0] += config_entry(key, value);
    }
  }
  return true;
}

}  // namespace

GitSettings git_settings(const Site& site, const std::optional<Repository>& repository) {
  if (site.home.size() <= 1) return {};
  const std::string xdg = site.variable("XDG_CONFIG_HOME");
  const std::string folder = (xdg.starts_with('/') ? xdg : site.home + "/.config") + "/git";
  const std::string chosen = site.variable("GIT_CONFIG_GLOBAL");
  const Strings files =
      chosen.starts_with('/') ? Strings{chosen} : Strings{site.home + "/.gitconfig", folder + "/config"};
  GitSettings settings{{}, folder + "/ignore"};
  if (std::ranges::any_of(files, exists)) {
    const std::string question =
        fmt::format("{} {} {}", folder, files[0], repository ? repository->git_dir : "");
    Memo memo{.answers = current_answers(site, "git", question).value_or(Strings())};
    if (memo.answers.size() != 2) {
      memo.answers = {settings.config, settings.ignore_file};
      for (const auto& file : files) memo.add_source(file);
      if (ask_git(site, repository, memo)) save_memo(site, "git", question, memo);
    }
    settings = {memo.answers[0], memo.answers[1]};
  }
  if (const auto status = status_of(settings.ignore_file); status && S_ISREG(status->st_mode)) {
    settings.config += config_entry("core.excludesfile", settings.ignore_file);
  } else {
    settings.ignore_file.clear();
  }
  return settings;
}

}  // namespace opkit
