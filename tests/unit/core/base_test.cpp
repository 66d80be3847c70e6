#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

TEST(Outcomes, EachRowSitsAtItsOwnIndex) {
  for (const auto& row : outcome_table) {
    EXPECT_EQ(traits(row.outcome).name, row.name);
    EXPECT_EQ(outcome_named(row.name), row.outcome);
  }
}

TEST(JsonInput, KeepsKeyOrderAndTheLastRepeat) {
  EXPECT_EQ(dump_json(*parse_json(R"({"b":1,"a":[2,{}],"b":3})")), R"({"b":3,"a":[2,{}]})");
}

Json any_json(int depth) {
  const auto text = [] { return to_utf8(*rc::gen::arbitrary<std::string>()); };
  const int kind = *rc::gen::inRange(0, depth > 0 ? 8 : 6);
  Json container = kind == 6 ? Json::array() : Json::object();
  switch (kind) {
    case 0: return nullptr;
    case 1: return *rc::gen::arbitrary<bool>();
    case 2: return *rc::gen::arbitrary<std::int64_t>();
    case 3: return *rc::gen::arbitrary<std::uint64_t>();
    case 4: return *rc::gen::arbitrary<double>();
    case 5: return text();
    default: break;
  }
  for (int left = *rc::gen::inRange(0, 20); left > 0; --left) {
    Json& slot = container.is_array() ? container.emplace_back() : container[text()];
    slot = any_json(depth - 1);
  }
  return container;
}

TEST(JsonOutput, IsWhatTheLibraryWritesAndReadsBack) {
  EXPECT_TRUE(rc::check([] {
    const Json value = any_json(2);
    const std::string text = dump_json(value);
    RC_ASSERT(text == value.dump());
    RC_ASSERT(*parse_json(text) == Json::parse(text));
  }));
}

TEST(JsonOutput, StaysValidForWhatJsonCannotSay) {
  EXPECT_EQ(dump_json(Json::array({"a\xFF", std::numeric_limits<double>::infinity()})), "[\"a\uFFFD\",null]");
  EXPECT_TRUE(parse_json(dump_json(Json::binary({'{', '"'}))));
}

TEST(JsonInput, RefusesDeepNestingAndTrailingBytes) {
  EXPECT_FALSE(parse_json(std::string(200'000, '[')));
  EXPECT_FALSE(parse_json(std::string("{}\0x", 4)));
}

TEST(Text, AnyBytesBecomeUtf8) {
  EXPECT_EQ(to_utf8("a\xE2\x82"), "a\xEF\xBF\xBD");
  EXPECT_TRUE(rc::check([](const std::string& bytes) { RC_ASSERT(is_utf8(to_utf8(bytes))); }));
}

TEST(Text, FindsTheNearestName) {
  EXPECT_EQ(nearest_name("serach", {"history", "search"}), "search");
  EXPECT_EQ(nearest_name("zzz", {"history", "search"}), std::nullopt);
}

TEST(Units, ReadsDurationsAndSizes) {
  EXPECT_EQ(parse_duration("1.5")->count(), 1500);
  EXPECT_EQ(format_duration(*parse_duration("120s")), "2m");
  EXPECT_FALSE(parse_duration("0"));
  EXPECT_EQ(*parse_size("2GiB"), 2 * gib);
  EXPECT_FALSE(parse_size("2 pints"));
}

}  // namespace
}  // namespace opkit
