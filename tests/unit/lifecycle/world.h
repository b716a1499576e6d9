#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lifecycle/machine.h"

namespace sidecard::lifecycle {

config::SidecarSpec sidecar(const std::string& name, std::vector<std::string> after = {});
config::SidecarSpec on_demand(const std::string& name, std::optional<uint64_t> memory_max = std::nullopt);
DeploymentPtr deployment_of(std::vector<config::SidecarSpec> sidecars, bool hosted = false);

// A host on simulated time. It carries out the machine's effects, and records in `violations` each one that
// breaks a promise of the product.
class World {
 public:
  struct Process {
    Definition definition;
    bool ready = false;
    bool stopping = false;
    uint64_t size = 0;
  };

  explicit World(const DeploymentPtr& deployment, Machine::Options options = {.restarts_hosted = true});

  void send(const Event& event);
  // Lets time pass, with a Tick at each deadline.
  void wait(Duration duration);

  void ready(RunId run, uint64_t size = 0);
  void end(RunId run, Reason reason = Reason::exit, bool by_operator = false);
  void drain(RunId run);
  // Finishes every load and every stop until there is none.
  void settle();
  RequestId operate(Verb verb, const std::string& name);
  RequestId reload(const DeploymentPtr& deployment);
  void traffic(const std::string& name, bool waiting, bool in_flight);

  // The newest run of a service, or 0.
  [[nodiscard]] RunId run_of(const std::string& name) const;
  [[nodiscard]] const Service& service(const std::string& name) const { return *machine.find(name); }
  [[nodiscard]] std::string state(const std::string& name) const {
    return to_string(service(name).state(now));
  }
  [[nodiscard]] bool succeeded(RequestId request) const {
    return answers.contains(request) && answers.at(request).problems.empty();
  }
  [[nodiscard]] bool failed(RequestId request) const {
    return answers.contains(request) && !succeeded(request);
  }

  Machine machine;
  Instant now{1000s};
  uint64_t memory = UINT64_MAX / 2;
  size_t sessions_and_jobs = 0;
  RequestId requests = 0;
  std::map<RunId, Process> processes;
  std::map<std::string, RunId> routes;
  std::set<RunId> draining;
  std::map<RequestId, effect::Answer> answers;
  std::vector<effect::Report> reports;
  std::vector<effect::Refuse> refusals;
  int announcements = 0;
  std::optional<effect::Finished> finished;
  std::vector<std::string> violations;
  std::string trace;  // The states after each event, to explain a property that fails.

 private:
  void record(const Event& event);
  void apply(const Effect& effect, std::vector<Event>& follow_ups);
  void spawn(const effect::Spawn& spawn);
  void stop(RunId run);
  void route(const effect::Route& route);
  void require(bool condition, const std::string& promise);
};

}  // namespace sidecard::lifecycle
