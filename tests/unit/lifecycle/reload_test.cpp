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
  EXPECT_THAT(world.changes[reload],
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

TEST(Reload, ANewSidecarThatFailsSparesItsDependent) {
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
  EXPECT_EQ(world.state("c"), "ready");
  EXPECT_EQ(world.machine.services().size(), 3);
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

DeploymentPtr with_weights(std::vector<config::SidecarSpec> sidecars, const std::string& version) {
  Deployment deployment = *deployment_of(std::move(sidecars));
  deployment.spec.assets = {{.name = "weights", .destination = "weights"}};
  deployment.asset_versions["weights"] = version;
  return std::make_shared<const Deployment>(std::move(deployment));
}

TEST(Reload, OneFailureTakesBackTheChangesThatWorked) {
  Running world({sidecar("a"), sidecar("b")});
  const RequestId reload = world.reload(deployment_of({changed(sidecar("a")), changed(sidecar("b"))}));
  world.end(world.run_of("a"));
  world.ready(world.run_of("a"));
  world.end(world.run_of("b"));
  world.end(world.run_of("b"));
  world.settle();
  EXPECT_TRUE(world.failed(reload));
  EXPECT_EQ(world.processes.at(world.run_of("a")).definition.spec.command.front(), "v1");
}

TEST(Reload, TheOldDefinitionWaitsForItsOwnFiles) {
  Running world({sidecar("a")});
  world.reload(with_weights({sidecar("a")}, "good"));
  world.switches_by_hand = true;
  const RunId original = world.run_of("a");
  world.reload(with_weights({sidecar("a")}, "bad"));
  EXPECT_FALSE(world.processes.at(original).stopping);
  world.finish_switch();
  world.end(original);
  world.end(world.run_of("a"));
  EXPECT_EQ(world.run_of("a"), 0U);
  world.finish_switch();
  EXPECT_EQ(world.processes.at(world.run_of("a")).inputs.assets.at("weights"), "good");
}

TEST(Reload, ASwitchThatFailsCostsNoRestart) {
  Running world({sidecar("a")});
  world.switches_by_hand = true;
  const RunId original = world.run_of("a");
  const RequestId reload = world.reload(deployment_of({changed(sidecar("a"))}));
  world.finish_switch(false);
  world.settle();
  EXPECT_TRUE(world.failed(reload));
  EXPECT_EQ(world.run_of("a"), original);
}

TEST(Reload, IsUndoneWhenAnotherSidecarRunsOutOfMemory) {
  Running world({sidecar("a")});
  const RequestId reload = world.reload(deployment_of({sidecar("a"), sidecar("b")}));
  world.end(world.run_of("a"), Reason::oom_kill);
  world.settle();
  EXPECT_TRUE(world.failed(reload));
  EXPECT_EQ(world.state("a"), "ready");
  EXPECT_EQ(world.machine.find("b"), nullptr);
}

TEST(Reload, IsUndoneByStoppingWhatItWaitsFor) {
  Running world({sidecar("a")});
  const RequestId reload = world.reload(deployment_of({changed(sidecar("a"))}));
  world.end(world.run_of("a"));
  world.operate(Verb::stop, "a");
  world.settle();
  EXPECT_TRUE(world.failed(reload));
  EXPECT_EQ(world.state("a"), "stopped");
}

TEST(Reload, ASmallerModelIsNotHeldToTheSizeOfTheOneBefore) {
  for (const std::optional<uint64_t> limit : {std::optional<uint64_t>(), std::optional<uint64_t>(400)}) {
    Running world({on_demand("a")});
    world.traffic("a", true, false);
    world.ready(world.run_of("a"), 900);
    world.traffic("a", false, false);
    world.memory = 400;
    const RequestId reload = world.reload(deployment_of({changed(on_demand("a", limit))}));
    world.settle();
    EXPECT_TRUE(world.succeeded(reload));
    EXPECT_EQ(world.state("a"), "ready");
  }
}

TEST(Reload, APreviewSaysTheSameAndChangesNothing) {
  Running world({sidecar("a"), sidecar("b")});
  const DeploymentPtr next = deployment_of({changed(sidecar("a")), sidecar("c")});
  const std::vector<std::string> preview = world.machine.preview({next, world.in_force});
  EXPECT_EQ(world.machine.find("c"), nullptr);
  const RequestId reload = world.reload(next);
  world.settle();
  EXPECT_EQ(preview, world.changes[reload]);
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
  EXPECT_THAT(world.changes[reload], testing::ElementsAre("restarted :server"));
}

TEST(Reload, ANewEnvironmentRestartsOnlyThoseThatUseIt) {
  auto native = sidecar("b");
  native.use_env_python = false;
  Running world({sidecar("a"), native});
  Deployment rebuilt = *deployment_of({sidecar("a"), native});
  rebuilt.environment = "/elsewhere";
  const RequestId reload = world.reload(std::make_shared<Deployment>(rebuilt));
  world.settle();
  EXPECT_THAT(world.changes[reload], testing::ElementsAre("restarted a"));
}

}  // namespace
}  // namespace sidecard::lifecycle
