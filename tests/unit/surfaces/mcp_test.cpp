#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/base/text.hpp"
#include "surfaces/mcp/stdio.hpp"
#include "surfaces/mcp/tools.hpp"

namespace opkit::mcp {
namespace {

constexpr std::size_t line_limit = 4;

Strings lines_in_pieces(std::string_view stream, std::size_t piece) {
  Strings lines;
  LineSplitter splitter(line_limit, {.line = [&](std::string_view line) { lines.emplace_back(line); },
                                     .too_long = [&] { lines.emplace_back("too long"); }});
  for (std::size_t at = 0; at < stream.size(); at += piece) splitter.feed(stream.substr(at, piece));
  splitter.finish();
  return lines;
}

TEST(McpFraming, LinesDoNotDependOnHowTheStreamIsCut) {
  EXPECT_TRUE(rc::check([] {
    const auto stream = *rc::gen::container<std::string>(rc::gen::element('a', 'b', 'c', '\n'));
    Strings expected;
    for (const auto line : split(stream, '\n')) {
      expected.emplace_back(line.size() > line_limit ? "too long" : line);
    }
    RC_ASSERT(lines_in_pieces(stream, *rc::gen::inRange<std::size_t>(1, 12)) == expected);
  }));
}

TEST(McpTools, ABuiltinToolIsValidatedAndDoesNotHideAnOpOfItsName) {
  Toolbox toolbox;
  const auto from_op = [](const Json&, const std::stop_token&) { return Reply{.data = "op"}; };
  ASSERT_TRUE(toolbox.add({.name = "page", .description = "An op", .handler = from_op}));
  const auto echo = [](const BuiltinCall& call) -> Result<CallResult> {
    return CallResult{.data = call.arguments.at("id")};
  };
  const Builtin page{.name = "page",
                     .description = "A built-in tool",
                     .parameters = {{.argument = {.name = "id"}}},
                     .run = echo};
  const auto never = [](const Catalog&) { return false; };
  Tools tools(toolbox, {page, {.name = "unlisted", .run = echo, .is_listed = never}});

  Strings names;
  for (const Json list = tools.list().value(); const auto& tool : list) names.push_back(tool.at("name"));
  EXPECT_THAT(names, testing::ElementsAre("page", "_page"));

  const auto call = [&](std::string_view name, const Json& arguments) -> Json {
    return tools.call(name, arguments, {}, nullptr).value().to_json();
  };
  EXPECT_EQ(call("page", nullptr).at("data"), "op");
  EXPECT_EQ(call("_page", {{"id", "a1"}}).at("data"), "a1");
  EXPECT_EQ(call("_page", nullptr).at("outcome"), "invalid");
}

}  // namespace
}  // namespace opkit::mcp
