#include "surfaces/web/http.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <future>
#include <stdexcept>
#include <thread>

#include "core/base/files.hpp"

namespace opkit::web {
namespace {

/// A server with one handler, and a client that has asked it for a page.
class HttpAnswer : public testing::Test {
 protected:
  void ask(const Handler& handler) {
    thread_ = std::jthread([this, handler](const std::stop_token& stop) {
      server_->run([&](const Request&) { return handler; }, stop);
    });
    const sockaddr_in address{AF_INET, htons(server_->port()), {htonl(INADDR_LOOPBACK)}};
    // NOLINTNEXTLINE(*-reinterpret-cast)
    ASSERT_EQ(connect(client_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    ASSERT_TRUE(write_all(client_.get(), "GET / HTTP/1.1\r\nConnection: close\r\n\r\n"));
  }

  std::string received() { return read_all(client_.get(), 64 * mib, "the answer").value(); }

 private:
  std::unique_ptr<HttpServer> server_ = HttpServer::listen(0).value();
  Fd client_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::jthread thread_;
};

TEST_F(HttpAnswer, IsAnErrorWhereTheHandlerThrows) {
  ask([](const Request&, std::unique_ptr<Responder>) { throw std::runtime_error("a fault"); });
  EXPECT_THAT(received(), testing::StartsWith("HTTP/1.1 500 "));
}

TEST_F(HttpAnswer, MayBeLargerThanTheLimitOfAStream) {
  const std::string body(3 * max_unread_bytes, 'x');
  ask([body](const Request&, std::unique_ptr<Responder> responder) { responder->respond({.body = body}); });
  EXPECT_TRUE(received().ends_with("\r\n\r\n" + body));
}

TEST_F(HttpAnswer, IsGivenUpWhenTheClientDoesNotReadItsStream) {
  const auto opened = std::make_shared<std::promise<std::unique_ptr<Responder>>>();
  const auto gone = std::make_shared<std::promise<void>>();
  auto stream = opened->get_future();
  const auto departure = gone->get_future();
  ask([=](const Request&, std::unique_ptr<Responder> responder) {
    responder->watch({.gone = [gone] { gone->set_value(); }});
    responder->begin({});
    opened->set_value(std::move(responder));
  });
  const auto responder = stream.get();
  const std::string piece(mib, 'x');
  for (int count = 0; count < 100; ++count) responder->write(piece);
  EXPECT_LE(responder->unread(), max_unread_bytes + 2 * piece.size());
  EXPECT_EQ(departure.wait_for(client_patience / 2), std::future_status::ready);
}

}  // namespace
}  // namespace opkit::web
