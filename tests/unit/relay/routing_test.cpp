#include <gmock/gmock.h>

#include "unit/relay/rig.h"

namespace sidecard::relay {
namespace {

using Routing = RelayTest;
using testing::ElementsAre;
using testing::IsEmpty;

TEST_F(Routing, HoldsACallerUntilThereIsATarget) {
  Wire caller = call(post_request);
  run_until([&] { return !reports.empty(); });
  EXPECT_EQ(reports.back().waiting, 1);
  route(1, sidecar);
  serve(sidecar, caller, post_request);
}

TEST_F(Routing, ASilentConnectionAsksForOneStartOnly) {
  Wire caller = connect();
  wait_for_traffic(1, 0);
  route(1, sidecar);
  wait_for_traffic(0, 0);
  relay->route(std::nullopt);
  run_until_settled();
  EXPECT_EQ(relay->traffic().waiting, 0);
  EXPECT_FALSE(sidecar.has_caller());
  caller.send(get_request);
  wait_for_traffic(1, 0);
}

TEST_F(Routing, ForgetsACallerThatLeavesWhileWaiting) {
  Wire silent = connect();
  Wire impatient = call(post_request);
  Wire half_closed = call(get_request);
  wait_for_traffic(3, 0);
  silent.close();
  impatient.close();
  half_closed.finish_writing();
  wait_for_traffic(1, 0);
  route(1, sidecar);
  serve(sidecar, half_closed, get_request);
  EXPECT_FALSE(sidecar.has_caller());
}

TEST_F(Routing, RefusesThoseWhoWaitAndNoOneLater) {
  Wire caller = call(post_request);
  wait_for_traffic(1, 0);
  relay->refuse("model failed\n\x1b[2J", 1500ms);
  EXPECT_EQ(
      caller.receive_all(),
      "HTTP/1.1 503 Service Unavailable\r\nContent-Type: text/plain; charset=utf-8\r\nRetry-After: 2\r\n"
      "Content-Length: 21\r\nConnection: close\r\n\r\nmodel failed\n\\x1b[2J\n");
  Wire later = call(get_request);
  wait_for_traffic(1, 0);
}

TEST_F(Routing, ARefusalReachesACallerThatWritesItsWholeUploadFirst) {
  Wire caller = call("PUT / HTTP/1.1\r\nContent-Length: 8000000\r\n\r\n");
  wait_for_traffic(1, 0);
  relay->refuse("no", std::nullopt);
  caller.send(std::string(8000000, 'x'));
  EXPECT_THAT(caller.receive_all(), testing::StartsWith("HTTP/1.1 503"));
}

TEST_F(Routing, TheNextRequestOnAConnectionGoesToTheNewTarget) {
  Listener next;
  route(1, sidecar);
  Wire quiet = call(get_request);
  Wire quiet_link = serve(sidecar, quiet, get_request);
  Wire busy = call(get_request);
  Wire busy_link = sidecar.accept();
  busy_link.receive(get_request.size());
  EXPECT_EQ(relay->traffic().on_target, 1);
  EXPECT_EQ(relay->calls_on(1), 1);

  route(2, next);
  EXPECT_EQ(relay->calls_on(1), 1);
  EXPECT_EQ(relay->calls_on(2), 0);
  EXPECT_EQ(quiet_link.receive_all(), "");
  quiet.send(post_request);
  serve(next, quiet, post_request);
  run_until_settled();
  EXPECT_THAT(drained, IsEmpty());
  EXPECT_EQ(relay->traffic().in_flight, 1);
  EXPECT_EQ(relay->traffic().on_target, 0);

  pass(busy_link, busy, ok_response);
  run_until([&] { return !drained.empty(); });
  busy.send(post_request);
  serve(next, busy, post_request);
  run_until_settled();
  EXPECT_THAT(drained, ElementsAre(1));
}

TEST_F(Routing, ReportsAnUnusedTargetAsDrainedFromTheLoop) {
  route(1, sidecar);
  route(2, sidecar);
  relay->route(std::nullopt);
  route(2, sidecar);
  EXPECT_THAT(drained, IsEmpty());
  run_until_settled();
  EXPECT_THAT(drained, ElementsAre(1));
}

TEST_F(Routing, ACallWaitsForTheNextTargetWhenThisOneHasDied) {
  route(1, sidecar);
  sidecar.close();
  Wire caller = call(post_request);
  wait_for_traffic(1, 0);
  Listener next;
  route(2, next);
  serve(next, caller, post_request);
}

TEST_F(Routing, ACallThatDiedUnreadInTheSidecarsQueueGoesToTheNextTarget) {
  route(1, sidecar);
  Wire caller = call(post_request);
  wait_for_traffic(0, 1);
  sidecar.close();
  relay->route(std::nullopt);
  wait_for_traffic(1, 0);
  Listener next;
  route(2, next);
  serve(next, caller, post_request);
}

TEST_F(Routing, ACallThatBringsDownTwoTargetsGetsNoThird) {
  Wire caller = call(post_request);
  for (const uint64_t id : {1, 2}) {
    wait_for_traffic(1, 0);
    route(id, sidecar);
    Wire link = sidecar.accept();
    link.wait_for_bytes();
    link.close();
    relay->route(std::nullopt);
  }
  caller.receive_all();
  EXPECT_TRUE(caller.was_reset());
}

TEST_F(Routing, AHandlerMayDestroyTheRelay) {
  relay.reset();
  relay = Relay::listen(front, {.traffic_changed = [this] { relay.reset(); }}).value();
  Wire caller = connect();
  EXPECT_EQ(caller.receive_all(), "");
  EXPECT_EQ(relay, nullptr);
}

}  // namespace
}  // namespace sidecard::relay
