#include "sandbox/policy/git_config_rules.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace opkit {
namespace {

GitKeys usual_keys() {
  return {{"core.bare", {"false"}},
          {"core.hookspath", {"hooks"}},
          {"remote.origin.url", {"/a"}},
          {"branch.main.remote", {"origin"}}};
}

bool may_set(const std::string& key, const std::string& value) {
  GitKeys after = usual_keys();
  after[key] = {value};
  return is_harmless_change(usual_keys(), after);
}

const Strings& lines_with_credentials() {
  static const Strings lines{"\turl = https://me:hunter2@example.org/a.git",
                             "\turl = https://hunter2@example.org/a.git\r",
                             "\turl = https://example.org/a.git?private_token=hunter2",
                             "\tpushurl = \"ssh://me:hunter2@example.org/a\" ; why",
                             "\tproxy = me:hunter2@example.org:8080",
                             "\textraHeader = Authorization: Bearer hunter2",
                             "\textraHeader = Authorization: \\\n Bearer hunter2",
                             "\tsmtpPass = hunter2",
                             "\thelper = \"!f() { echo password=hunter2; }; f\"",
                             "[url \"https://hunter2@example.org/\"]",
                             "[http \"https://hunter2@example.org/\"] extraheader = hunter2",
                             "# https://me:hunter2@example.org \\"};
  return lines;
}

const Strings& plain_lines() {
  static const Strings lines{"[core]",
                             "",
                             "\turl = git@example.org:a.git",
                             "\turl = ssh://git@example.org/a",
                             "\temail = me@example.org",
                             "[branch \"token\"]",
                             "\tpath = a\\\\",
                             "# a \\",
                             "\ta = b\\\nc"};
  return lines;
}

TEST(GitKeys, KeepEveryValueInOrder) {
  using namespace std::string_view_literals;
  EXPECT_EQ(parse_git_keys("a.b\none\ntwo\0a.c\0a.b\n\0"sv),
            (GitKeys{{"a.b", {"one\ntwo", ""}}, {"a.c", {"true"}}}));
}

TEST(GitKeys, OnlyAShortListMayChange) {
  using Changes = std::vector<std::pair<std::string, std::string>>;
  for (const auto& [key, value] : Changes{{"user.name", "Me"},
                                          {"branch.a.b.remote", "origin"},
                                          {"branch.a.remote", "."},
                                          {"branch.a.merge", "refs/heads/a"},
                                          {"remote.b.url", "ssh://[::1]/a"},
                                          {"remote.b.fetch", "+refs/heads/*:refs/remotes/b/*"}})
    EXPECT_TRUE(may_set(key, value)) << key;
  for (const auto& [key, value] : Changes{{"core.bare", "true"},
                                          {"core.hookspath", "other"},
                                          {"core.fsmonitor", "run"},
                                          {"include.path", "a"},
                                          {"branch.main.remote", "https://example.org"},
                                          {"branch.main.pushremote", "origin"},
                                          {"remote.origin.url", "/b"},
                                          {"remote.origin.pushurl", "/b"},
                                          {"remote.b.uploadpack", "run"},
                                          {"remote.b.url", "ext::run"},
                                          {"remote.b.url", "--upload-pack=run"},
                                          {"remote.https://example.org/a.url", "/b"},
                                          {"remote.b.fetch", "+refs/heads/*:refs/heads/*"}})
    EXPECT_FALSE(may_set(key, value)) << key << '=' << value;
}

TEST(GitKeys, RemovingAKeyIsJudgedLikeChangingIt) {
  for (const auto& [key, values] : usual_keys()) {
    GitKeys after = usual_keys();
    after.erase(key);
    EXPECT_EQ(is_harmless_change(usual_keys(), after), key == "branch.main.remote") << key;
  }
}

TEST(GitKeys, NoHarmlessChangeCoversForAnother) {
  EXPECT_TRUE(rc::check([](const std::string& value, const std::string& name) {
    GitKeys after = usual_keys();
    after["branch." + name + ".description"] = {value};
    RC_ASSERT(is_harmless_change(usual_keys(), after));
    const std::string section = *rc::gen::element<std::string>("branch.", "remote.", "filter.", "user.");
    after[section + name + *rc::gen::element<std::string>(".pushremote", ".receivepack", ".smudge", ".vcs")] =
        {value};
    RC_ASSERT_FALSE(is_harmless_change(usual_keys(), after));
  }));
}

TEST(GitCredentials, EachKindIsHiddenAndNothingElse) {
  for (const auto& line : lines_with_credentials())
    EXPECT_FALSE(contains(redact_git_config(line), "hunter2")) << line;
  for (const auto& line : plain_lines()) EXPECT_EQ(redact_git_config(line), line);
}

TEST(GitCredentials, ComeBackIntoAnEditedCopy) {
  EXPECT_TRUE(rc::check([](const std::vector<bool>& are_secret) {
    std::string config;
    for (const bool is_secret : are_secret)
      config += *rc::gen::elementOf(is_secret ? lines_with_credentials() : plain_lines()) + '\n';
    const std::string shown = redact_git_config(config);
    const std::string added = *rc::gen::elementOf(plain_lines()) + '\n';
    RC_ASSERT_FALSE(contains(shown, "hunter2"));
    RC_ASSERT(restore_git_config(added + shown + added, config).value_or("lost") == added + config + added);
  }));
}

TEST(GitCredentials, AreNeitherLostNorCopied) {
  for (const auto& line : lines_with_credentials()) {
    const std::string config = line + '\n';
    const std::string shown = redact_git_config(config);
    EXPECT_EQ(restore_git_config("", config), std::nullopt) << line;
    EXPECT_EQ(restore_git_config("name = me\\\n" + shown, config), std::nullopt) << line;
    EXPECT_EQ(restore_git_config(shown + shown, config), config + shown) << line;
  }
}

}  // namespace
}  // namespace opkit
