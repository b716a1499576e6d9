#include "lifecycle/schedule.h"
#include "unit/lifecycle/scenario.h"

namespace sidecard::lifecycle {
namespace {

// Crashes it, and returns how long it stays down.
Duration time_to_restart(World& world) {
  world.end(world.run_of("a"));
  const Duration delay =
      world.run_of("a") != 0 ? 0s : world.machine.deadline().value_or(world.now) - world.now;
  world.wait(delay);
  world.settle();
  return delay;
}

TEST(Recovery, BacksOffFromAtOnceToFiveMinutesAndForgivesAfterAMinute) {
  Running world({sidecar("a")});
  EXPECT_EQ(time_to_restart(world), 0s);
  EXPECT_EQ(time_to_restart(world), 100ms);
  EXPECT_EQ(time_to_restart(world), 200ms);
  for (int crash = 0; crash < 60; ++crash) time_to_restart(world);
  world.wait(59s);
  EXPECT_EQ(time_to_restart(world), 5min);
  world.wait(60s);
  EXPECT_EQ(time_to_restart(world), 0s);
  EXPECT_EQ(world.service("a").recovery.restarts, 65U);
  EXPECT_EQ(world.reports.size(), 65U);
}

TEST(Recovery, GivesUpAtMaxRestartsUntilAnOperatorStartsIt) {
  auto spec = sidecar("a");
  spec.max_restarts = 1;
  Running world({spec, sidecar("b")});
  time_to_restart(world);
  time_to_restart(world);
  EXPECT_EQ(world.state("a"), "failed");
  EXPECT_EQ(world.state("b"), "ready");
  const RequestId start = world.operate(Verb::start, "a");
  EXPECT_FALSE(world.answers.contains(start));
  world.settle();
  EXPECT_TRUE(world.succeeded(start));
}

TEST(Recovery, RespectsAStopThroughSystemd) {
  Running world({sidecar("a"), sidecar("b", {"a"})});
  world.end(world.run_of("a"), Reason::signal, true);
  world.wait(1h);
  EXPECT_EQ(world.state("a"), "stopped");
  EXPECT_THAT(world.reports, testing::IsEmpty());
  const RunId dependent = world.run_of("b");
  EXPECT_TRUE(world.failed(world.operate(Verb::restart, "b")));
  EXPECT_FALSE(world.processes.at(dependent).stopping);
}

TEST(Recovery, TellsBusyFromHung) {
  for (const auto& [busy, limit] : {std::pair(false, 60s), std::pair(true, 3600s)}) {
    Running world({sidecar("a")});
    const RunId run = world.run_of("a");
    world.send(event::Probed{run, false, busy});
    world.wait(limit - 1s);
    world.send(event::Probed{run, false, busy});
    EXPECT_EQ(world.state("a"), "unhealthy");
    world.wait(1s);
    world.send(event::Probed{run, false, busy});
    world.settle();
    ASSERT_EQ(world.reports.size(), 1U);
    EXPECT_EQ(world.reports[0].failure.reason, Reason::unresponsive);
  }
}

TEST(Recovery, AQuietMomentAfterLongWorkIsNoHang) {
  Running world({sidecar("a")});
  for (const bool busy : {true, true, false}) {
    world.wait(busy ? 10min : 10s);
    world.send(event::Probed{world.run_of("a"), false, busy});
  }
  EXPECT_EQ(world.state("a"), "unhealthy");
}

TEST(Recovery, ATimeoutDoesNotHideAnOomKill) {
  World world(deployment_of({sidecar("a")}));
  world.wait(120s);
  world.end(world.run_of("a"), Reason::oom_kill);
  ASSERT_EQ(world.reports.size(), 1U);
  EXPECT_EQ(world.reports[0].failure.reason, Reason::oom_kill);
}

TEST(Schedule, AFiveMinuteLoadCostsFewProbesAndLittleLag) {
  int probes = 0;
  for (Duration waited{}; waited < 5min; waited += probe_pause(waited)) {
    ++probes;
    EXPECT_LE(probe_pause(waited), std::max<Duration>(waited / 20, 5ms));
  }
  EXPECT_LT(probes, 350);
}

TEST(Recovery, AMinuteOfHealthCountsAlsoWhenItEndsInAnUnload) {
  auto spec = on_demand("a");
  spec.idle_timeout = 10min;
  spec.max_restarts = 1;
  Running world({spec});
  for (int day = 0; day < 3; ++day) {
    world.traffic("a", true, false);
    world.settle();
    world.end(world.run_of("a"));
    world.settle();
    ASSERT_EQ(world.state("a"), "ready");
    world.traffic("a", false, false);
    world.wait(24h);
    world.settle();
  }
}

TEST(Recovery, StartWaitsForAnUnhealthySidecarToAnswer) {
  Running world({sidecar("a")});
  world.send(event::Probed{world.run_of("a"), false, false});
  const RequestId start = world.operate(Verb::start, "a");
  EXPECT_FALSE(world.answers.contains(start));
  world.send(event::Probed{world.run_of("a"), true, false});
  EXPECT_TRUE(world.succeeded(start));
}

}  // namespace
}  // namespace sidecard::lifecycle
