#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <limits>

#include "../op_testing.hpp"
#include "core/op/expand.hpp"
#include "core/op/hosts.hpp"
#include "core/op/schema.hpp"

namespace opkit::op_testing {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

Op history_op() {
  return op_with(
      R"(run = ["git", "log", "-n", "{count}", "{merges}", ["--author", "{author}"], "--", "{paths}"]
args.count = { type = "integer", default = 10, min = 1, max = 200 }
args.merges = { type = "boolean", flag = "--merges" }
args.author = { type = "string", optional = true }
args.paths = { type = "path", list = true, optional = true })");
}

// What the program gets for one argument declared as `keys`.
std::string passed_as(const std::string& keys, const std::string& value) {
  return line_for(op_with("run = ['p', '{v}']\nargs.v = { " + keys + " }"), R"({"v":)" + value + "}");
}

TEST(Templates, AbsentArgumentsVanishAndListsRepeat) {
  const Op op = history_op();
  EXPECT_EQ(line_for(op, "null"), "git log -n 10 --");
  EXPECT_EQ(line_for(op, R"({"count":null,"merges":false,"paths":[]})"), "git log -n 10 --");
  EXPECT_EQ(line_for(op, R"({"paths":["a b","-x"],"author":"","merges":true,"count":3})"),
            "git log -n 3 --merges --author '' -- './a b' ./-x");
  EXPECT_EQ(line_for(op_with("run = ['p', ['-e', '{k}={v}']]\nargs.k = ''\nargs.v.list = true"),
                     R"({"k":"a","v":["1","2"]})"),
            "p -e a=1 -e a=2");
}

TEST(Templates, OnlyLowerCaseIdentifiersArePlaceholders) {
  const Op op = op_with(
      "run = ['p', '{}', '{print $1}', '{{v}}', '{{.Id}}', '{V}', '{a:{v}}', '{{{v}}}', '']\nargs.v = ''");
  EXPECT_EQ(argv_for(op, {{"v", "{v}"}}).value(),
            (Strings{"p", "{}", "{print $1}", "{v}", "{{.Id}}", "{V}", "{a:{v}}", "{{v}}", ""}));
  EXPECT_EQ(literal_elements(op), (Strings{"p", "{}", "{print $1}", "{v}", "{{.Id}}", "{V}", "{{v}}", ""}));
}

TEST(Templates, ABooleanWithoutAFlagIsAWord) {
  EXPECT_EQ(passed_as("type = 'boolean'", "null"), "p false");
  EXPECT_EQ(passed_as("type = 'boolean'", "true"), "p true");
  EXPECT_EQ(passed_as("type = 'boolean', optional = true", "null"), "p");
}

TEST(Templates, ANumberIsPassedAsItWasTyped) {
  EXPECT_EQ(passed_as("type = 'number'", R"("1.10")"), "p 1.10");
  EXPECT_EQ(passed_as("type = 'number'", R"(" 1.10\n")"), "p 1.1");
  EXPECT_EQ(passed_as("type = 'number', list = true", R"(["1e-5", 1e-5, 1e-300, "2.0"])"),
            "p 1e-5 0.00001 1e-300 2.0");
  EXPECT_EQ(passed_as("type = 'number', list = true", R"("[1, 2.5]")"), "p 1 2.5");
  EXPECT_EQ(passed_as("type = 'number', choices = [1.5]", R"("1.50")"), "p 1.5");
  const Op op = op_with(
      "run = ['p', '{v.n}']\nargs.v = { type = 'object', list = true, fields.n = { type = 'number', optional "
      "= true } }");
  EXPECT_EQ(line_for(op, R"({"v": [{"n": "1.10"}, {}, {"n": 1e-5}]})"), "p 1.10 0.00001");
}

TEST(Templates, StandardInputTakesAnyTextAndOneItemALine) {
  const Op op = op_with(
      "run = ['cat']\nstdin = '{a}|{b}|{c}'\nargs.a = ''\nargs.b.list = true\nargs.c.optional = true");
  const auto arguments = validate(op, parse_json(R"({"a":"-x","b":["1","2"]})").value(), resolve_below_dot);
  EXPECT_EQ(expand_stdin(op, arguments.value()).value(), "-x|1\n2|");
}

TEST(Templates, AValueCannotBecomeAnOption) {
  EXPECT_THAT(passed_as("", R"("--output=made.txt")"),
              StartsWith("invalid: argument 'v' would be read as an option"));
  EXPECT_THAT(passed_as("list = true", R"(["a","--","-b"])"), StartsWith("invalid"));
  EXPECT_EQ(passed_as("allow_dash = true", R"("-x")"), "p -x");
  EXPECT_EQ(passed_as("type = 'integer'", "-5"), "p -5");

  const Op joined = op_with("run = ['p', '{a}{b}-z']\nargs.a = ''\nargs.b = ''");
  EXPECT_EQ(line_for(joined, R"({"a":"x","b":"-y"})"), "p x-y-z");
  EXPECT_THAT(line_for(joined, R"({"a":"","b":"-y"})"), StartsWith("invalid: argument 'b'"));
  EXPECT_THAT(line_for(joined, R"({"a":"","b":""})"), StartsWith("invalid"));
}

TEST(Templates, OnlyADoubleDashThatIsPassedEndsTheOptions) {
  const Op op = op_with("run = ['p', ['--', '{a}'], '{b}']\nargs.a.optional = true\nargs.b = ''");
  EXPECT_EQ(line_for(op, R"({"a":"-x","b":"-y"})"), "p -- -x -y");
  EXPECT_THAT(line_for(op, R"({"b":"-y"})"), StartsWith("invalid"));
}

TEST(Templates, ACommandLineThatLinuxWouldRefuseIsInvalid) {
  const Op op = op_with("run = ['p', '{v}']\nargs.v.list = true");
  EXPECT_TRUE(argv_for(op, {{"v", std::string(131'071, 'x')}}));
  EXPECT_EQ(argv_for(op, {{"v", std::string(131'072, 'x')}}).error().outcome, Outcome::invalid);
  EXPECT_EQ(argv_for(op, {{"v", Strings(30, std::string(100'000, 'x'))}}).error().outcome, Outcome::invalid);
}

TEST(Templates, AnyValueArrivesWholeOrIsRefused) {
  const Op op = op_with("run = ['p', '{v}', 'k={v}', '--', '{v}']\nargs.v = ''");
  EXPECT_TRUE(rc::check([&] {
    const auto value = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("-{}v \n|$'\"[\\")));
    const auto argv = argv_for(op, {{"v", value}});
    RC_ASSERT(argv.has_value() == !value.starts_with('-'));
    RC_ASSERT(!argv || *argv == (Strings{"p", value, "k=" + value, "--", value}));
  }));
}

TEST(Templates, TextBesidePlaceholdersAndEscapesIsKept) {
  EXPECT_TRUE(rc::check([] {
    using Parts = std::vector<std::pair<std::string, std::string>>;
    const Parts parts{{"{v}", "<v>"}, {"{{v}}", "{v}"}, {"{}", "{}"}, {"{V}", "{V}"},
                      {"{1}", "{1}"}, {"v", "v"},       {"{ ", "{ "}};
    std::string text;
    std::string expected;
    for (const auto& [written, meant] : *rc::gen::container<Parts>(rc::gen::elementOf(parts))) {
      text += written;
      expected += meant;
    }
    std::string read;
    for (const auto& piece : parse_template(text, {}))
      read += piece.placeholder ? "<" + piece.text + ">" : piece.text;
    RC_ASSERT(read == expected);
  }));
}

TEST(Validation, StringsAreDecodedOnceAndOnlyForOtherTypes) {
  EXPECT_EQ(passed_as("", R"("007")"), "p 007");
  EXPECT_EQ(passed_as("", R"("null")"), "p null");
  EXPECT_EQ(passed_as("type = 'integer'", R"("42")"), "p 42");
  EXPECT_EQ(passed_as("type = 'number'", R"("0.1")"), "p 0.1");
  EXPECT_EQ(passed_as("type = 'boolean'", R"("true")"), "p true");
  EXPECT_EQ(passed_as("list = true", R"("[\"a\",\"b\"]")"), "p a b");
  EXPECT_EQ(passed_as("list = true", R"(["[1]"])"), "p '[1]'");
  EXPECT_EQ(passed_as("list = true", R"("[id].tsx")"), "p '[id].tsx'");
  EXPECT_EQ(passed_as("type = 'integer', list = true", R"(["1",2])"), "p 1 2");
  EXPECT_THAT(passed_as("type = 'integer'", R"("\"42\"")"), StartsWith("invalid"));
}

TEST(Validation, IntegersAreExact) {
  EXPECT_EQ(passed_as("type = 'integer'", "3.0"), "p 3");
  EXPECT_EQ(passed_as("type = 'integer'", "9223372036854775807"), "p 9223372036854775807");
  for (const char* value : {"3.5", "true", R"("")", R"("1e999")", "9223372036854775808",
                            "-9223372036854775809", "9007199254740993.0"}) {
    EXPECT_THAT(passed_as("type = 'integer'", value), StartsWith("invalid")) << value;
  }
  EXPECT_THAT(passed_as("type = 'integer', max = 9007199254740992", "9007199254740993"),
              StartsWith("invalid"));
  EXPECT_THAT(passed_as("type = 'number', max = 1", "18446744073709551615"), StartsWith("invalid"));
  const Op number = op_with("run = ['p', '{v}']\nargs.v.type = 'number'");
  EXPECT_FALSE(argv_for(number, {{"v", std::numeric_limits<double>::quiet_NaN()}}));
}

TEST(Validation, ErrorsNameTheArgumentAndRestateTheLimit) {
  const Op op = history_op();
  EXPECT_THAT(line_for(op, R"({"count":201})"), HasSubstr("'count' must be 1 to 200, not 201"));
  EXPECT_THAT(line_for(op, R"({"cuont":1})"), HasSubstr("did you mean 'count'?"));
  EXPECT_THAT(line_for(op, R"({"paths":["a","../b"]})"), StartsWith("denied: argument 'paths'"));
  EXPECT_THAT(line_for(op, "[]"), HasSubstr("must be a JSON object"));
  EXPECT_THAT(passed_as("", "null"), HasSubstr("'v' is missing"));
  EXPECT_THAT(passed_as("", "7"), HasSubstr("must be a string"));
  EXPECT_THAT(passed_as("", R"("a\u0000b")"), HasSubstr("NUL"));
  EXPECT_THAT(passed_as("type = 'path'", R"("")"), HasSubstr("must be a path"));
  EXPECT_THAT(passed_as("list = true", "[]"), HasSubstr("at least 1 item"));
  EXPECT_THAT(passed_as("choices = ['a', 'b']", R"("c")"), HasSubstr("one of a, b"));
  EXPECT_THAT(passed_as("max_length = 2", R"("abc")"), HasSubstr("at most 2 characters"));
  EXPECT_EQ(passed_as("max_length = 2", R"("éé")"), "p 'éé'");
}

TEST(Validation, APatternMatchesTheWholeValue) {
  EXPECT_EQ(passed_as("pattern = 'a|b+'", R"("bb")"), "p bb");
  EXPECT_THAT(passed_as("pattern = 'a|b+'", R"("ab")"), StartsWith("invalid"));
  EXPECT_THAT(passed_as("pattern = 'a$'", R"("a\n")"), StartsWith("invalid"));
  EXPECT_THAT(passed_as("pattern = 'a', list = true", R"(["a","b"])"), StartsWith("invalid"));
  EXPECT_THAT(passed_as("pattern = '('", R"("a")"), StartsWith("bad_config"));
  EXPECT_THAT(passed_as("pattern = 'a', default = 'b'", "null"), StartsWith("bad_config"));
}

TEST(InputSchema, StatesTypesAndLimits) {
  EXPECT_EQ(dump_json(input_schema(op_with("run = ['p']"))),
            R"({"type":"object","properties":{},"additionalProperties":false})");
  EXPECT_EQ(
      dump_json(input_schema(history_op())["properties"]["count"]),
      R"({"type":"integer","minimum":1,"maximum":200,"description":"1 to 200; default 10","default":10})");
  const Json schema = input_schema(op_with("run = ['p']\nargs.a.pattern = 'x|y'\nargs.b.pattern = '(?i)x'"));
  EXPECT_EQ(dump_json(schema["required"]), R"(["a","b"])");
  EXPECT_EQ(schema["properties"]["a"]["pattern"], "^(?:x|y)$");
  EXPECT_FALSE(schema["properties"]["b"].contains("pattern"));
}

TEST(HostRules, AreNormalisedOrRefused) {
  const auto rule = parse_host_rule("*.Example.ORG.:443").value();
  EXPECT_EQ(rule.host, "example.org");
  EXPECT_TRUE(rule.subdomains);
  EXPECT_EQ(rule.port, 443);
  EXPECT_EQ(parse_host_rule("[::1]:80").value().host, "::1");
  EXPECT_EQ(parse_host_rule("127.0.0.1").value().port, std::nullopt);
  for (const char* text :
       {"", "*", "*.", "a.*.org", "https://example.org", "example.org/x", "example.org:", "example.org:0",
        "example.org:65536", "::1", "127.1", "*.127.0.0.1", "a..b", "a@b"}) {
    EXPECT_FALSE(parse_host_rule(text)) << text;
  }
}

}  // namespace
}  // namespace opkit::op_testing
