#include "supervisor/session_turns.h"

#include "base/log.h"
#include "base/text.h"

namespace sidecard::supervisor {
namespace {

std::string as_log_text(std::string_view text) {
  constexpr size_t longest = 1000;
  return printable(text.substr(0, longest));
}

void log_execution(const Session& session, const std::string& description, Duration time,
                   const SessionTurns::Summary& summary) {
  const std::string tool_calls = as_log_text(summary.tool_calls);
  std::string message = fmt::format("an execution of {} in session {} {} after {}", session.owner.name,
                                    session.id, summary.outcome, format_duration(time));
  if (!tool_calls.empty()) message += "; tool calls: " + tool_calls;
  if (!description.empty()) message += "; description: " + description;
  log::info(message, {{"SIDECARD_CALLER", session.owner.name},
                      {"SIDECARD_SESSION", session.id},
                      {"SIDECARD_DESCRIPTION", description},
                      {"SIDECARD_SECONDS", fmt::format("{:.6f}", to_seconds(time))},
                      {"SIDECARD_OUTCOME", summary.outcome},
                      {"SIDECARD_TOOL_CALLS", tool_calls}});
}

}  // namespace

Duration interrupt_grace(const config::ServerSpec& spec) {
  return std::max<Duration>(spec.stop_grace, 1s);
}

void SessionTurns::configure(lifecycle::DeploymentPtr in_force) {
  deployment_ = std::move(in_force);
  queue_.set_limit(deployment_->spec.sessions.parallel_max_concurrency);
  grant();
}

bool SessionTurns::request(SessionProcess& kernel, int64_t number, const std::string& description) {
  release(kernel, {.outcome = "was lost"});
  Turn& turn = turns_[kernel.number()] = {
      .kernel = &kernel, .number = number, .description = as_log_text(description)};
  turn.overdue = Timer([&kernel] {
    const std::string notice = "was killed because its caller did not end the execution at max_timeout";
    log::warning(fmt::format("session {} {}", kernel.session().id, notice));
    kernel.kill(notice);
  });
  kernel.set_wants_turn(true);
  queue_.request(kernel.number(), kernel.session().owner.prefix);
  grant(&kernel);
  return turn.granted.has_value();
}

void SessionTurns::release(SessionProcess& kernel, const Summary& summary) {
  const auto released = turns_.extract(kernel.number());
  if (!released) return;
  const Turn& turn = released.mapped();
  if (turn.granted)
    log_execution(kernel.session(), turn.description, monotonic_now() - *turn.granted, summary);
  kernel.set_wants_turn(false);
  queue_.release(kernel.number());
  grant();
}

// The kernel that is `asking` learns of its turn from the reply.
void SessionTurns::grant(const SessionProcess* asking) {
  for (const TurnQueue::Id id : queue_.grant()) {
    Turn& turn = turns_.at(id);
    turn.granted = monotonic_now();
    // Callers enforce the timeout. This is for one that cannot, such as a suspended job.
    const config::ServerSpec& then = turn.kernel->spec();
    const config::ServerSpec& now = deployment_->spec;
    turn.overdue.fire_in(std::max(then.sessions.max_timeout, now.sessions.max_timeout) +
                         std::max(interrupt_grace(then), interrupt_grace(now)) + 5s);
    if (turn.kernel != asking) turn.kernel->tell_turn(turn.number);
  }
}

}  // namespace sidecard::supervisor
