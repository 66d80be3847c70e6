#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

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
