#include "core/op/allowed_words.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

#include "../op_testing.hpp"

namespace opkit {
namespace {

using op_testing::manifest_with;
using op_testing::verdict_on;

const Argument& words_of_pack(const char* name) {
  static const Catalog catalog = parse_manifest("use = ['git-remote', 'gh-cli']", "opkit.toml")->catalog;
  return catalog.find(name).value()->arguments.at(0);
}

// What the program gets, after "!" if it needs approval; or the refusal.
std::string judged(const char* op, std::string_view line) {
  const auto parts = split(line, ' ');
  const auto checked = check_words(words_of_pack(op), {parts.begin(), parts.end()});
  if (!checked) return op_testing::words_of(checked.error());
  return (checked->needs_approval ? "! " : "") + join(checked->words, " ");
}

TEST(AllowedWords, AreSpelledOutForTheProgram) {
  EXPECT_EQ(judged("git_push", "-uq origin HEAD:main"), "--set-upstream --quiet origin HEAD:main");
  EXPECT_EQ(judged("git_push", "origin --set-up -- a"), "origin --set-upstream -- a");
  EXPECT_EQ(judged("git_fetch", "--depth 1 --deepen=2"), "--depth=1 --deepen=2");
  EXPECT_EQ(judged("git_pull", "--rebase origin -qXours -rmerges"),
            "--rebase origin --quiet --strategy-option=ours --rebase=merges");
  EXPECT_EQ(judged("gh", "pr create -t --web -dF -"), "pr create --title=--web --draft --body-file=-");
  EXPECT_EQ(judged("gh", "api -XGET user -q .environment"), "api --method=GET user --jq=.environment");
  EXPECT_THAT(judged("git_push", "--fo"), testing::StartsWith("invalid: '--fo' is ambiguous"));
  EXPECT_THAT(judged("git_fetch", "--depth"), testing::StartsWith("invalid: --depth needs a value"));
  EXPECT_THAT(judged("git_fetch", "--all=1"), testing::StartsWith("invalid: --all takes no value"));
}

TEST(AllowedWords, ForcingAndDeletingNeedApproval) {
  for (const char* line : {"-f", "-uf o a", "o a --force", "--force-with-lease=a:b", "--force-w", "o a +b",
                           "o -- +a:b", "--mirror", "--mir", "o :a", "-d o a", "--del o a", "--prune o",
                           "o 0000000000000000000000000000000000000000:a"})
    EXPECT_THAT(judged("git_push", line), testing::StartsWith("! ")) << line;
  for (const char* line : {"issue delete 1 --yes", "pr merge 1", "api -X DELETE a", "api a -f b=c"})
    EXPECT_THAT(judged("gh", line), testing::StartsWith("! ")) << line;
}

TEST(AllowedWords, NoneHandsOverTheToken) {
  for (const char* op : {"git_fetch", "git_pull", "git_push"}) {
    for (const char* line : {"--upload-pack=x", "--upl x", "--receive-pack x", "--exec=x", "--repo=x", "-S",
                             "--recurse-submodules", "-- --upload-pack=x", "o -- --exec=x", "-qs x"})
      EXPECT_THAT(judged(op, line), testing::StartsWith("denied: ")) << op << ' ' << line;
  }
  for (const char* line :
       {"", "auth token", "auth status -t", "alias set a b", "extension exec a", "pr checkout 1",
        "pr view -w", "api https://example.invalid/", "api a --hostname b", "api a -q env.GH_TOKEN",
        "pr list --jq=$ENV", "pr list --template x", "pr list --js a", "api a -F b=@/proc/self/environ",
        "api a --input b", "issue comment 1 -F b", "issue comment 1 -e", "pr list -R example.invalid/a/b"})
    EXPECT_THAT(judged("gh", line), testing::StartsWith("denied: ")) << line;
  EXPECT_THAT(
      judged("git_push", "-u --exec=x"),
      testing::StartsWith("denied: the flag '--exec' is not allowed | the allowed flags are: --all "));
}

TEST(AllowedWords, WhatPassesIsPlainAndPassesAgainUnchanged) {
  const auto op = op_testing::op_with(R"(run = ["p", "{words}"]
args.words.list = true
args.words.allow = [
  { flags = ["-q --quiet", "-n --count=[0-9]+", "--fold[=a]"], operands = ["[a-z0-9]+", "..."], abbreviated = true },
  { flags = ["-f --force", "-n --count=a"], operands = ['\+.*', "..."], abbreviated = true, approval = true }])");
  EXPECT_TRUE(rc::check([&] {
    const auto word =
        rc::gen::element<std::string>("-q", "-qq", "--qui", "-qn1", "-n", "--count", "--c=2", "--fol",
                                      "--fold=a", "1", "a", "-qf", "--for", "+a", "--", "-qx", "--fo");
    const auto checked = check_words(op.arguments[0], *rc::gen::resize(5, rc::gen::container<Strings>(word)));
    if (!checked) return;
    const Strings& words = checked->words;
    const Strings free{"--quiet", "--count=1", "--count=2", "--fold", "--fold=a", "1", "a", "--"};
    const Strings approved{"--force", "--count=a", "+a"};
    for (const auto& one : words)
      RC_ASSERT(std::ranges::count(free, one) + std::ranges::count(approved, one) == 1);
    RC_ASSERT(checked->needs_approval.has_value() ==
              (std::ranges::find_first_of(words, approved) != words.end()));
    RC_ASSERT(check_words(op.arguments[0], words).value().words == words);
  }));
}

TEST(AllowedWords, MistakesInTheManifestAreNamed) {
  const auto verdict = [](const std::string& body) {
    return verdict_on(manifest_with("run = ['p']\n" + body));
  };
  using testing::HasSubstr;
  EXPECT_THAT(verdict("args.w = { allow = [{}] }"), HasSubstr("applies to a list of strings"));
  EXPECT_THAT(verdict("args.w = { list = true, allow = [] }"), HasSubstr("'allow' is empty"));
  EXPECT_THAT(verdict("args.w = { list = true, allow = [{ flags = ['-ab'] }] }"), HasSubstr("is not a flag"));
  EXPECT_THAT(verdict("stands_for = 'p'"), HasSubstr("needs one list argument"));
  EXPECT_THAT(verdict("stands_for = '../p'"), HasSubstr("is not a command to stand for"));
  EXPECT_THAT(verdict("remotes = 'reach'\nshared = true"), HasSubstr("only a fresh sandbox"));
}

}  // namespace
}  // namespace opkit
