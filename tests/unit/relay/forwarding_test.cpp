#include "unit/relay/rig.h"

namespace sidecard::relay {
namespace {

class Forwarding : public RelayTest {
 protected:
  Forwarding() { route(1, sidecar); }

  // The sidecar's end, once it has read the bytes.
  Wire arrive(std::string_view bytes) {
    caller.send(bytes);
    Wire link = sidecar.accept();
    EXPECT_EQ(link.receive(bytes.size()), bytes);
    return link;
  }

  Wire caller = connect();
};

TEST_F(Forwarding, CountsACallFromItsFirstByteToItsLast) {
  Wire link = arrive("POST / HTTP/1.1\r\nContent-");
  EXPECT_EQ(relay->traffic().in_flight, 1);
  pass(caller, link, "Length: 2\r\n\r\nhi");
  pass(link, caller, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
  pass(link, caller, "5\r\ntoken\r\n");
  pass(link, caller, "0\r\n\r");
  EXPECT_EQ(relay->traffic().in_flight, 1);
  const Instant before = monotonic_now();
  pass(link, caller, "\n");
  wait_for_traffic(0, 0);
  EXPECT_EQ(relay->traffic().calls, 1);
  EXPECT_EQ(relay->traffic().connections, 1);
  EXPECT_GE(relay->traffic().last_call, before);
  run_until([&] { return !reports.empty() && reports.back().calls == 1; });
}

TEST_F(Forwarding, UsesOneLinkForTheCallsOfAConnection) {
  Wire link = arrive(get_request);
  pass(link, caller, ok_response);
  pass(caller, link, post_request);
  pass(link, caller, ok_response);
  caller.close();
  EXPECT_EQ(link.receive_all(), "");
  EXPECT_EQ(relay->traffic().connections, 0);
}

TEST_F(Forwarding, PassesPipelinedRequestsOnOneAtATime) {
  const std::string head = "HEAD / HTTP/1.1\r\n\r\n";
  caller.send(head + std::string(post_request) + std::string(get_request));
  caller.finish_writing();
  Wire link = sidecar.accept();
  EXPECT_EQ(link.receive(head.size()), head);
  run_until_settled();
  EXPECT_FALSE(link.has_news());
  pass(link, caller, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n");
  EXPECT_EQ(link.receive(post_request.size()), post_request);
  pass(link, caller, ok_response);
  EXPECT_EQ(link.receive_all(), get_request);
  link.send(ok_response);
  EXPECT_EQ(caller.receive_all(), ok_response);
  EXPECT_EQ(relay->traffic().calls, 3);
}

TEST_F(Forwarding, PassesAnInterimResponseBeforeTheBody) {
  Wire link = arrive("PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n");
  pass(link, caller, "HTTP/1.1 100 Continue\r\n\r\n");
  pass(caller, link, "body");
  EXPECT_EQ(relay->traffic().in_flight, 1);
  pass(link, caller, ok_response);
  wait_for_traffic(0, 0);
}

TEST_F(Forwarding, PassesTheRestOfARequestThatWasAnsweredEarly) {
  Wire link = arrive("PUT / HTTP/1.1\r\nContent-Length: 4\r\n\r\n");
  pass(link, caller, ok_response);
  pass(caller, link, "body");
  wait_for_traffic(0, 0);
  pass(caller, link, get_request);
}

TEST_F(Forwarding, DeliversTheRefusalOfAnUploadThatIsStillComing) {
  const std::string refusal = "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
  Wire link = arrive("PUT / HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n");
  caller.send_until_blocked(size_t{256} << 20);
  link.send(refusal);
  link.close();
  EXPECT_EQ(caller.receive_all(), refusal);
  EXPECT_FALSE(caller.was_reset());
  wait_for_traffic(0, 0);
}

TEST_F(Forwarding, EndsACallWhoseResponseEndsAtTheClose) {
  Wire link = arrive(get_request);
  pass(link, caller, "HTTP/1.0 200 OK\r\n\r\nall of it");
  EXPECT_EQ(relay->traffic().in_flight, 1);
  link.close();
  EXPECT_EQ(caller.receive_all(), "");
  EXPECT_FALSE(caller.was_reset());
  EXPECT_EQ(relay->traffic().in_flight, 0);
}

TEST_F(Forwarding, DoesNotPassOffAResetAsTheEndOfAResponse) {
  Wire link = arrive(get_request);
  pass(link, caller, "HTTP/1.0 200 OK\r\n\r\nhalf of");
  link.reset();
  caller.receive_all();
  EXPECT_TRUE(caller.was_reset());
}

TEST_F(Forwarding, ClosesAfterAResponseThatSaysSo) {
  const std::string last = "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n";
  Wire link = arrive(get_request);
  link.send(last);
  EXPECT_EQ(caller.receive_all(), last);
}

TEST_F(Forwarding, TellsTheSidecarWhenTheCallerHasGone) {
  Wire link = arrive(get_request);
  caller.reset();
  link.receive_all();
  EXPECT_TRUE(link.was_reset());
  wait_for_traffic(0, 0);
}

TEST_F(Forwarding, TunnelsAnUpgradedConnectionWithWhatWasSentAhead) {
  const std::string upgrade = "GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n";
  caller.send(upgrade + "early");
  Wire link = sidecar.accept();
  EXPECT_EQ(link.receive(upgrade.size()), upgrade);
  pass(link, caller, "HTTP/1.1 101 Switching Protocols\r\n\r\nhello");
  EXPECT_EQ(link.receive(5), "early");
  pass(caller, link, get_request);
  pass(link, caller, ok_response);
  run_until_settled();
  EXPECT_EQ(relay->traffic().in_flight, 1);
  link.close();
  wait_for_traffic(0, 0);
}

TEST_F(Forwarding, TunnelsOtherProtocolsUntilBothSidesHaveFinished) {
  Wire link = arrive(std::string_view("\0\1\2", 3));
  pass(link, caller, "\xff");
  link.finish_writing();
  EXPECT_EQ(caller.receive_all(), "");
  pass(caller, link, "still heard");
  EXPECT_EQ(relay->traffic().in_flight, 1);
  caller.finish_writing();
  EXPECT_EQ(link.receive_all(), "");
  wait_for_traffic(0, 0);
}

TEST_F(Forwarding, KeepsTheCallersConnectionWhenTheSidecarClosesAQuietOne) {
  Wire link = arrive(get_request);
  pass(link, caller, ok_response);
  wait_for_traffic(0, 0);
  link.send("HTTP/1.1 408 Request Timeout\r\n\r\n");
  EXPECT_EQ(link.receive_all(), "");
  caller.send(post_request);
  serve(sidecar, caller, post_request);
}

TEST_F(Forwarding, SendsARequestAgainThatCrossedTheSidecarsClose) {
  Wire link = arrive(get_request);
  pass(link, caller, ok_response);
  caller.send(post_request);
  link.wait_for_bytes();
  link.close();
  serve(sidecar, caller, post_request);
}

TEST_F(Forwarding, NeverSendsARequestAgainThatTheSidecarHasRead) {
  Wire link = arrive(get_request);
  pass(link, caller, ok_response);
  pass(caller, link, post_request);
  link.close();
  EXPECT_EQ(caller.receive_all(), "");
  EXPECT_FALSE(sidecar.has_caller());
}

TEST_F(Forwarding, PassesOnAResetFromASidecarThatLivesOn) {
  Wire link = arrive(post_request);
  link.reset();
  caller.receive_all();
  EXPECT_TRUE(caller.was_reset());
  EXPECT_FALSE(sidecar.has_caller());
}

TEST_F(RelayTest, ListensAndForwardsOnIpv6) {
  open("::1");
  Listener six("::1");
  Wire leaver = call(get_request);
  Wire caller = call(get_request);
  wait_for_traffic(2, 0);
  leaver.close();
  wait_for_traffic(1, 0);
  route(1, six);
  serve(six, caller, get_request);
}

TEST_F(RelayTest, SaysWhenThePortIsTaken) {
  const auto second = Relay::listen(sidecar.endpoint(), {});
  ASSERT_FALSE(second);
  EXPECT_EQ(second.error().code, EADDRINUSE);
}

}  // namespace
}  // namespace sidecard::relay
