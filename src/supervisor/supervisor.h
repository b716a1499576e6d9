#pragma once

#include <deque>
#include <map>
#include <memory>

#include "control/runtime_dir.h"
#include "control/server.h"
#include "deployment/rollout.h"
#include "lifecycle/machine.h"
#include "status/metrics_listener.h"
#include "supervisor/reloads.h"
#include "supervisor/signals.h"
#include "supervisor/start_backoff.h"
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

  Supervisor(deployment::Deployment first, Options options, Resources resources);

  Result<int> run();

 private:
  using Reply = std::function<void(const Result<>&)>;

  [[nodiscard]] const config::ServerSpec& spec() const { return rollout_.current()->spec; }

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
  void carry_out(const lifecycle::effect::SwitchFiles& switch_files);
  void carry_out(const lifecycle::effect::Revert& revert);
  void carry_out(const lifecycle::effect::Proved& proved);
  void carry_out(const lifecycle::effect::Reloaded& reloaded);
  void carry_out(const lifecycle::effect::Announce& announce);
  void carry_out(const lifecycle::effect::StopSessionsAndJobs& stop);
  void carry_out(const lifecycle::effect::Finished& finished);

  // deploying.cpp: the start, and what follows a deployment
  Result<> boot();
  void prepare_when_due();
  void finish_start();
  Result<> open_ports(const config::ServerSpec& spec);
  void follow_deployment();
  void discard_old_versions();

  // methods.cpp: the Varlink interface
  void add_methods();
  void operate(const std::shared_ptr<control::Call>& call, lifecycle::Verb verb, const std::string& sidecar);
  void reload(const std::shared_ptr<control::Call>& call, bool dry_run, bool rebuild);

  Options options_;
  Resources resources_;
  host::Backend& backend_ = resources_.launcher->backend();
  deployment::Rollout rollout_;
  std::string progress_;  // Of the jobs.
  lifecycle::Machine machine_;

  std::deque<lifecycle::Event> events_;
  bool draining_ = false;
  Timer deadline_{[this] { post(lifecycle::event::Tick{}); }};
  std::map<lifecycle::RequestId, Reply> requests_;
  lifecycle::RequestId last_request_ = 0;

  ListenerWatch listeners_;
  FrontDoors doors_{[this](lifecycle::Event event) { post(std::move(event)); }};
  Gateway gateway_{[this]() -> Sessions& { return *sessions_; }};
  Fleet fleet_;
  Reports reports_{spec().name};
  Reloads reloads_;
  std::unique_ptr<Sessions> sessions_;
  StatusSource status_;
  Notifier notifier_{[this] { status_line_.update_with_memory(); }};
  StatusLine status_line_{machine_, reloads_, backend_, *sessions_, status_, notifier_};
  std::map<uint16_t, std::unique_ptr<status::MetricsListener>>
      metrics_;  // Two during a reload that moves it.
  Signals signals_;

  bool announced_ = false;
  int stop_signal_ = 0;
  std::optional<Error> start_error_;
  std::optional<lifecycle::Problem> problem_;
  StartBackoff start_backoff_{resources_.runtime_dir->start_backoff(), spec().text};
  Timer backoff_timer_{[this] { prepare_when_due(); }};
  Timer stop_watch_{[this] { watch_stop(); }};
};

}  // namespace sidecard::supervisor
