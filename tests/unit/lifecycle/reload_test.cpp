#include "unit/lifecycle/scenario.h"

namespace sidecard::lifecycle {
namespace {

TEST(Reload, AppliesOnlyTheDifference) {
  Running world({sidecar("a"), sidecar("b"), sidecar("c"), sidecar("e")});
  const RunId untouched = world.run_of("a");
  const RunId retuned = world.run_of("e");
  auto patient = sidecar("e");
  patient.liveness_timeout = 1h;
  const RequestId reload =
      world.reload(revision_of({sidecar("a"), changed(sidecar("b")), sidecar("d"), patient}));
  EXPECT_FALSE(world.answers.contains(reload));
  world.settle();
  EXPECT_TRUE(world.succeeded(reload));
  EXPECT_THAT(world.answers[reload].changes,
              testing::ElementsAre("restarted b", "added d", "updated e", "removed c"));
  EXPECT_EQ(world.run_of("a"), untouched);
  EXPECT_EQ(world.run_of("e"), retuned);
  EXPECT_EQ(world.machine.find("c"), nullptr);
}

TEST(Reload, RollsBackWhatFailsToStartAndAnswersOnceTheOldOneIsBack) {
  Running world({sidecar("a")});
  const RequestId reload = world.reload(revision_of({changed(sidecar("a"))}));
  world.end(world.run_of("a"));
  world.end(world.run_of("a"));
  EXPECT_FALSE(world.answers.contains(reload));
  world.settle();
  EXPECT_TRUE(world.failed(reload));
  EXPECT_EQ(world.processes.at(world.run_of("a")).definition.spec.command.front(), "v1");
}

TEST(Reload, LeavesOutANewSidecarThatFailsAndSparesItsDependent) {
  Running world({sidecar("a")});
  const RunId original = world.run_of("a");
  const RequestId reload = world.reload(revision_of({sidecar("b"), changed(sidecar("a", {"b"}))}));
  world.end(world.run_of("b"));
  world.settle();
  EXPECT_TRUE(world.failed(reload));
  EXPECT_EQ(world.machine.find("b"), nullptr);
  EXPECT_EQ(world.run_of("a"), original);
}

TEST(Reload, ARenamedSidecarWaitsForItsPort) {
  Running world({sidecar("a")});
  world.reload(revision_of({sidecar("another")}));
  EXPECT_EQ(world.state("another"), "waiting");
  world.settle();
  EXPECT_EQ(world.state("another"), "ready");
}

TEST(Reload, ANewEnvironmentRestartsOnlyThoseThatUseIt) {
  auto native = sidecar("b");
  native.use_env_python = false;
  Running world({sidecar("a"), native});
  Revision rebuilt = *revision_of({sidecar("a"), native});
  rebuilt.environment = "/elsewhere";
  const RequestId reload = world.reload(std::make_shared<Revision>(rebuilt));
  world.settle();
  EXPECT_THAT(world.answers[reload].changes, testing::ElementsAre("restarted a"));
}

}  // namespace
}  // namespace sidecard::lifecycle
