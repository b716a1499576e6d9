#include <malloc.h>

#include "base/log.h"
#include "base/text.h"
#include "supervisor/supervisor.h"

namespace sidecard::supervisor {

namespace effect = lifecycle::effect;

void Supervisor::carry_out(const effect::Spawn& spawn) {
  fleet_.spawn(spawn, plan_.site);
}

void Supervisor::carry_out(const effect::Stop& stop) {
  fleet_.at(stop.run).stop();
}

void Supervisor::carry_out(const effect::Route& route) {
  std::optional<relay::Target> target;
  if (route.run) target = {*route.run, fleet_.at(*route.run).address()};
  doors_.find(route.service)->route(target);
}

void Supervisor::carry_out(const effect::Refuse& refuse) {
  doors_.find(refuse.service)->refuse(refuse.reason, refuse.retry_after);
}

void Supervisor::carry_out(const effect::MeasureRoom& /*measure*/) {
  post(fleet_.measure_room(plan_.spec.memory_max));
}

void Supervisor::carry_out(const effect::Report& report) {
  reports_.file(report, report.run ? &fleet_.at(*report.run) : nullptr);
}

void Supervisor::carry_out(const effect::Note& note) {
  log::info(note.service + " " + note.message, reports_.fields_for(note.service));
}

void Supervisor::carry_out(const effect::Answer& answer) {
  const auto send = [this, answer, reply = std::move(requests_.extract(answer.request).mapped())] {
    std::vector<std::string> explanations;
    explanations.reserve(answer.problems.size());
    for (const auto& problem : answer.problems) explanations.push_back(reports_.explain(problem));
    explanations.empty() ? reply(answer.changes) : reply(fail("{}", join(explanations, "\n")));
  };
  // After this step's other effects, among which its report may be.
  defer([this, send] { reports_.when_complete(send); });
}

void Supervisor::carry_out(const effect::Announce& /*announce*/) {
  announced_ = true;
  sessions_->admit(deployment_);
  status_line_.update();
  notifier_.ready();
  if (options_.command.empty()) log::info(plan_.spec.name + " is ready");
  malloc_trim(0);
}

void Supervisor::carry_out(const effect::StopSessionsAndJobs& /*stop*/) {
  // An upper bound: every session and service might have to wait for the one before it.
  Duration longest = 1min + static_cast<int64_t>(sessions_->count() + 1) * plan_.spec.stop_grace;
  for (const auto& service : machine_.services()) longest += 2 * service.spec().stop_grace;
  notifier_.stopping(longest);
  stop_watch_.fire_in(1s);
  sessions_->stop_all();
  if (provisioner_) provisioner_->cancel();
}

void Supervisor::carry_out(const effect::Finished& finished) {
  problem_ = finished.problem;
  defer([this] { reports_.when_complete([this] { backend_.close(quit_loop); }); });
}

}  // namespace sidecard::supervisor
