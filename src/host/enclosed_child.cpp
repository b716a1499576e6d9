#include "host/enclosed_child.h"

#include <csignal>

#include "host/gated_process.h"
#include "host/launcher.h"

namespace sidecard::host {

EnclosedChild::EnclosedChild(Backend& backend, const std::string& server, const Launch& launch, Events events,
                             std::optional<Fork> fork)
    : events_(std::move(events)),
      unit_(backend.has_units() ? launch.unit : ""),
      stop_grace_(launch.stop_grace),
      stop_main_first_(launch.stop_main_first),
      survives_oom_(launch.survives_oom) {
  if (auto spawned = spawn(backend, server, launch, std::move(fork)); !spawned) {
    outcome_.spawn_error = spawned.error();
    ending_.fire_in(0ms);
  }
}

Result<> EnclosedChild::spawn(Backend& backend, const std::string& server, const Launch& launch,
                              std::optional<Fork> fork) {
  TRY(backend.check(launch.limits));
  const auto executing = [this] {
    if (events_.started) events_.started();
  };
  const Process::Events events{executing, [this](const Outcome& outcome) { exited(outcome); }};
  if (fork) {
    process_ = std::make_unique<ForkedProcess>(std::move(*fork), launch, events);
  } else {
    log_ = TRY(under_unit() ? open_journal_log(server + "/" + launch.label, unit_)
                            : open_piped_log(launch.label));
    process_ = TRY(GatedProcess::fork(launch, *log_, !backend.has_units(), events));
    log_->forked();
  }
  group_ = backend.enclose(
      process_->pid(), launch,
      {[this](const Result<>& result) { entered(result); }, [this](const Group::End& end) { emptied(end); }});
  return {};
}

void EnclosedChild::entered(const Result<>& result) {
  if (!stopping_ && !process_->has_exited()) {
    const Result<> admitted = result && events_.admit ? events_.admit() : result;
    released_ = admitted.has_value();
    if (released_) return process_->release();
    outcome_.spawn_error = admitted.error();
  }
  process_->signal(SIGKILL);
  group_->stop();
}

void EnclosedChild::stop() {
  if (!group_ || std::exchange(stopping_, true)) return;
  if (!stop_main_first_ || !released_ || process_->has_exited()) return group_->stop();
  process_->signal(SIGTERM);
  process_->signal(SIGCONT);
  grace_ = Timer([this] {
    outcome_.needed_kill = true;
    kill();
  });
  grace_.fire_in(stop_grace_);
}

void EnclosedChild::kill() {
  if (!group_) return;
  stopping_ = true;
  for (const pid_t member : group_->meter().processes()) ::kill(member, SIGKILL);
  group_->stop();
}

void EnclosedChild::signal(int number) {
  if (process_) process_->signal(number);
}

void EnclosedChild::exited(const Outcome& outcome) {
  if (outcome.spawn_error) outcome_.spawn_error = outcome.spawn_error;
  outcome_.exit_code = outcome.exit_code;
  outcome_.signal = outcome.signal;
  outcome_.status_is_lost = outcome.status_is_lost;
  outcome_.peak_resident = outcome.peak_resident;
  grace_.cancel();
  // A scope has no main process, and stays active for as long as any worker lives.
  group_->stop();
  if (emptied_) ending_.fire_in(0ms);
  if (events_.exited) events_.exited();
}

void EnclosedChild::emptied(const Group::End& end) {
  emptied_ = true;
  outcome_.oom_killed = end.oom_killed;
  outcome_.stopped_by_operator = end.stopped_by_operator;
  outcome_.needed_kill = outcome_.needed_kill || end.needed_kill;
  outcome_.peak_memory = end.peak_memory;
  if (process_->has_exited()) return ending_.fire_in(0ms);
  process_->signal(SIGKILL);  // It has moved itself to another cgroup, or is just about to be reported.
}

void EnclosedChild::end() {
  if (log_) log_->finish();
  Outcome outcome = outcome_;
  if (survives_oom_ && outcome.signal != SIGKILL) outcome.oom_killed = false;
  std::exchange(events_.ended, nullptr)(outcome);
}

const Meter& EnclosedChild::meter() const {
  static const Meter nothing;
  return group_ ? group_->meter() : nothing;
}

void EnclosedChild::last_lines(std::function<void(std::vector<std::string>)> done) {
  if (released_ && log_) return log_->last_lines(std::move(done));
  defer([done = std::move(done)] { done({}); });
}

}  // namespace sidecard::host
