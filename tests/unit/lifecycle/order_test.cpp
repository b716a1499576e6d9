#include "lifecycle/schedule.h"
#include "unit/lifecycle/scenario.h"

namespace sidecard::lifecycle {
namespace {

TEST(Order, StartsSideBySideThenDependentsThenTheHostedServer) {
  World world(deployment_of({sidecar("a"), sidecar("b", {"a"}), sidecar("c")}, true));
  EXPECT_EQ(world.state("a"), "starting");
  EXPECT_EQ(world.state("b"), "waiting");
  EXPECT_EQ(world.state("c"), "starting");
  world.ready(world.run_of("a"));
  world.ready(world.run_of("b"));
  EXPECT_EQ(world.state(":server"), "waiting");
  world.ready(world.run_of("c"));
  EXPECT_EQ(world.announcements, 0);
  world.ready(world.run_of(":server"));
  EXPECT_EQ(world.announcements, 1);
  EXPECT_FALSE(world.machine.deadline());
}

TEST(Order, StopsInReverseAndOtherwiseSideBySide) {
  Running world({sidecar("a"), sidecar("b", {"a"}), sidecar("c")}, true);
  world.send(event::SessionsAndJobs{1});
  world.send(event::Shutdown{});
  world.end(world.run_of(":server"));
  EXPECT_EQ(world.state("b"), "ready");
  world.send(event::SessionsAndJobs{0});
  EXPECT_EQ(world.state("a"), "ready");
  EXPECT_EQ(world.state("b"), "stopping");
  EXPECT_EQ(world.state("c"), "stopping");
  world.end(world.run_of("b"));
  EXPECT_EQ(world.state("a"), "stopping");
  world.settle();
  EXPECT_TRUE(world.finished && !world.finished->problem);
  EXPECT_THAT(world.reports, testing::IsEmpty());
}

TEST(Order, AFailedLoadStopsTheRestAndTheHostedServerNeverStarts) {
  World world(deployment_of({sidecar("a"), sidecar("b")}, true));
  world.ready(world.run_of("a"));
  world.wait(120s - 1ms);
  EXPECT_EQ(world.state("b"), "starting");
  world.wait(1ms);
  world.settle();
  ASSERT_EQ(world.reports.size(), 1U);
  EXPECT_EQ(world.reports[0].failure.reason, Reason::readiness_timeout);
  EXPECT_TRUE(world.reports[0].ends_server);
  EXPECT_TRUE(world.finished && world.finished->problem && world.finished->problem->service == "b");
  EXPECT_FALSE(world.service(":server").load_time);
}

TEST(Order, GivingUpOnAnOnDemandDependencyEndsTheStart) {
  auto fragile = on_demand("a");
  fragile.restart = false;
  World world(deployment_of({fragile, sidecar("b"), sidecar("c", {"a", "b"})}));
  world.ready(world.run_of("a"));
  world.end(world.run_of("a"));
  world.settle();
  ASSERT_TRUE(world.finished && world.finished->problem);
  EXPECT_EQ(world.finished->problem->service, "a");
}

TEST(Order, InTheForegroundTheServerEndsWithItsCommand) {
  Running world({sidecar("a")}, true, {});
  world.end(world.run_of(":server"));
  world.settle();
  EXPECT_TRUE(world.finished);
}

TEST(Order, UnderTheUnitTheHostedServerRestartsAloneEvenWhileASidecarIsDown) {
  Running world({sidecar("a"), sidecar("b")}, true);
  const RunId model = world.run_of("a");
  world.operate(Verb::stop, "b");
  world.end(world.run_of(":server"));
  world.settle();
  EXPECT_EQ(world.state(":server"), "ready");
  EXPECT_EQ(world.run_of("a"), model);
}

TEST(Order, ManySidecarsLoadSideBySideButAreSpawnedAFewAtATime) {
  std::vector<config::SidecarSpec> many;
  for (size_t index = 0; index < most_spawning + 2; ++index) many.push_back(sidecar(std::to_string(index)));
  World world(deployment_of(many));
  EXPECT_EQ(world.processes.size(), most_spawning);
  for (RunId run = 1; run <= most_spawning / 2; ++run) world.send(event::Started{run});
  EXPECT_EQ(world.processes.size(), many.size());
}

}  // namespace
}  // namespace sidecard::lifecycle
