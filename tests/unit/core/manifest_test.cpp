#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "../op_testing.hpp"
#include "core/base/files.hpp"
#include "core/manifest/read_op.hpp"
#include "core/op/definition.hpp"
#include "core/op/expand.hpp"
#include "core/op/names.hpp"

namespace opkit::op_testing {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* every_key = R"(run = ["p", ["-n", "{z}"], "{a}"]
args.z = { type = "number", description = "Z", default = 1.5, min = 0, max = 2 }
args.a = { optional = true, list = true, choices = ["x"], pattern = "x", max_length = 3, allow_dash = true }
args.m = { type = "boolean", flag = "-m" }
effect = "destructive"
write = ["out"]
read = ["~/data"]
network = ["*.example.org"]
sockets = ["run/s"]
pass_env = ["CC"]
secrets = ["API_TOKEN"]
limits = { memory = "2KiB", processes = 100, temp = 4096 }
env = { A = "1" }
stdin = """
one
{z}
"""
cwd = "src"
timeout = 1.5
max_output = 1000
output = "jsonl"
exit = { 1 = "empty" }
must_print = "a"
must_not_print = "b"
check = true
sandbox = false
publish = [3000]
[[op.x.example]]
description = "E"
args = { z = 1 }
outcome = "ok"
exit_code = 0
stdout = { equals = "a", contains = ["b"], lacks = "c", matches = "d", json = { k = 1 } }
)";

std::string repeated_text(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST(ManifestFile, EveryKeyReachesTheDefinition) {
  EXPECT_EQ(dump_json(definition_json(op_with(every_key))), dump_json(parse_json(R"({
    "name": "x", "description": "X", "run": ["p", ["-n", "{z}"], "{a}"],
    "args": {
      "z": {"type": "number", "description": "Z", "default": 1.5, "min": 0, "max": 2},
      "a": {"optional": true, "list": true, "choices": ["x"], "pattern": "x", "max_length": 3, "allow_dash": true},
      "m": {"type": "boolean", "flag": "-m"}},
    "effect": "destructive", "write": ["out"], "read": ["~/data"], "network": ["*.example.org"],
    "sockets": ["run/s"], "pass_env": ["CC"], "secrets": ["API_TOKEN"], "sandbox": false,
     "publish": [3000],
    "limits": {"memory": 2048, "processes": 100, "temp": 4096}, "env": {"A": "1"}, "stdin": "one\n{z}\n",
    "cwd": "src", "timeout": "1500ms", "max_output": 1000, "output": "jsonl", "exit": {"1": "empty"},
    "must_print": "a", "must_not_print": "b", "check": true,
    "example": [{"description": "E", "args": {"z": 1}, "outcome": "ok", "exit_code": 0,
      "stdout": {"equals": "a", "contains": ["b"], "lacks": "c", "matches": "d", "json": {"k": 1}}}]})")
                                                                          .value()));
  EXPECT_EQ(dump_json(definition_json(op_with("run = ['p']\neffect = 'read'\nnetwork = false"))),
            R"({"name":"x","description":"X","run":["p"]})");
}

TEST(ManifestFile, EveryKeyOfAnOpIsInItsDefinition) {
  Json definition = definition_json(op_with(every_key));
  Op other = op_with("run = ['p']\nsandbox = false\nalso_named = ['q']");
  other.needs = {"build"};
  definition.update(definition_json(other));
  definition.update(
      definition_json(op_with("run = ['p']\nshared = true\noutput = 'json'\noutput_schema.type = 'object'")));
  definition.update(
      definition_json(op_with("run = ['p']\nargs.w.list = true\nstands_for = 'p'\nremotes = 'see'")));
  for (const auto& key : toml_reader::op_key_names()) EXPECT_TRUE(definition.contains(key)) << key;
}

TEST(ManifestFile, TextBeyondAsciiSurvivesEveryKindOfString) {
  EXPECT_TRUE(rc::check([] {
    const auto pieces = rc::gen::element<std::string>("é", "\u00A0", "あ", "\uFE0F", "😀", "a", "#", " ");
    const std::string text = "é" + join(*rc::gen::container<Strings>(pieces), "");
    const auto read = [&](const std::string& value) {
      return op_with("run = ['p'] # " + text + "\nstdin = " + value).stdin_template.value_or("");
    };
    RC_ASSERT(read('"' + text + R"(\\é\"")") == text + R"(\é")");
    RC_ASSERT(read("'" + text + R"(\n"')") == text + R"(\n")");
    RC_ASSERT(read("'''\n" + text + "\\\n\"\"\"''''") == text + "\\\n\"\"\"'");
    RC_ASSERT(read("\"\"\"\\\n  " + text + "\"\"\"") == text);
  }));
  EXPECT_THAT(verdict_on("\nname = \"\\é\""), StartsWith("bad_config: opkit.toml:2: "));
  EXPECT_THAT(verdict_on("'é' = 1"), testing::HasSubstr("'é'"));
}

TEST(ManifestFile, ABomAndCrlfChangeNothing) {
  std::string text = "\xEF\xBB\xBF";
  for (const char c : manifest_with(every_key)) text += c == '\n' ? "\r\n" : std::string(1, c);
  const auto manifest = parse_manifest(text, "opkit.toml").value();
  EXPECT_EQ(definition_json(manifest.catalog.ops.at(0)), definition_json(op_with(every_key)));
}

TEST(ManifestFile, ALetterBeyondAsciiIsNeverWhiteSpace) {
  EXPECT_EQ(op_with("run = ['p']\nstdin = \"\"\"\\\n  é\"\"\"").stdin_template, "é");
  EXPECT_THAT(verdict_on("é = 1"), StartsWith("bad_config: opkit.toml:1: "));
}

TEST(ManifestFile, OpsAndArgumentsKeepTheirOrder) {
  std::string text = "use = []\n";
  for (int i = 1000; i > 0; --i) {
    text += fmt::format("[op.o{}]\ndescription = 'D'\nrun = ['p']\nargs = {{ z = '', a = '' }}\n", i);
  }
  const auto catalog = parse_manifest(text, "opkit.toml").value().catalog;
  ASSERT_EQ(catalog.ops.size(), 1000U);
  EXPECT_EQ(catalog.ops[1].name, "o999");
  EXPECT_EQ(catalog.find("o999").value()->origin, "opkit.toml:6");
  EXPECT_EQ(names_of(catalog.ops[1].arguments), (Strings{"z", "a"}));
  EXPECT_EQ(words_of(catalog.find("1o000").error()), "invalid: unknown op '1o000' | did you mean 'o1000'?");
}

TEST(ManifestFile, AMistakeGivesItsLineAndFix) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"timeuot = 3", "did you mean 'timeout'?"},
      {"timeout = 'soon'", "500ms"},
      {"timeout = 0", "500ms"},
      {"effect = 'wirte'", "did you mean 'write'?"},
      {"write = ['out']", "set effect"},
      {"write = []", "is empty"},
      {"read = 'a'", "must be a list"},
      {"publish = [65536]", "ports from 1 to 65535"},
      {"publish = ['3000']", "ports from 1 to 65535"},
      {"network = ['https://example.org']", "no scheme"},
      {"pass_env = ['GITHUB_TOKEN']", "under secrets"},
      {"secrets = ['A=hunter2']", "'A=...' is not a variable name"},
      {"env = { A = 1 }", "must be a string"},
      {"env.A = '{v}'\nargs.v = ''", "would not be filled in"},
      {"cwd = 'a/../..'", "in the workspace"},
      {"max_output = 10", "256 bytes to 16 MiB"},
      {"exit = { 1 = 'timeout' }", "use one of"},
      {"exit = { 256 = 'ok' }", "0 to 255"},
      {"exit = { 01 = 'ok' }", "not an exit code"},
      {"limits.memroy = 1", "did you mean 'memory'?"},
      {"stdin = '{v}'", "has no argument"},
      {"args.json = ''", "reserved"},
      {"args.Big = ''", "not an argument name"},
      {"args.v = { defualt = 1 }", "did you mean 'default'?"},
      {"args.v = { flag = '-v' }", "set the type to boolean"},
      {"args.v = { min = 1 }", "does not apply"},
      {"args.v = { choices = [] }", "is empty"},
      {"args.v = { default = 2020-01-01 }", "in quotes"},
      {"args.v = { type = 'number', max = nan }", "finite"},
      {"args.v = { type = 'integer', default = '3' }", "write 3"},
      {"args.v = { type = 'integer', default = 0, min = 1 }", "at least 1"},
      {"args.v = { type = 'integer', min = 2, max = 1 }", "swap"},
      {"args.v = { type = 'integer', choices = ['a'] }", "an integer"},
      {"args.v.pattern = \"\\d\"", "single quotes"},
      {"example = [{ stdout.contain = 'a' }]", "did you mean 'contains'?"},
      {"example = [{ outcome = 'emtpy' }]", "did you mean 'empty'?"},
      {"[op.x.example]", "double brackets"},
      {"[op.Y]", "not an op name"},
      {"[op.y]", "needs a description"},
      {"[op.x]", "once"},
      {"[ops.y]", "did you mean 'op'?"},
      {"cwd = '\xFF'", "UTF-8"},
  };
  for (const auto& [line, words] : cases) {
    EXPECT_THAT(verdict_on(manifest_with("run = ['p']\n" + line)),
                AllOf(StartsWith("bad_config: opkit.toml:4: "), HasSubstr(words)))
        << line;
  }
  EXPECT_THAT(verdict_on("use = ['nothing']"), HasSubstr("unknown pack 'nothing'"));
  EXPECT_THAT(verdict_on("name = '../x'"), HasSubstr("not a name"));
}

std::string verdict_on_run(const std::string& run) {
  return verdict_on(manifest_with("run = " + run + R"(
args = { v = '', n.type = 'integer', maybe.optional = true, l.list = true, k.list = true })"));
}

TEST(ManifestFile, RunIsAListThatNamesItsProgram) {
  EXPECT_THAT(verdict_on_run("'ls -l'"), HasSubstr("never a shell line"));
  EXPECT_THAT(verdict_on_run("[]"), HasSubstr("needs a program"));
  EXPECT_THAT(verdict_on_run("[[]]"), HasSubstr("is empty"));
  EXPECT_THAT(verdict_on_run("['bin/{v}']"), HasSubstr("the program cannot"));
  EXPECT_THAT(verdict_on_run("['env', 'A=1', 'timeout', '{n}', '{v}']"),
              HasSubstr("would choose the program"));
  EXPECT_THAT(verdict_on_run("['p', '{mabye}']"), HasSubstr("did you mean {maybe}?"));
  EXPECT_THAT(verdict_on_run("['p', ['{l}', '{k}']]"), HasSubstr("give each list its own"));
}

TEST(ManifestFile, APlaceholderInAScriptIsRefused) {
  for (const char* run : {"['sh', '-c', 'echo {v}']",
                          "['/bin/bash', '-lc', '{n}']",
                          "['bash', '-euo', 'pipefail', '-c', '--', '{v}']",
                          "['sh', '-c', '-e', '{v}']",
                          "['sh', '-c', ['{maybe}'], '{v}']",
                          "['python3.11', '-W', 'ignore', '-uc', '{v}']",
                          "['python3', '-cprint({v})']",
                          "['node', '--eval={v}']",
                          "['node', '-pe', '{v}']",
                          "['perl', '-i.bak', '-ne', '1', '-e', '{v}']",
                          "['ruby', '-e', '{v}']",
                          "['php', '-r', '{v}']",
                          "['awk', '-F', ',', '/{v}/']",
                          "['sed', '-n', 's/a/{v}/']",
                          "['env', 'A=1', 'timeout', '5', 'sh', '-c', '{v}']",
                          "['env', '-S', 'p {v}']",
                          "['xargs', '-0', 'sh', '-c', '{v}']",
                          "['find', '-exec', 'sh', '-c', '{v}', ';']",
                          "['uv', 'run', 'python', '-c', '{v}']",
                          "['flock', 'f', '-c', '{v}']",
                          "['sh']\nstdin = 'echo {v}'"}) {
    EXPECT_THAT(verdict_on_run(run), AllOf(HasSubstr("inside the script"), HasSubstr("\"$1\""))) << run;
  }
}

TEST(ManifestFile, APlaceholderBesideAScriptIsAccepted) {
  for (const char* run :
       {"['sh', '-c', 'echo \"$1\" ${{v}}', 'sh', '{v}']", "['sh', 'script.sh', '-c', '{v}']",
        "['python3', '-c', 'pass', '-c', '{v}']", "['python3', '-m', 'pytest', '-c', '{v}']",
        "['python3', 'x.py', '-c', '{v}']", "['node', '-e', '1', '--', '-e', '{v}']",
        "['awk', '-v', 'x={v}', '{print $1}', '{l}']", "['awk', '-f', 'x.awk', '{v}']",
        "['sed', '-n', '{n}p', '{v}']", "['grep', '-c', '{v}']", "['rg', '-t', 'sh', '-c', '{v}']",
        "['env', 'A={v}', 'p', '{v}']", "['timeout', '{v}', 'p']", "['xargs', '-0', 'grep', '{v}']",
        "['sh', '-c', 'cat']\nstdin = 'a {v}'", "['python3', 'x.py']\nstdin = 'a {v}'"}) {
    EXPECT_EQ(verdict_on_run(run), "accepted") << run;
  }
}

TEST(ManifestFile, DeepFlawsWaitForLint) {
  const auto key_of = [](const std::string& body) {
    return find_deep_flaw(op_with("run = ['p', '{v}']\n" + body)).value_or(Flaw{.key = "none"}).key;
  };
  EXPECT_EQ(key_of("args.v.pattern = '('"), "args.v.pattern");
  EXPECT_EQ(key_of("args.v = { pattern = 'a', default = 'b' }"), "args.v.default");
  EXPECT_EQ(key_of("args.v = { pattern = 'a', choices = ['a', 'b'] }"), "args.v.choices");
  EXPECT_EQ(key_of("args.v = ''\nexample = [{ args.v = '-x' }]"), "example");
  EXPECT_EQ(key_of("args.v = ''\nexample = [{ args.v = 'x', stdout.matches = '(' }]"), "example");
  EXPECT_EQ(key_of("args.v = ''\nexample = [{ args.v = '-x', outcome = 'invalid' }]"), "none");
}

TEST(ManifestFile, LimitsAreRefusedBeforeTheyHurt) {
  EXPECT_THAT(verdict_on("\n" + repeated_text("a.", 200'000) + "a = 1"),
              HasSubstr(":2: a key has more than 16"));
  EXPECT_THAT(verdict_on("[" + repeated_text("'a'.", 200'000) + "a]"), HasSubstr("dotted parts"));
  EXPECT_THAT(verdict_on("a = " + repeated_text("[", 100'000)), HasSubstr("less deeply"));
  EXPECT_THAT(verdict_on(repeated_text("[[a]]\n", 200'000)), HasSubstr("more than 200000 keys"));
  EXPECT_THAT(verdict_on(std::string(5'000'000, '\n')), HasSubstr("larger than 4 MiB"));
  const auto dots = repeated_text(".", 40);
  EXPECT_EQ(verdict_on(fmt::format("# it's {0}\ndescription = \"\"\"\\\"\"\"{0}\"\"\"\" # {0}", dots)),
            "accepted");
}

TEST(ManifestFile, AnyDamageGivesOpsOrALine) {
  EXPECT_TRUE(rc::check([] {
    const Strings splinters{"[",
                            "]",
                            "{",
                            "}",
                            "\"",
                            "'",
                            "\"\"\"",
                            "\\",
                            ".",
                            "=",
                            ",",
                            "\n",
                            "\r",
                            "#",
                            "-",
                            "0x",
                            "1e",
                            ":",
                            "é",
                            "\xFF",
                            "\xE2\x80\x8B",
                            "\xE3\x81\x82",
                            std::string(1, '\0'),
                            ""};
    for (int round = 0; round < 10; ++round) {
      auto text = manifest_with(every_key);
      const auto at = *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, text.size()));
      text.replace(at, *rc::gen::inRange<std::size_t>(0, 4), *rc::gen::elementOf(splinters));
      const auto verdict = verdict_on(text);
      RC_ASSERT(verdict == "accepted" ||
                (verdict.starts_with("bad_config: opkit.toml:") && !verdict.ends_with("| ")));
      RC_ASSERT(is_utf8(verdict));
    }
  }));
}

TEST(ManifestFile, AWorkspaceWithoutOneHasNoOps) {
  const auto manifest = load_manifest(OPKIT_SOURCE_DIR "/cmake").value();
  EXPECT_TRUE(manifest.catalog.ops.empty());
  EXPECT_EQ(manifest.files, Strings{OPKIT_SOURCE_DIR "/cmake/opkit.toml"});
}

TEST(ManifestFile, TheVenuesExampleTakesOneFixedWord) {
  const Op search = load_manifest(OPKIT_SOURCE_DIR "/examples/venues").value().catalog.ops.at(0);
  EXPECT_FALSE(find_deep_flaw(search));
  EXPECT_EQ(line_for(search, R"({"query":"-r"})"), "grep --ignore-case --fixed-strings -- -r venues.txt");
  EXPECT_THAT(line_for(search, R"({"query":"a\nb"})"), StartsWith("invalid"));
}

TEST(ManifestFile, TheManualsExamplesAreSound) {
  const auto page = read_file(OPKIT_SOURCE_DIR "/docs/manifest.md", 100'000).value();
  constexpr std::string_view fence = "```toml\n";
  int ops = 0;
  for (auto at = page.find(fence); at != std::string::npos; at = page.find(fence, at)) {
    at += fence.size();
    const auto manifest = parse_manifest(page.substr(at, page.find("```", at) - at), "manifest.md");
    ASSERT_TRUE(manifest) << manifest.error().message;
    for (const auto& op : manifest->catalog.ops) {
      EXPECT_FALSE(find_deep_flaw(op)) << op.name;
      ++ops;
    }
  }
  EXPECT_GT(ops, 0);
}

}  // namespace
}  // namespace opkit::op_testing
