#include "core/output/masker.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/base/json.hpp"
#include "core/base/text.hpp"

namespace opkit {
namespace {

// Few letters, so that secrets overlap and repeat; none of them is in a marker.
rc::Gen<std::string> masker_text(std::size_t least, std::size_t most) {
  return rc::gen::mapcat(
      rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1)), [](std::size_t size) {
        return rc::gen::container<std::string>(size, rc::gen::element('x', 'y', 'z', '\n', '"'));
      });
}

TEST(Masker, AnyChunkingGivesTheWholeTextsResultAndNoSecretSurvives) {
  EXPECT_TRUE(rc::check([] {
    const Secrets secrets{{"A", *masker_text(1, 4)}, {"B", *masker_text(1, 20)}};
    std::string text;
    for (int i = 0; i < 12; ++i) {
      const std::string& secret = secrets.at(i % 2 == 0 ? "A" : "B");
      text += *rc::gen::element(secret, secret.substr(0, secret.size() / 2), *masker_text(0, 6));
    }
    text += '.';
    Masker masker(secrets);
    std::string streamed;
    for (std::size_t at = 0; at < text.size();) {
      const auto size = *rc::gen::element<std::size_t>(1, 1, 2, 3, 7, 30);
      streamed += masker.add(std::string_view(text).substr(at, size));
      at += size;
    }
    streamed += masker.finish();
    RC_ASSERT(streamed == Masker(secrets).mask(text));
    for (const auto& secret : secrets) RC_ASSERT(!contains(streamed, secret.second));
  }));
}

TEST(Masker, MasksWrappedBase64WhereverItIsCut) {
  const std::string text = "aHVu\naHVudGVy\r\nMmh1bnRl\ncjIh aHVu\n";
  for (std::size_t cut = 0; cut <= text.size(); ++cut) {
    Masker masker(Secrets{{"KEY", "hunter2hunter2!"}});
    std::string streamed(masker.add(text.substr(0, cut)));
    streamed += masker.add(text.substr(cut));
    streamed += masker.finish();
    EXPECT_EQ(streamed, "aHVu\n[masked KEY] aHVu\n");
  }
}

TEST(Masker, HoldsBackOnlyWhatCouldStartASecret) {
  Masker masker(Secrets{{"KEY", "hunter2hunter2"}});
  EXPECT_EQ(masker.add("plain hunt"), "plain ");
  EXPECT_EQ(masker.add("ing."), "hunting.");
  EXPECT_EQ(masker.add("hunter"), "");
  EXPECT_EQ(masker.finish(), "hunter");
  EXPECT_EQ(masker.add("cut: hunter2hun"), "cut: ");
  EXPECT_EQ(masker.finish(true), "[masked KEY]");
}

TEST(Masker, MasksKeysAndValuesOfParsedData) {
  Json data = parse_json(R"({"a":[{"p\u00e4ssword":"p\u00e4ssword!"}],"b":1})").value();
  Masker(Secrets{{"KEY", "pässword"}}).mask_strings(data);
  EXPECT_EQ(dump_json(data), R"({"a":[{"[masked KEY]":"[masked KEY]!"}],"b":1})");
}

}  // namespace
}  // namespace opkit
