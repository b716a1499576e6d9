#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "unit/lifecycle/world.h"

namespace sidecard::lifecycle {
namespace {

// Reads a scenario out of random bytes, so that shrinking the bytes shortens the scenario.
class Dice {
 public:
  explicit Dice(const std::vector<uint8_t>& bytes) : bytes_(bytes) {}
  size_t roll(size_t sides) { return used_up() ? 0 : bytes_[next_++] % sides; }
  bool one_in(size_t sides) { return roll(sides) == sides - 1; }
  [[nodiscard]] bool used_up() const { return next_ >= bytes_.size(); }

 private:
  const std::vector<uint8_t>& bytes_;
  size_t next_ = 0;
};

// As in a real reload, whether a name is relayed never changes: c, d and e are.
DeploymentPtr random_deployment(Dice& dice) {
  std::vector<config::SidecarSpec> sidecars;
  for (const std::string name : {"a", "c", "b", "d", "e"}) {
    if (dice.one_in(5)) continue;
    config::SidecarSpec spec = sidecar(name == "b" && dice.one_in(3) ? "b-renamed" : name);
    for (const auto& earlier : sidecars) {
      if (dice.one_in(3)) spec.after.push_back(earlier.name);
    }
    if (dice.one_in(3)) spec.command = {"v2"};
    if (dice.one_in(4)) spec.max_restarts = dice.roll(3);
    if (name >= "c") {
      const size_t kind = dice.roll(4);
      if (kind != 0) spec.start = config::Start::on_demand;
      if (kind <= 1) spec.replace = config::Replace::overlap;
      if (kind != 0 && dice.one_in(2)) spec.idle_timeout = 5s;
      if (dice.one_in(2)) spec.limits.memory_max = {300};
    }
    sidecars.push_back(spec);
  }
  return deployment_of(sidecars, dice.one_in(2));
}

void disturb_a_process(World& world, Dice& dice) {
  if (world.processes.empty()) return;
  const auto [run, process] =
      *std::next(world.processes.begin(), static_cast<long>(dice.roll(world.processes.size())));
  const size_t choice = dice.roll(12);
  if (choice < 7) return process.stopping ? world.end(run) : world.ready(run, 250);
  if (choice < 9) return world.end(run, Reason::signal, dice.one_in(4));
  if (world.machine.phase() >= Phase::stopping) return;  // A faulty run is stopped out of turn.
  if (choice == 9 && !process.ready) return world.send(event::Unfit{run, {Reason::port, "is exposed"}});
  world.send(event::Probed{run, false, dice.one_in(2)});
}

void take_a_turn(World& world, Dice& dice) {
  const std::string name(1, static_cast<char>('a' + dice.roll(5)));
  const size_t choice = dice.roll(32);
  if (choice < 14) return disturb_a_process(world, dice);
  if (choice < 16) return world.settle();
  if (choice < 19) return world.wait(std::array<Duration, 5>{0s, 100ms, 6s, 70s, 130s}.at(dice.roll(5)));
  if (choice < 23 && name >= "c")
    return world.traffic(name, !world.routes.contains(name) && !dice.one_in(3), dice.one_in(3));
  if (choice < 25 && !world.draining.empty()) return world.drain(*world.draining.begin());
  if (choice < 28) world.operate(static_cast<Verb>(dice.roll(3)), name);
  if (choice == 28 || choice == 29) world.reload(random_deployment(dice));
  if (choice == 30 && world.machine.phase() == Phase::running)
    world.send(event::SessionsAndJobs{dice.roll(2)});
  if (choice == 31 && dice.one_in(6)) world.send(event::Shutdown{});
}

World random_history(const std::vector<uint8_t>& bytes) {
  Dice dice(bytes);
  const auto deployment = random_deployment(dice);
  World world(deployment, {.restarts_hosted = !dice.one_in(4)});
  world.memory = 800;
  if (!dice.one_in(4)) world.settle();
  while (!dice.used_up()) take_a_turn(world, dice);
  return world;
}

template <typename Property>
void check_histories(Property property) {
  const auto bytes = *rc::gen::scale(8, rc::gen::container<std::vector<uint8_t>>(rc::gen::noShrink(
                                            rc::gen::resize(100, rc::gen::arbitrary<uint8_t>()))));
  World world = random_history(bytes);
  try {
    property(world);
    RC_ASSERT(world.violations == std::vector<std::string>());
  } catch (...) {
    RC_LOG() << world.trace;
    throw;
  }
}

RC_GTEST_PROP(AnyHistory, AStopEndsWithNothingRunningAndEveryoneAnswered, ()) {
  check_histories([](World& world) {
    world.send(event::Shutdown{});
    world.send(event::SessionsAndJobs{0});
    world.settle();
    RC_ASSERT(world.finished.has_value());
    RC_ASSERT(world.processes.empty());
    RC_ASSERT(world.answers.size() == world.requests);
    RC_ASSERT(!world.machine.deadline());
  });
}

RC_GTEST_PROP(AnyHistory, LeftAloneAllThatIsWantedComesUpAndEveryoneIsAnswered, ()) {
  check_histories([](World& world) {
    world.send(event::SessionsAndJobs{0});
    world.memory = 10000;
    for (const auto& [run, process] : std::map(world.processes)) world.send(event::Probed{run, true, false});
    for (int minute = 0; minute < 20; ++minute) {
      world.settle();
      world.wait(1min);
    }
    world.settle();
    RC_ASSERT(world.answers.size() == world.requests);
    RC_ASSERT(world.finished || world.announcements == 1);
    for (const Service& service : world.machine.services()) {
      RC_ASSERT(!service.callers_waiting || world.finished);
      RC_ASSERT(service.runs.size() ==
                (service.is_wanted() && (service.is_serving() || !service.obstacle) ? 1U : 0U));
    }
  });
}

}  // namespace
}  // namespace sidecard::lifecycle
