#include "unit/lifecycle/world.h"

#include <algorithm>
#include <utility>

#include "base/overloaded.h"

namespace sidecard::lifecycle {

config::SidecarSpec sidecar(const std::string& name, std::vector<std::string> after) {
  return {.name = name,
          .command = {"v1"},
          .url_env_var = name,
          .endpoint = {.port = static_cast<uint16_t>(name.front())},
          .after = std::move(after)};
}

config::SidecarSpec on_demand(const std::string& name, std::optional<uint64_t> memory_max) {
  config::SidecarSpec spec = sidecar(name);
  spec.start = config::Start::on_demand;
  if (memory_max) spec.limits.memory_max = {*memory_max};
  return spec;
}

DeploymentPtr deployment_of(std::vector<config::SidecarSpec> sidecars, bool hosted) {
  config::ServerSpec spec{.name = "test", .sidecars = std::move(sidecars)};
  if (hosted) spec.command = {"server"};
  return std::make_shared<const Deployment>(Deployment{std::move(spec)});
}

World::World(const DeploymentPtr& deployment, Machine::Options options) : machine(deployment, options) {
  send(event::Provisioned{deployment});
}

void World::require(bool condition, const std::string& promise) {
  if (!condition) violations.push_back(promise);
}

void World::send(const Event& event) {
  if (const auto* count = std::get_if<event::SessionsAndJobs>(&event)) sessions_and_jobs = count->count;
  std::vector<Event> follow_ups;
  for (const Effect& effect : machine.step(event, now)) apply(effect, follow_ups);
  record(event);
  for (const Event& follow_up : follow_ups) send(follow_up);
}

void World::record(const Event& event) {
  constexpr std::array names{"provisioned", "started",           "ready",    "unfit",  "exited",  "ended",
                             "probed",      "weighed",           "operate",  "reload", "traffic", "drained",
                             "room",        "sessions_and_jobs", "shutdown", "tick"};
  if (trace.size() > 20000) return;
  trace += names.at(event.index());
  for (const Service& each : machine.services()) {
    trace += " " + each.name() + (each.dependencies.empty() ? "" : "<");
    for (const size_t dependency : each.dependencies) trace += machine.services()[dependency].name();
    trace += "=" + state(each.name());
  }
  trace += "\n";
}

void World::apply(const Effect& effect, std::vector<Event>& follow_ups) {
  require(!finished || std::holds_alternative<effect::Answer>(effect), "only refusals follow the end");
  const auto measure = [&](const effect::MeasureRoom&) {
    event::RoomMeasured room{memory, memory};
    for (const auto& [run, process] : processes) {
      room.working_sets[run] = process.size;
      room.available -= std::min(room.available, process.size);
    }
    follow_ups.emplace_back(room);
  };
  std::visit(
      Overloaded{[&](const effect::Spawn& wanted) { spawn(wanted); },
                 [&](const effect::Stop& wanted) { stop(wanted.run); },
                 [&](const effect::Route& wanted) { route(wanted); },
                 [&](const effect::Refuse& refusal) { refusals.push_back(refusal); },
                 [&](const effect::Report& report) { reports.push_back(report); },
                 [&](const effect::Answer& answer) {
                   require(answers.emplace(answer.request, answer).second, "one answer a request");
                 },
                 [&](const effect::Announce&) { require(++announcements == 1, "ready is announced once"); },
                 [&](const effect::Finished& end) {
                   require(processes.empty() && sessions_and_jobs == 0, "nothing runs at the end");
                   finished = end;
                 },
                 measure, [](const auto&) {}},
      effect);
}

void World::spawn(const effect::Spawn& spawn) {
  const config::SidecarSpec& spec = spawn.definition.spec;
  const auto count = [this](const std::string& name, bool only_ready) {
    return std::ranges::count_if(processes, [&](const auto& entry) {
      return entry.second.definition.spec.name == name &&
             (!only_ready || (entry.second.ready && !entry.second.stopping));
    });
  };
  require(machine.phase() < Phase::stopping, "nothing starts during a stop");
  require(count(spec.name, false) <= (spec.replace == config::Replace::overlap ? 1 : 0),
          "nothing runs twice");
  for (const auto& dependency : spec.after) {
    require(machine.find(dependency) == nullptr || count(dependency, true) > 0,
            "nothing starts before its dependencies");
  }
  if (spawn.definition.is_hosted() && announcements == 0) {
    for (const auto& other : spawn.definition.deployment->spec.sidecars) {
      require(other.start == config::Start::on_demand || count(other.name, true) > 0,
              "the hosted server starts last");
    }
  }
  require(processes.emplace(spawn.run, Process{spawn.definition}).second, "run numbers are new");
}

void World::stop(RunId run) {
  Process& process = processes.at(run);
  const std::string& name = process.definition.spec.name;
  require(!std::exchange(process.stopping, true), "a run is stopped once");
  require(!routes.contains(name) || routes[name] != run, "no calls go to a run that is stopped");
  if (machine.phase() < Phase::stopping || !process.ready || process.definition.is_hosted()) return;
  require(sessions_and_jobs == 0, "sessions end before sidecars stop");
  for (const auto& [other_run, other] : processes) {
    const auto& after = service(other.definition.spec.name).spec().after;
    require(!other.definition.is_hosted() && std::ranges::count(after, name) == 0,
            "dependents end before their dependency stops");
  }
}

void World::route(const effect::Route& route) {
  if (const auto old = routes.extract(route.service)) draining.insert(old.mapped());
  if (!route.run) return;
  require(processes.at(*route.run).ready, "calls go only to a ready run");
  routes[route.service] = *route.run;
}

void World::wait(Duration duration) {
  const Instant until = now + duration;
  for (int at_once = 0; machine.deadline() && machine.deadline() <= until;) {
    const Instant due = machine.deadline().value_or(until);
    at_once = due <= now ? at_once + 1 : 0;
    if (at_once > 10) return require(false, "a Tick makes progress");
    now = std::max(now, due);
    send(event::Tick{});
  }
  now = until;
}

void World::ready(RunId run, uint64_t size) {
  Process& process = processes.at(run);
  process.ready = process.ready || !process.stopping;
  process.size = size;
  send(event::Started{run});
  send(event::Ready{run});
  send(event::Probed{run, true, false});
  send(event::Weighed{run, size});
}

void World::end(RunId run, Reason reason, bool by_operator) {
  processes.at(run).stopping = true;
  send(event::Exited{run});
  processes.erase(run);
  send(event::Ended{run, {reason, "ended"}, false, by_operator});
}

void World::drain(RunId run) {
  draining.erase(run);
  send(event::Drained{run});
}

void World::settle() {
  for (int round = 0; round < 1000; ++round) {
    wait(0s);
    const auto pending = std::ranges::find_if(
        processes, [](const auto& entry) { return entry.second.stopping || !entry.second.ready; });
    if (!draining.empty()) {
      drain(*draining.begin());
    } else if (pending != processes.end()) {
      pending->second.stopping ? end(pending->first) : ready(pending->first);
    } else {
      return;
    }
  }
  require(false, "things come to rest");
}

RequestId World::operate(Verb verb, const std::string& name) {
  send(event::Operate{++requests, verb, name});
  return requests;
}

RequestId World::reload(const DeploymentPtr& deployment) {
  send(event::Reload{++requests, deployment});
  return requests;
}

void World::traffic(const std::string& name, bool waiting, bool in_flight) {
  send(event::Traffic{{{name, waiting, in_flight, now}}});
}

RunId World::run_of(const std::string& name) const {
  RunId newest = 0;
  for (const auto& [run, process] : processes) newest = process.definition.spec.name == name ? run : newest;
  return newest;
}

}  // namespace sidecard::lifecycle
