#include "core/base/shell.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/output/redact.hpp"

namespace opkit {
namespace {

using testing::Contains;
using testing::ElementsAre;

Strings spelled_tokens(std::string_view script) {
  Strings spelled;
  for (const auto& token : shell_tokens(script)) spelled.push_back(std::string(token.sign) + token.text);
  return spelled;
}

std::string any_shell_text() {
  const auto pieces = rc::gen::element<std::string>("a", "2", " ", "\n", "'", "\"", "\\", "$(", "(", ")", "`",
                                                    "<<", ">", "&", "|", ";", "#", "-", "é");
  return join(*rc::gen::container<Strings>(pieces), "");
}

TEST(ShellTokens, AreWordsSeparatorsAndRedirections) {
  EXPECT_THAT(spelled_tokens(R"(a 'b c'"\"\d" e\ f 2>&1 && g >"h i" # j)"),
              ElementsAre("a", R"(b c"\d)", "e f", ">&1", "&&", "g", ">h i"));
  EXPECT_THAT(spelled_tokens("a 2>&- b|&c"), ElementsAre("a", ">&-", "b", "|", "c"));
  EXPECT_THAT(spelled_tokens("a <<X <<'Y'\n1\nX\n2\nY\nb"), ElementsAre("a", "<<1\n", "<<2\n", "\n", "b"));
}

TEST(ShellTokens, HaveSubstitutionsOnlyWhereAShellRunsThem) {
  EXPECT_THAT(shell_tokens(R"-("$(a (b))"`c`'$(d)')-").at(0).substitutions, ElementsAre("(a (b))", "c"));
  EXPECT_THAT(shell_tokens("<<X\n$(a) \\$(b)\nX").at(0).substitutions, ElementsAre("(a)"));
  EXPECT_THAT(shell_tokens("<<'X'\n$(a)\nX").at(0).substitutions, ElementsAre());
}

TEST(ShellTokens, GiveBackAnyWordsThatWereQuoted) {
  EXPECT_TRUE(rc::check([] {
    const Strings words{any_shell_text(), *rc::gen::arbitrary<std::string>(), any_shell_text()};
    const std::string line = shell_words(words);
    RC_ASSERT(spelled_tokens(line) == words);
    RC_ASSERT(std::ranges::none_of(shell_tokens(line), &ShellToken::expands));
  }));
}

TEST(ShellTokens, AdvanceThroughAnyText) {
  EXPECT_TRUE(rc::check([] {
    const std::string script = any_shell_text();
    std::size_t reached = 0;
    for (const auto& token : shell_tokens(script)) {
      RC_ASSERT(token.end > reached && token.end <= script.size());
      reached = token.end;
    }
    RC_ASSERT(std::ranges::none_of(simple_commands({script}), &Strings::empty));
  }));
}

TEST(SimpleCommands, IncludeThoseOfInnerScripts) {
  const auto commands = simple_commands({"sh", "-c", R"(a >log b; bash -c 'cp c "d e"' && f $(g h))"});
  for (const Strings& expected : {Strings{"a", "b"}, Strings{"cp", "c", "d e"}, Strings{"g", "h"}})
    EXPECT_THAT(commands, Contains(expected));
}

TEST(RedactedCommand, KeepsAFullHashOnlyAsARevisionForGit) {
  const std::string hash = "0123456789abcdef0123456789abcdef01234567";
  for (const Strings& kept :
       {Strings{"git", "checkout", hash}, Strings{"/usr/bin/git", "diff", hash + "~1"},
        Strings{"git", "log", "main.." + hash}, Strings{"sh", "-c", "cd a && git show " + hash}})
    EXPECT_EQ(redact_words(kept), kept);
  for (const Strings& masked :
       {Strings{"deploy", hash}, Strings{"sh", "-c", "git pull; deploy " + hash},
        Strings{"git", "config", "a.b", hash}, Strings{"git", "clone", "https://" + hash + "@one.test/a"},
        Strings{"git", "-c", "a.b=" + hash, "push"}, Strings{"git", "lfs", "--token", hash}})
    EXPECT_THAT(join(redact_words(masked), " "), testing::Not(testing::HasSubstr(hash)));
}

}  // namespace
}  // namespace opkit
