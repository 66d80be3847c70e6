#include <gtest/gtest.h>

#include "surfaces/mcp/session.hpp"

namespace opkit::mcp {
namespace {

Exchange call_from_client_with(const Json& capabilities) {
  Exchange exchange{
      .request = {.era = Era::stateless}, .session = std::make_shared<Session>(), .send = [](const Json&) {}};
  exchange.request.params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities;
  exchange.session->set_handshake({.capabilities = capabilities});
  return exchange;
}

TEST(McpApproval, AQuestionExpires) {
  for (const Duration lifetime : {Duration(0), Duration(600'000)}) {
    const ServerOptions options{.approval_lifetime = lifetime};
    Approvals approvals(options);
    Exchange call = call_from_client_with({{"elicitation", Json::object()}});
    call.request.params["requestState"] =
        approvals.decide(call, "plan").reply.value().value().at("requestState");
    call.request.params["inputResponses"]["approval"] = {{"action", "accept"},
                                                         {"content", {{"approve", true}}}};
    EXPECT_EQ(approvals.decide(call, "plan").verdict == Verdict::approved, lifetime > Duration(0));
  }
}

TEST(McpApproval, TheFallbackDecidesOnlyForAClientThatCannotAsk) {
  const ServerOptions options{.approval_lifetime = Duration(1),
                              .fallback_approver = [](const Json& plan, const std::stop_token&) {
                                return plan == "good" ? Verdict::approved : Verdict::rejected;
                              }};
  Approvals approvals(options);
  for (const Era era : {Era::handshake, Era::stateless}) {
    Exchange mute = call_from_client_with(Json::object());
    Exchange asking = call_from_client_with({{"elicitation", Json::object()}});
    mute.request.era = asking.request.era = era;
    EXPECT_EQ(approvals.decide(mute, "good").verdict, Verdict::approved);
    EXPECT_EQ(approvals.decide(mute, "bad").verdict, Verdict::rejected);
    EXPECT_NE(approvals.decide(asking, "good").verdict, Verdict::approved);
  }
}

}  // namespace
}  // namespace opkit::mcp
