#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "sandbox/proxy/name_query.hpp"
#include "sandbox/proxy/request.hpp"

namespace opkit {
namespace {

Address address_from(const std::string& text) {
  const auto address = parse_address(text);
  EXPECT_TRUE(address) << text;
  return address.value_or(Address{});
}

std::string destination_in(const std::string& request_line) {
  const auto request = parse_proxy_request(request_line + "\r\n\r\n");
  return request ? request->destination.text() : "refused";
}

std::string query_for(const Strings& labels, char type) {
  std::string packet(12, '\0');
  for (const auto& label : labels) packet += static_cast<char>(label.size()) + label;
  return packet + std::string{'\0', '\0', type, '\0', '\1'};
}

TEST(NameQuery, GivesTheHostOfAQuestionForAnAddress) {
  EXPECT_EQ(queried_host(query_for({"Db", "example", "org"}, 1)), "db.example.org");
  EXPECT_EQ(queried_host(query_for({"db"}, 28)), "db");
  EXPECT_FALSE(queried_host(query_for({"example", "org"}, 12)));
  EXPECT_FALSE(queried_host(query_for({"*", "org"}, 1)));
  EXPECT_FALSE(queried_host(query_for({}, 1)));
}

TEST(NameQuery, GivesOnlyWhatAHostListTakes) {
  EXPECT_TRUE(rc::check([](const Strings& labels, std::uint8_t cut) {
    const std::string packet = query_for(labels, 1);
    for (const auto& host : {queried_host(packet), queried_host(packet.substr(0, cut))}) {
      if (host) RC_ASSERT(parse_host_rule(*host).has_value());
    }
  }));
}

TEST(NameQuery, DropsASearchDomainThatTheResolverAdded) {
  constexpr std::string_view settings = "nameserver ::1\r\nsearch\tlan Corp.test.\r\n";
  EXPECT_EQ(without_search_domain("example.org.corp.test", settings), "example.org");
  EXPECT_EQ(without_search_domain("db.corp.test", settings), "db.corp.test");
  EXPECT_EQ(without_search_domain("a.b.plan", settings), "a.b.plan");
}

TEST(HostFilter, ForwardsOnlyListedAddresses) {
  const HostFilter filter({"localhost:1", "10.0.0.5", "example.org:2"});
  EXPECT_TRUE(filter.forwards(address_from("::1"), 1));
  EXPECT_TRUE(filter.forwards(address_from("::ffff:10.0.0.5"), 7));
  EXPECT_FALSE(filter.forwards(address_from("127.0.0.2"), 1));
  EXPECT_FALSE(filter.forwards(address_from("127.0.0.1"), 2));
}

TEST(HostFilter, TellsPublicAddressesAtTheEdgesOfEachBlock) {
  for (const char* text : {"0.0.0.0",
                           "10.0.0.0",
                           "10.255.255.255",
                           "100.64.0.0",
                           "100.127.255.255",
                           "127.0.0.1",
                           "169.254.0.1",
                           "172.16.0.0",
                           "172.31.255.255",
                           "192.168.0.1",
                           "198.19.0.1",
                           "224.0.0.1",
                           "255.255.255.255",
                           "::",
                           "::1",
                           "fe80::1",
                           "fd00::1",
                           "ff02::1",
                           "::ffff:127.0.0.1",
                           "::10.0.0.1",
                           "64:ff9b::10.0.0.1",
                           "2002:7f00:1::",
                           "2001::1"})
    EXPECT_FALSE(is_public(address_from(text))) << text;
  for (const char* text : {"9.255.255.255", "11.0.0.0", "100.128.0.0", "172.15.255.255", "172.32.0.0",
                           "223.255.255.255", "::ffff:11.0.0.0", "64:ff9b::11.0.0.0", "2600::1"})
    EXPECT_TRUE(is_public(address_from(text))) << text;
}

TEST(HostFilter, MatchesNamesOnLabelBoundariesAndPorts) {
  const HostFilter filter({"One.test", "*.two.test", "three.test:8080", "[::1]:81"});
  for (const Destination& to :
       {Destination{"one.test", 1}, {"a.b.two.test", 443}, {"three.test", 8080}, {"0::1", 81}})
    EXPECT_TRUE(filter.allows_name(to)) << to.text();
  for (const Destination& to : {Destination{"a.one.test", 80},
                                {"gone.test", 80},
                                {"one.test.other.test", 80},
                                {"two.test", 80},
                                {"atwo.test", 80},
                                {"three.test", 80},
                                {"::1", 82},
                                {"127.0.0.1", 81}})
    EXPECT_FALSE(filter.allows_name(to)) << to.text();
  EXPECT_FALSE(HostFilter({}).allows_name({"one.test", 80}));
}

TEST(HostFilter, ANameLeadsToAPrivateAddressOnlyIfThatIsListed) {
  const HostFilter filter({"one.test", "10.0.0.1:80", "localhost:81"});
  EXPECT_TRUE(filter.allows_address({"one.test", 80}, address_from("11.0.0.0")));
  EXPECT_TRUE(filter.allows_address({"one.test", 80}, address_from("10.0.0.1")));
  EXPECT_FALSE(filter.allows_address({"one.test", 81}, address_from("10.0.0.1")));
  EXPECT_FALSE(filter.allows_address({"one.test", 81}, address_from("127.0.0.1")));
  EXPECT_TRUE(filter.allows_address({"localhost", 81}, address_from("127.0.0.1")));
  EXPECT_FALSE(filter.allows_address({"localhost", 81}, address_from("10.0.0.2")));
}

TEST(HostFilter, EverySpellingOfAnAddressGetsTheSameAnswer) {
  EXPECT_TRUE(rc::check([](std::uint8_t second, std::uint8_t last) {
    const int first = *rc::gen::element(10, 11, 100, 127, 169, 172);
    const bool special = first == 10 || first == 127 || (first == 100 && second / 64 == 1) ||
                         (first == 169 && second == 254) || (first == 172 && second / 16 == 1);
    for (const char* prefix : {"", "::ffff:", "64:ff9b::"})
      RC_ASSERT(is_public(address_from(fmt::format("{}{}.{}.0.{}", prefix, first, second, last))) ==
                !special);
  }));
}

TEST(ProxyRequest, FindsTheDestinationOrRefuses) {
  EXPECT_EQ(destination_in("CONNECT One.Test.:443 HTTP/1.1"), "one.test:443");
  EXPECT_EQ(destination_in("CONNECT [::1]:443 HTTP/1.0"), "[::1]:443");
  EXPECT_EQ(destination_in("GET HTTP://one.test HTTP/1.1"), "one.test:80");
  EXPECT_EQ(destination_in("GET http://one.test:81?at=@two.test HTTP/1.1"), "one.test:81");
  for (const char* line :
       {"", "GET / HTTP/1.1", "CONNECT one.test HTTP/1.1", "CONNECT one.test:0 HTTP/1.1",
        "CONNECT one.test:65536 HTTP/1.1", "CONNECT *.test:1 HTTP/1.1", "CONNECT 127.1:80 HTTP/1.1",
        "GET http://one.test@two.test/ HTTP/1.1", "GET ftp://one.test/ HTTP/1.1",
        "GET http://one.test/ HTTP/2", "GET http://one.test/ HTTP/1.1\r\nA: b\rHost: c"})
    EXPECT_EQ(destination_in(line), "refused") << line;
}

TEST(ProxyRequest, ForwardsTheCheckedHostAndNoHeaderMeantForTheProxy) {
  const auto request = parse_proxy_request(
      "POST http://one.test:81?q HTTP/1.1\r\nHOST: two.test\r\nProxy-Authorization: x\r\n"
      "Connection: keep-alive\r\nContent-Length: 3\r\n\r\n");
  EXPECT_EQ(request.value_or(ProxyRequest{}).forwarded_head,
            "POST /?q HTTP/1.1\r\nHost: one.test:81\r\nConnection: close\r\nContent-Length: 3\r\n\r\n");
}

TEST(ProxyRequest, WhateverIsAllowedIsForwardedToAListedHost) {
  const HostFilter filter({"*.one.test"});
  EXPECT_TRUE(rc::check([&] {
    const auto pieces =
        rc::gen::resize(3, rc::gen::container<Strings>(rc::gen::element<std::string>(
                               "a", ".", "@", "#", "/", ":", "81", "?", "\\", "*", "\r", "\n", "two.test")));
    const std::string url = "http://a" + join(*pieces, "") + ".one.test" + join(*pieces, "");
    const auto request = parse_proxy_request("GET " + url + " HTTP/1.1\r\nHost: two.test\r\n\r\n");
    if (!request || !filter.allows_name(request->destination)) return;
    const std::string& host = request->destination.host;
    RC_ASSERT(host.ends_with(".one.test") && host.find_first_of("@#/:?\\*\r\n") == std::string::npos);
    RC_ASSERT(contains(request->forwarded_head, "\r\nHost: " + host));
    RC_ASSERT(!contains(request->forwarded_head, "Host: two.test"));
  }));
}

}  // namespace
}  // namespace opkit
