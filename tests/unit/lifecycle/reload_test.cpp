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
      world.reload(deployment_of({sidecar("a"), changed(sidecar("b")), sidecar("d"), patient}));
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
  const RequestId reload = world.reload(deployment_of({changed(sidecar("a"))}));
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
  const RequestId reload = world.reload(deployment_of({sidecar("b"), changed(sidecar("a", {"b"}))}));
  world.end(world.run_of("b"));
  world.settle();
  EXPECT_TRUE(world.failed(reload));
  EXPECT_EQ(world.machine.find("b"), nullptr);
  EXPECT_EQ(world.run_of("a"), original);
}

TEST(Reload, ARenamedSidecarWaitsForItsPort) {
  Running world({sidecar("a")});
  world.reload(deployment_of({sidecar("another")}));
  EXPECT_EQ(world.state("another"), "waiting");
  world.settle();
  EXPECT_EQ(world.state("another"), "ready");
}

TEST(Reload, ARenamedSidecarThatFailsComesBackUnderItsOldName) {
  Running world({sidecar("a"), sidecar("b", {"a"}), sidecar("c")});
  const RequestId reload = world.reload(deployment_of({sidecar("another"), sidecar("b", {"another"})}));
  world.end(world.run_of("a"));
  world.end(world.run_of("another"));
  EXPECT_FALSE(world.answers.contains(reload));
  world.settle();
  EXPECT_TRUE(world.failed(reload));
  EXPECT_EQ(world.state("a"), "ready");
  EXPECT_EQ(world.state("b"), "ready");
  EXPECT_EQ(world.machine.services().size(), 2);
}

TEST(Reload, AfterAFailedRenameOthersLearnTheOldUrl) {
  auto moved = sidecar("x");
  moved.url_env_var = "a";
  Running world({sidecar("a"), sidecar("b")});
  world.reload(deployment_of({moved, sidecar("b")}));
  world.end(world.run_of("x"));
  world.settle();
  world.operate(Verb::restart, "b");
  world.settle();
  EXPECT_THAT(world.processes.at(world.run_of("b")).definition.deployment->spec.sidecars,
              testing::UnorderedElementsAre(sidecar("a"), sidecar("b")));
}

TEST(Reload, ARemovedSidecarStaysAwayIfAnotherHasItsPort) {
  auto moved = sidecar("x");
  moved.url_env_var = "a";
  Running world({sidecar("a")});
  world.reload(deployment_of({moved, sidecar("another")}));
  world.end(world.run_of("x"));
  world.settle();
  EXPECT_EQ(world.machine.find("a"), nullptr);
}

TEST(Reload, ADependentServesOnWhileItsDependencyOverlaps) {
  auto overlapping = sidecar("a");
  overlapping.replace = config::Replace::overlap;
  Running world({overlapping, sidecar("b", {"a"})});
  const RequestId reload = world.reload(deployment_of({changed(overlapping), changed(sidecar("b", {"a"}))}));
  EXPECT_EQ(world.state("b"), "ready");
  world.settle();
  EXPECT_TRUE(world.succeeded(reload));
  EXPECT_EQ(world.processes.at(world.run_of("b")).definition.spec.command.front(), "v2");
}

TEST(Reload, TheHostedServerRestartsForADescriptionThatItIsHanded) {
  Running world({sidecar("a")}, true);
  Deployment described = *deployment_of({sidecar("a")}, true);
  described.spec.server_description = "Routes";
  const RequestId reload = world.reload(std::make_shared<Deployment>(described));
  world.settle();
  EXPECT_THAT(world.answers[reload].changes, testing::ElementsAre("restarted :server"));
}

TEST(Reload, ANewEnvironmentRestartsOnlyThoseThatUseIt) {
  auto native = sidecar("b");
  native.use_env_python = false;
  Running world({sidecar("a"), native});
  Deployment rebuilt = *deployment_of({sidecar("a"), native});
  rebuilt.environment = "/elsewhere";
  const RequestId reload = world.reload(std::make_shared<Deployment>(rebuilt));
  world.settle();
  EXPECT_THAT(world.answers[reload].changes, testing::ElementsAre("restarted a"));
}

}  // namespace
}  // namespace sidecard::lifecycle
