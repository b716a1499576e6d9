#include "lifecycle/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "lifecycle/schedule.h"

namespace sidecard::lifecycle {

Machine::Machine(const DeploymentPtr& deployment, Options options) : options_(options) {
  for (auto& definition : definitions_of(deployment))
    services_.push_back({.definition = std::move(definition)});
  link_services();
}

std::vector<Effect> Machine::step(const Event& event, Instant now) {
  now_ = now;
  std::visit([this](const auto& happened) { on(happened); }, event);
  if (phase_ != Phase::finished) reconcile();
  return std::exchange(effects_, {});
}

const Service* Machine::find(const std::string& name) const {
  const auto found = index_.find(name);
  return found == index_.end() ? nullptr : &services_[found->second];
}

Service* Machine::lookup(const std::string& name) {
  return const_cast<Service*>(find(name));
}

Machine::Located Machine::locate(RunId id) {
  for (Service& service : services_) {
    const auto run = std::ranges::find(service.runs, id, &Run::id);
    if (run != service.runs.end()) return {&service, &*run};
  }
  return {};
}

void Machine::on(const event::Provisioned& provisioned) {
  if (phase_ != Phase::provisioning) return;
  phase_ = Phase::starting;
  for (const Definition& definition : definitions_of(provisioned.deployment)) {
    services_[index_.at(definition.spec.name)].definition.deployment = definition.deployment;
  }
}

void Machine::on(const event::Started& started) {
  spawning_.erase(started.run);
}

void Machine::on(const event::Ready& ready) {
  const auto [service, run] = locate(ready.run);
  if (run == nullptr || run->stage != Run::Stage::loading) return;
  Run* const predecessor = service->run_in(Run::Stage::serving);
  run->stage = Run::Stage::serving;
  run->ready_at = run->healthy_since = now_;
  service->load_time = now_ - run->started;
  service->last_call = now_;
  service->outgrew_room = false;
  if (std::exchange(service->callers_waiting, false)) service->in_flight = true;
  if (service->spec().is_relayed()) effects_.emplace_back(effect::Route{service->name(), run->id});
  if (predecessor != nullptr) retire(*service, *predecessor);
  if (!service->definition.is_hosted()) {
    effects_.emplace_back(
        effect::Note{service->name(), fmt::format("is ready at {}, after {}", service->spec().endpoint.url(),
                                                  format_duration(*service->load_time))});
  }
}

void Machine::on(const event::Unfit& unfit) {
  const auto [service, run] = locate(unfit.run);
  if (run == nullptr || run->stage == Run::Stage::stopping) return;
  run->failure = unfit.failure;
  stop(*service, *run);
}

void Machine::on(const event::Exited& exited) {
  const auto [service, run] = locate(exited.run);
  if (run != nullptr) withdraw(*service, *run, Run::Stage::stopping);
}

void Machine::on(const event::Probed& probed) {
  const auto [service, run] = locate(probed.run);
  if (run == nullptr || run->stage != Run::Stage::serving) return;

  if (probed.healthy) {
    if (std::exchange(run->failing_since, std::nullopt)) {
      run->healthy_since = now_;
      effects_.emplace_back(effect::Note{service->name(), "answers its probes again"});
    }
    return;
  }
  if (!run->failing_since) {
    if (now_ - run->healthy_since >= forgiveness) service->restarts_in_a_row = 0;
    run->failing_since = run->last_busy = now_;
    effects_.emplace_back(
        effect::Note{service->name(), probed.busy ? "is busy and fails its probes" : "fails its probes"});
  }
  if (probed.busy) run->last_busy = now_;
  const Duration failing = now_ - *run->failing_since;
  if (probed.busy ? failing < service->spec().busy_timeout
                  : now_ - run->last_busy < service->spec().liveness_timeout)
    return;
  on(event::Unfit{
      run->id,
      {Reason::unresponsive,
       fmt::format("failed its probes for {} while {}", format_duration(failing),
                   probed.busy ? "busy (busy_timeout_s)" : "doing nothing (liveness_timeout_s)")}});
}

void Machine::on(const event::Operate& operate) {
  Service* const service = lookup(operate.service);
  const auto refuse = [&](std::string message) {
    effects_.emplace_back(effect::Answer{operate.request, {{operate.service, std::move(message)}}});
  };
  if (service == nullptr || service->wanted == Service::Wanted::removed)
    return refuse(fmt::format("there is no sidecar named {}; `sidecard status` lists them", operate.service));
  if (phase_ != Phase::running)
    return refuse(phase_ < Phase::running ? "the server is still starting" : "the server is stopping");
  if (service->definition.is_hosted() && !options_.restarts_hosted)
    return refuse("in the foreground, the server ends with its command");

  const bool starts = operate.verb != Verb::stop;
  answer(
      *service, !starts,
      Problem{operate.service, fmt::format("someone else {} it meanwhile", starts ? "started" : "stopped")});
  service->waiters.push_back({operate.request, starts});
  service->wanted = starts ? Service::Wanted::up : Service::Wanted::down;
  service->demanded = starts;
  service->forgive();
  if (operate.verb == Verb::restart) {
    for (Run& run : service->runs) run.outdated = true;
  }
}

void Machine::on(const event::Traffic& traffic) {
  for (const auto& entry : traffic.entries) {
    Service* const service = lookup(entry.service);
    if (service == nullptr) continue;
    service->callers_waiting = entry.callers_waiting;
    service->in_flight = entry.in_flight;
    service->last_call = std::max(service->last_call, entry.last_call);
  }
}

void Machine::on(const event::Drained& drained) {
  const auto [service, run] = locate(drained.run);
  if (run != nullptr && run->stage == Run::Stage::draining) run->drain_deadline.reset();
}

void Machine::on(const event::SessionsAndJobs& running) {
  sessions_and_jobs_ = running.count;
}

void Machine::on(const event::Shutdown& /*shutdown*/) {
  shut_down(std::nullopt);
}

void Machine::shut_down(std::optional<Problem> problem) {
  if (phase_ >= Phase::stopping) return;
  phase_ = Phase::stopping;
  problem_ = std::move(problem);
  effects_.emplace_back(effect::StopSessionsAndJobs{});
  if (reload_) reload_->problems.push_back({"", "the server is stopping"});
  for (Service& service : services_) {
    service.reloading = false;
    service.wanted_before_removal.reset();
    if (service.wanted == Service::Wanted::up) service.wanted = Service::Wanted::down;
    answer(service, true, Problem{service.name(), "the server is stopping"});
  }
}

}  // namespace sidecard::lifecycle
