#include "gateway_test.h"

namespace sidecard::test {
namespace {

using Bounds = GatewayTest;

TEST_F(Bounds, HeadsAndBodiesHaveASize) {
  start();
  EXPECT_EQ(call(alice, "/health", "-H X-Large:" + std::string(16000, 'x')).status, 200);
  EXPECT_EQ(call(alice, "/health", "-H X-Large:" + std::string(40000, 'x')).status, 431);
  sh("head -c 9M /dev/zero >" + scratch("large"));
  const std::string post = "-H 'Content-Type: application/json' ";
  EXPECT_EQ(call(alice, "/mcp", post + "--data-binary @" + scratch("large")).status, 413);
  EXPECT_EQ(call(alice, "/mcp", post + "-X POST -T - <" + scratch("large")).status, 413);
  EXPECT_EQ(call("", "/mcp", post + "--data-binary @" + scratch("large")).status, 401);
  EXPECT_THAT(call(alice, "/mcp", post + "-g -d " + std::string(50000, '[')).body, HasSubstr("nested"));
  EXPECT_EQ(refusals("too_large"), 2);
  EXPECT_EQ(scene("deaf_while_sending"), "401");
  EXPECT_EQ(scene("two_lengths"), "400 1");
}

TEST_F(Bounds, SlowStrangersAreCutOff) {
  start();
  EXPECT_EQ(scene("slow"), "dripping closed\nsilent closed\nkept 405");
  EXPECT_EQ(refusals("too_slow"), 2);
}

TEST_F(Bounds, ACrowdOfStrangersPushesOutOnlyItself) {
  start("max_connections = 16");
  EXPECT_EQ(scene("strangers"), "newcomer 405 kept 405\ncrowd closed 90\nneighbour open");
  EXPECT_GE(refusals("server_limit"), 90);
}

TEST_F(Bounds, AnOwnerHasAShareOfTheConnections) {
  start("max_connections = 16");
  EXPECT_EQ(scene("greedy"), "alice 405 405 405 405 429 429\nbob 405");
  EXPECT_TRUE(eventually([this] { return initialize(alice).status == 200; }));
}

TEST_F(Bounds, AnOwnerHasAShareOfTheMemory) {
  start();
  EXPECT_EQ(scene("hoarding"), "bob 400");
  EXPECT_GE(refusals("owner_limit"), 4);
  EXPECT_TRUE(eventually([this] { return initialize(alice).status == 200; }));
}

TEST_F(Bounds, AnswersThatAreNotReadCountTowardThatShare) {
  start();
  EXPECT_EQ(scene("unread_answers"), "held True\nbob True");
  EXPECT_GT(refusals("owner_limit"), 0);
}

TEST_F(Bounds, AnOwnerWhoNeverSaysGoodbyeLosesOnlyTheirOldestMcpSession) {
  start();
  const auto ping = [this](const std::string& token, const Answer& opened) {
    return call(token, "/mcp",
                "-H 'Mcp-Session-Id: " + opened.header("mcp-session-id") + "' " +
                    posting({{"jsonrpc", "2.0"}, {"id", 1}, {"method", "ping"}}))
        .status;
  };
  const Answer of_bob = initialize(bob);
  const Answer oldest = initialize(alice);
  const Answer next = initialize(alice);
  sh(curl(alice, "/mcp?[1-1023]",
          "-f " + posting({{"jsonrpc", "2.0"},
                           {"id", 1},
                           {"method", "initialize"},
                           {"params", {{"protocolVersion", "2025-11-25"}}}})));
  EXPECT_EQ(ping(alice, oldest), 404);
  EXPECT_EQ(ping(alice, next), 200);
  EXPECT_EQ(ping(bob, of_bob), 200);
}

}  // namespace
}  // namespace sidecard::test
