#pragma once

#include <deque>
#include <map>
#include <memory>

#include "control/metrics.h"
#include "control/runtime_dir.h"
#include "control/server.h"
#include "deployment/provisioner.h"
#include "environment/tidier.h"
#include "lifecycle/machine.h"
#include "supervisor/signals.h"
#include "supervisor/status_line.h"
#include "supervisor/supervise.h"

namespace sidecard::supervisor {

// Feeds events to the state machine and carries out its effects. It decides nothing itself.
class Supervisor {
 public:
  struct Resources {
    std::unique_ptr<control::RuntimeDir> runtime_dir;
    std::unique_ptr<host::Launcher> launcher;
    std::unique_ptr<control::Server> control;
  };

  Supervisor(Plan plan, Options options, Resources resources);

  Result<int> run();

 private:
  using Reply = std::function<void(const Result<std::vector<std::string>>& changes)>;
  using Prepared = std::function<void(Result<lifecycle::DeploymentPtr>)>;

  // supervisor.cpp: the loop, and the end
  void post(lifecycle::Event event);
  void drain();
  void step(const lifecycle::Event& event);
  void report_sessions_and_jobs();
  void stop_by_signal(int signal);
  void abort_start(const Error& error);
  void watch_stop();
  [[nodiscard]] Result<int> exit_status() const;

  // effects.cpp
  void carry_out(const lifecycle::effect::Spawn& spawn);
  void carry_out(const lifecycle::effect::Stop& stop);
  void carry_out(const lifecycle::effect::Route& route);
  void carry_out(const lifecycle::effect::Refuse& refuse);
  void carry_out(const lifecycle::effect::MeasureRoom& measure);
  void carry_out(const lifecycle::effect::Report& report);
  void carry_out(const lifecycle::effect::Note& note);
  void carry_out(const lifecycle::effect::Answer& answer);
  void carry_out(const lifecycle::effect::Announce& announce);
  void carry_out(const lifecycle::effect::StopSessionsAndJobs& stop);
  void carry_out(const lifecycle::effect::Finished& finished);

  // rollout.cpp: from a plan to a deployment in force
  Result<> boot();
  void reload(Reply reply);
  Result<Plan> plan_reload();
  void commit_reload(const Plan& plan, const lifecycle::DeploymentPtr& deployment, const Reply& reply);
  Result<> open_ports(const Plan& plan);
  void provision(const Plan& plan, Prepared done);
  void adopt_running_definitions();

  // methods.cpp: the Varlink interface
  void add_methods();
  lifecycle::RequestId await_answer(Reply reply);

  Plan plan_;
  Options options_;
  Resources resources_;
  host::Backend& backend_ = resources_.launcher->backend();
  lifecycle::DeploymentPtr deployment_;
  lifecycle::Machine machine_;

  std::deque<lifecycle::Event> events_;
  bool draining_ = false;
  Timer deadline_{[this] { post(lifecycle::event::Tick{}); }};
  std::map<lifecycle::RequestId, Reply> requests_;
  lifecycle::RequestId last_request_ = 0;

  ListenerWatch listeners_;
  FrontDoors doors_{[this](lifecycle::Event event) { post(std::move(event)); }};
  Fleet fleet_;
  Reports reports_{plan_.spec.name};
  std::unique_ptr<Sessions> sessions_;
  std::unique_ptr<deployment::Provisioner> provisioner_;
  environment::Tidier tidier_{*resources_.launcher};
  StatusSource status_;
  Notifier notifier_{[this] { status_line_.update_with_memory(); }};
  StatusLine status_line_{machine_, backend_, *sessions_, status_, notifier_};
  std::map<uint16_t, std::unique_ptr<control::MetricsListener>>
      metrics_;  // Two during a reload that moves it.
  Signals signals_;

  bool reloading_ = false;
  bool announced_ = false;
  int stop_signal_ = 0;
  std::optional<Error> start_error_;
  std::optional<lifecycle::Problem> problem_;
  Timer stop_watch_{[this] { watch_stop(); }};
};

}  // namespace sidecard::supervisor
