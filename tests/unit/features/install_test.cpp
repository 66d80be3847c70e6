#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "features/install/config_text.hpp"

namespace opkit::install {
namespace {

std::string any_gap() {
  return *rc::gen::element<std::string>("", " ", "\n  ", "\r\n\t", "/*},\"*/", " // ,}\n");
}

// An object with space or a comment between any two tokens.
std::string any_object(int depth) {
  std::string text = "{";
  const int count = *rc::gen::inRange(0, 4);
  for (int index = 0; index < count; ++index) {
    const std::string value = depth > 0
                                  ? any_object(depth - 1)
                                  : *rc::gen::element<std::string>("1", R"("//\"}")", "[[], {},]", "true");
    text += any_gap() + fmt::format("\"k{}\"", index) + any_gap() + ":" + any_gap() + value + any_gap();
    if (index + 1 < count || *rc::gen::arbitrary<bool>()) text += ",";
  }
  return text + any_gap() + "}";
}

std::size_t comments_in(const std::string& text) {
  std::size_t count = 0;
  for (const std::string_view comment : {"/*},\"*/", "// ,}"}) {
    for (auto at = text.find(comment); at != std::string::npos; at = text.find(comment, at + 1)) ++count;
  }
  return count;
}

RC_GTEST_PROP(ConfigText, AnEntryComesAndGoesInAnyJsoncAndCommentsStay, ()) {
  const std::string text = any_gap() + any_object(1) + any_gap();
  auto config = ConfigText::parse(jsonc_syntax(), "f", text);
  RC_ASSERT(config.has_value());
  const Json entry{{"command", "opkit"}, {"args", Json::array({"mcp"})}};
  RC_ASSERT(config->merge({"k1", "new"}, entry).has_value());
  RC_ASSERT(config->at({"k1", "new"}) == entry);
  RC_ASSERT(config->erase({"k1", "new"}).has_value());
  RC_ASSERT(comments_in(config->text()) == comments_in(text));
  RC_ASSERT(config->erase({"k1", fmt::format("k{}", *rc::gen::inRange(0, 3))}).has_value());
}

TEST(ConfigText, RefusesAnEditThatWouldUncoverARepeatedKey) {
  const std::string text = R"({"a": 1, "a": 2})";
  auto config = ConfigText::parse(jsonc_syntax(), "f", text).value();
  EXPECT_FALSE(config.erase({"a"}).has_value());
  EXPECT_EQ(config.text(), text);
}

TEST(ConfigText, AddsATomlKeyBesideItsSiblings) {
  for (const auto& [before, after] : std::vector<std::pair<std::string, std::string>>{
           {"[s.x]\na = 1 # c\n[s.x.env]\nb = 2", "[s.x]\na = 1 # c\nk = true\n[s.x.env]\nb = 2\n"},
           {"[s]\n\"x\".a = 1\n[t]\n", "[s]\n\"x\".a = 1\nx.k = true\n[t]\n"},
           {"[s]\nx = {a = 1} # c\n", "[s]\nx = { a = 1, k = true } # c\n"}}) {
    auto config = ConfigText::parse(toml_syntax(), "f", before).value();
    ASSERT_TRUE(config.merge({"s", "x"}, Json{{"k", true}}).has_value()) << before;
    EXPECT_EQ(config.text(), after);
  }
}

}  // namespace
}  // namespace opkit::install
