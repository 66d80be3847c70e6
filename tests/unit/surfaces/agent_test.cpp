#include "opkit/agent.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "surfaces/agent/attempt.hpp"
#include "surfaces/agent/remote.hpp"

namespace opkit {
namespace {

// No request is made: this only works out where one would go.
Result<agent::Address> address_of(const std::string& url, const std::string& key_name = {}) {
  const Context context{
      .environment = {{"OPENAI_API_KEY", "vendor"}, {"OWN_KEY", "own"}, {"BAD_KEY", "a\r\nb: c"}}};
  return agent::find_address({.base_url = url, .key_name = key_name}, agent::chat_wire(), context);
}

TEST(AgentAddress, AVendorsKeyGoesOnlyToItAndToLoopback) {
  for (const char* url :
       {"https://API.openai.com/v1", "http://localhost:1", "http://127.0.0.2", "http://[::1]:1"})
    EXPECT_EQ(address_of(url).value().key, "vendor") << url;
  for (const char* url :
       {"https://models.invalid", "https://api.openai.com.invalid", "http://models.invalid"})
    EXPECT_EQ(address_of(url).value().key, "") << url;
  EXPECT_EQ(address_of("https://models.invalid", "OWN_KEY").value().key, "own");
}

TEST(AgentAddress, NoKeyLeavesTheMachineUnencrypted) {
  for (const char* url : {"http://models.invalid", "HTTP://localhost.invalid", "http://127.0.0.1.invalid",
                          "http://127.0.0.999", "http://127.0.0.08"}) {
    const auto address = address_of(url, "OWN_KEY");
    ASSERT_FALSE(address) << url;
    EXPECT_EQ(address.error().outcome, Outcome::denied) << url;
  }
}

TEST(AgentAddress, WhatIsAmbiguousIsRefusedWithoutQuotingIt) {
  for (const char* url : {"localhost:8080", "file:///v1", "http://localhost:hunter2@models.invalid",
                          "http://localhost\\@models.invalid", "http://localhost/a b"}) {
    const auto address = address_of(url);
    ASSERT_FALSE(address) << url;
    EXPECT_THAT(address.error().message, testing::Not(testing::HasSubstr("hunter2")));
  }
  EXPECT_FALSE(address_of("http://localhost", "BAD_KEY"));
}

TEST(AgentAddress, TheBaseUrlMayBeWrittenInAnyUsualWay) {
  for (const std::string path : {"", "/", "/v1", "/v1/", "/v1/chat/completions"})
    EXPECT_EQ(address_of("http://localhost" + path).value().url, "http://localhost/v1/chat/completions");
  EXPECT_EQ(address_of("http://localhost/a?v=1").value().url, "http://localhost/a/chat/completions?v=1");
}

TEST(AgentEvents, WhereAStreamIsCutChangesNothing) {
  EXPECT_TRUE(rc::check([] {
    std::string text;
    for (const auto& part : *rc::gen::container<Strings>(
             rc::gen::element<std::string>("data: a", "data:b", ": note", "\n", "\r", "\r\n", "\n\n")))
      text += part;
    const auto events_in_pieces_of = [&](std::size_t size) {
      Strings seen;
      agent::EventSplitter splitter([&](std::string_view data) { return !seen.emplace_back(data).empty(); });
      for (std::size_t at = 0; at < text.size(); at += size)
        RC_ASSERT(splitter.add(text.substr(at, size)).has_value());
      return seen;
    };
    RC_ASSERT(events_in_pieces_of(*rc::gen::inRange<std::size_t>(1, 9)) == events_in_pieces_of(text.size()));
  }));
}

TEST(AgentLoop, TakesOwnToolsAndSurvivesTheirExceptions) {
  const Model model = scripted_model("script", [](const Conversation& so_far) {
    if (so_far.exchanges.empty()) return ModelTurn{.calls = {{"own", "{}"}, {"other", "{}"}}};
    return ModelTurn{.text = so_far.system + so_far.exchanges[0].results.at(0).brief()};
  });
  const AgentTools tools{.definitions = {{.name = "own"}},
                         .call = [](auto&&...) -> CallResult { throw std::runtime_error("broke"); }};
  const AgentRun run = run_agent(model, tools, "task", {.system = "said: ", .transcript = "/dev/null"});
  EXPECT_EQ(run.answer, "said: failed: broke\n");
  EXPECT_EQ(run.failed_calls, 2U);
  EXPECT_TRUE(run.scripted && run.usage.estimated && run.usage.total() > 0);
}

TEST(AgentLoop, AFailedConnectionIsTriedAgainAndCountedApart) {
  int attempts = 0;
  const auto model =
      remote_model({.base_url = "https://models.invalid", .model = "m"}, Toolbox(),
                   [&](const HttpRequest&, const HttpSink&) -> Result<HttpHead> {
                     return fail(++attempts == 1 ? Outcome::unavailable : Outcome::bad_config, "no");
                   });
  const AgentRun run = run_agent(model.value(), AgentTools{}, "task", {.transcript = "/dev/null"});
  EXPECT_EQ(attempts, 2);
  EXPECT_EQ(run.retries, 1U);
  EXPECT_EQ(run.ending, Ending::infrastructure);
}

}  // namespace
}  // namespace opkit
