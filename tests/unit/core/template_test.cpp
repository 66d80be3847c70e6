#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <re2/re2.h>

#include "../op_testing.hpp"

namespace opkit::op_testing {
namespace {

using testing::HasSubstr;

constexpr const char* edit_arguments = R"(
args.v.optional = true
args.w = { list = true, optional = true }
args.e = { type = 'object', list = true, optional = true, fields.a.optional = true, fields.t = { list = true, optional = true } }
)";

Op op_running(const std::string& elements) {
  return op_with("run = ['p', " + elements + "]" + edit_arguments);
}

std::string refusal_of(const std::string& keys) { return verdict_on(manifest_with(keys + edit_arguments)); }

// The last element that a template gives for the value `v`.
Result<std::string> filled_with(const std::string& element, const std::string& value) {
  return argv_for(op_running("'--', " + dump_json(element)), {{"v", value}}).map([](const Strings& argv) {
    return argv.back();
  });
}

std::string any_awkward_text() {
  return *rc::gen::container<std::string>(rc::gen::elementOf(std::string("'\"`\\ a-;%./\n{}|[(*$^")));
}

// Reads the quoted string at the start of `text` as SQL does, or MySQL, and takes it off.
std::string take_sql_string(std::string_view& text, bool backslashes) {
  std::string value;
  for (text.remove_prefix(1); !text.empty(); text.remove_prefix(1)) {
    if (text.starts_with("''") || (backslashes && text.starts_with('\\') && text.size() > 1)) {
      text.remove_prefix(1);
    } else if (text.starts_with('\'')) {
      break;
    }
    value += text.front();
  }
  return value;
}

TEST(Fields, RepeatTheirGroupAndVanishByItem) {
  const char* input = R"({"e":[{"a":"1","t":["x","y"]},{"t":["z"]},{"a":"3"}]})";
  EXPECT_EQ(line_for(op_running("['-a', '{e.a}']"), input), "p -a 1 -a 3");
  EXPECT_EQ(line_for(op_running("'{e.t}'"), input), "p x y z");
  EXPECT_EQ(line_for(op_running("'{e.t}={e.a}'"), input), "p x=1 y=1");
  EXPECT_EQ(line_for(op_running("'{e}'"), R"({"e":[{"a":"1"},{}]})"), R"(p '{"a":"1"}' '{}')");
  EXPECT_EQ(line_for(op_running("'{e|json}'"), R"({"e":[{"a":"1"},{}]})"), R"(p '[{"a":"1"},{}]')");
  EXPECT_THAT(line_for(op_running("'{e.a}'"), R"({"e":[{},{"a":"-x"}]})"),
              HasSubstr("'e[1].a' would be read as an option"));
}

TEST(Fields, RepeatTheirLineOfStandardInput) {
  const Op op = op_with(std::string(R"(run = ['p']
stdin = "<\n{e.a}:{v}\n>\n{e.a}")") +
                        edit_arguments);
  const auto input_for = [&](const char* given) {
    return expand_stdin(op, validate(op, parse_json(given).value(), {}).value()).value();
  };
  EXPECT_EQ(input_for(R"({"v":"v","e":[{"a":"1"},{"a":"2"}]})"), "<\n1:v\n2:v\n>\n1\n2");
  EXPECT_EQ(input_for("{}"), "<\n>\n");
}

TEST(Fields, MistakesAreFoundWhenTheManifestIsRead) {
  EXPECT_THAT(refusal_of("run = ['p', '{e.b}']"), HasSubstr("{e.b} names no field of e"));
  EXPECT_THAT(refusal_of("run = ['p', ['{e.a}', '{w}']]"), HasSubstr("share an element or group"));
  EXPECT_THAT(refusal_of("run = ['sh', '-c', 'echo {e.a}']"), HasSubstr("{e.a} is inside the script"));
  EXPECT_THAT(refusal_of("run = ['sh', '-c', 'echo {v|raw}']"), HasSubstr("inside the script"));
  EXPECT_THAT(refusal_of("run = ['sed', 's/a/{e}/']"), HasSubstr("inside the script"));
  for (const char* unclear : {"it's {v|sql}", "1 -- {v|sql}", R"({"q": "select {v|sql}"})", "'a\n{e.a|sql}'"})
    EXPECT_THAT(refusal_of("run = ['p']\nstdin = " + dump_json(unclear)), HasSubstr("cannot tell"))
        << unclear;
}

TEST(Filters, OtherProgramsBracesStayAsTheyAre) {
  for (const char* text :
       {"{a|b}", "{v|length}", "{name|json}", "{v.stem}", "{x.y|sql}", "{{a|b}}", "{v|}", "{v | sql}"})
    EXPECT_EQ(filled_with(text, "x").value(), text);
  EXPECT_EQ(filled_with("{{v|sql}} {{e.a}}", "x").value(), "{v|sql} {e.a}");
}

TEST(Filters, ABarePlaceholderKnowsTheQuotesAroundIt) {
  for (const char* text : {"'{v}'", "like '%{v}%'", "-- the users' table\nf('a {v}')", R"('it\'s {v}')",
                           R"('\', 'a{v}')", R"("a '{v}'")", "# don't\nf(u'a {v}')", "--execute=f('a{v}')"})
    EXPECT_FALSE(filled_with(text, "a'b")) << text;
  for (const char* text :
       {"{v}", "'a', {v}, 'b'", R"("{v}")", "Don't ask {v}, it's late", "the users' {v}", "'{v|raw}'"})
    EXPECT_TRUE(filled_with(text, "a'b")) << text;
  EXPECT_THAT(filled_with(R"({"a": "{v}"})", "a\\").error().hint, HasSubstr("{v|json}"));
  EXPECT_FALSE(filled_with(R"('{"a": "{v|sql}"}')", "\""));
  EXPECT_FALSE(filled_with("/a/{v|url}", ".."));
}

TEST(Filters, NoValueEndsAnSqlStringWithOrWithoutBackslashEscapes) {
  EXPECT_TRUE(rc::check([] {
    const std::string value = any_awkward_text();
    const std::string written = *rc::gen::element<std::string>("'{v}' end", "'{v|sql}' end", "{v|sql} end");
    const auto text = filled_with(written, value);
    RC_ASSERT(text.has_value() || contains(value, "\\") ||
              (contains(value, "'") && !contains(written, "sql")));
    for (const bool backslashes : {false, true}) {
      if (!text) break;
      std::string_view rest = *text;
      const std::string read = take_sql_string(rest, backslashes);
      RC_ASSERT(rest == "' end" && (backslashes || read == value));
    }
  }));
}

TEST(Filters, JsonAndPatternsGiveTheValueBack) {
  EXPECT_TRUE(rc::check([] {
    const std::string value = any_awkward_text();
    const auto json = parse_json(filled_with(R"(["\"{v|json}", {v|json}, "'{v|json}'"])", value).value());
    RC_ASSERT(json && *json == Json::array({'"' + value, value, '\'' + value + '\''}));
    const auto pattern = filled_with("{v|regex}", value);
    RC_ASSERT(pattern.has_value() != contains(value, "\n"));
    if (pattern) RC_ASSERT(RE2::FullMatch(value, *pattern) && !RE2::FullMatch(value + 'a', *pattern));
  }));
}

}  // namespace
}  // namespace opkit::op_testing
