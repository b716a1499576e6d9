#include "lifecycle/service.h"

#include <algorithm>
#include <utility>

namespace sidecard::lifecycle {

const Run* Service::run_in(Run::Stage stage) const {
  const auto found = std::ranges::find(runs, stage, &Run::stage);
  return found == runs.end() ? nullptr : &*found;
}

Run* Service::run_in(Run::Stage stage) {
  return const_cast<Run*>(std::as_const(*this).run_in(stage));
}

bool Service::is_current() const {
  const Run* serving = run_in(Run::Stage::serving);
  return serving != nullptr && !serving->outdated && is_wanted();
}

bool Service::is_wanted() const {
  return wanted == Wanted::up && !gave_up && (demanded || !definition.is_on_demand());
}

bool Service::is_unloadable() const {
  return definition.is_on_demand() && is_current() && !in_flight && !callers_waiting && !needed;
}

std::optional<Instant> Service::idle_deadline() const {
  if (!spec().idle_timeout || !is_unloadable()) return std::nullopt;
  return last_call + *spec().idle_timeout;
}

void Service::record_working_set(Run& run, uint64_t bytes) {
  run.working_set = bytes;
  run.peak_working_set = std::max(run.peak_working_set, bytes);
  // Half a load says too little.
  if (run.stage == Run::Stage::serving && run.peak_working_set > 0) measured_need = run.peak_working_set;
}

void Service::forgive() {
  gave_up = restart_due = false;
  restarts_in_a_row = 0;
  not_before = {};
}

State Service::state(Instant now) const {
  if (const Run* serving = run_in(Run::Stage::serving))
    return serving->failing_since ? State::unhealthy : State::ready;
  if (run_in(Run::Stage::loading) != nullptr) return State::starting;
  if (!runs.empty()) return State::stopping;
  if (gave_up) return State::failed;
  if (wanted != Wanted::up) return State::stopped;
  if (now < not_before) return State::backoff;
  return is_wanted() ? State::waiting : State::idle;
}

}  // namespace sidecard::lifecycle
