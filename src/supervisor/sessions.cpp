#include "supervisor/sessions.h"

#include <systemd/sd-id128.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "base/turn_queue.h"
#include "supervisor/session_launch.h"
#include "supervisor/sessions_interface.h"

namespace sidecard::supervisor {
namespace {

using control::Parameters;
using SessionCall = std::shared_ptr<control::Call>;
using SessionId = TurnQueue::Id;

struct OpenSession {
  std::string key;  // Known to its caller alone, who names the session by it.
  std::string command;
  Instant opened;
  lifecycle::DeploymentPtr deployment;
  SessionCall run;
  std::unique_ptr<host::Child> child;
  bool executing = false;  // Until the main process exits, its pid cannot be another's.
  int64_t turn = 0;
  Timer turn_overdue;
  std::optional<std::string> notice;
};

Result<std::string> random_session_key() {
  sd_id128_t bits;
  if (const int result = sd_id128_randomize(&bits); result < 0)
    return fail_with_code(-result, "no randomness");
  return fmt::format("{:016x}{:016x}", bits.qwords[0], bits.qwords[1]);
}

Duration interrupt_grace(const config::ServerSpec& spec) {
  return std::max<Duration>(spec.stop_grace, 1s);
}

Json policy_json(const config::ServerSpec& spec) {
  return {{"default_timeout_s", to_seconds(spec.sessions.default_timeout)},
          {"max_timeout_s", to_seconds(spec.sessions.max_timeout)},
          {"interrupt_grace_s", to_seconds(interrupt_grace(spec))},
          {"output_truncation_threshold", spec.sessions.output_truncation_threshold}};
}

std::optional<std::string> notice_for(const OpenSession& open, const host::Outcome& outcome) {
  const std::optional<config::Amount>& limit = open.deployment->spec.sessions.memory_max;
  if (outcome.oom_killed && limit) {
    return fmt::format("{} (session_memory_max is {})", outcome.describe(),
                       format_bytes(host::to_bytes(*limit)));
  }
  if (outcome.oom_killed || outcome.spawn_error) return outcome.describe();
  if (outcome.stopped_by_operator && !open.notice) return "was stopped through systemd";
  return open.notice;
}

class SessionService final : public Sessions {
 public:
  SessionService(control::Server& control, host::Launcher& launcher, std::function<void()> changed)
      : launcher_(launcher), changed_(std::move(changed)) {
    const std::string interface = "io.sidecard.Sessions";
    control.add_interface(interface, embedded::sessions_interface);
    using Method = Result<> (SessionService::*)(const SessionCall&, const Parameters&);
    const auto serve = [&](const char* name, Method method) {
      const auto handler = [this, method](const SessionCall& call, const Parameters& parameters) {
        if (const Result<> served = (this->*method)(call, parameters); !served)
          call->fail(served.error().message);
      };
      control.add_method(interface + "." + name, control::Access::member, handler);
    };
    serve("Describe", &SessionService::describe_server);
    serve("Run", &SessionService::run);
    serve("Signal", &SessionService::signal);
    serve("RequestTurn", &SessionService::request_turn);
    serve("ReleaseTurn", &SessionService::release_turn);
    control.add_method(interface + ".Renounce", control::Access::member, [](const auto& call, const auto&) {
      call->renounce_ownership();
      call->reply(Json::object());
    });
  }

  void admit(lifecycle::DeploymentPtr in_force) override {
    deployment_ = std::move(in_force);
    turns_.set_limit(deployment_->spec.sessions.parallel_max_concurrency);
    grant_turns();
  }

  void stop_all() override {
    stopping_ = true;
    for (auto& [id, open] : sessions_) {
      open.notice = "was stopped because the server is stopping";
      open.child->stop();
    }
  }

  void kill_all() override {
    for (auto& [id, open] : sessions_) open.child->kill();
  }

  [[nodiscard]] size_t count() const override { return sessions_.size(); }

  [[nodiscard]] Json describe() const override {
    Json list = Json::array();
    for (const auto& [id, open] : sessions_) {
      const std::string& unit = open.child->unit();
      list.push_back({{"id", id},
                      {"unit", unit.empty() ? Json() : Json(unit)},
                      {"pid", open.child->pid()},
                      {"command", open.command},
                      {"caller", open.run->caller()},
                      {"uptime_s", to_seconds(monotonic_now() - open.opened)},
                      {"memory_bytes", open.child->meter().usage().memory}});
    }
    return list;
  }

 private:
  [[nodiscard]] Result<> check_admitting() const {
    if (stopping_) return fail("the server is stopping, and admits no more sessions");
    if (!deployment_) return fail("the server is still starting; it admits sessions once it is ready");
    return {};
  }

  Result<> describe_server(const SessionCall& call, const Parameters& /*parameters*/) {
    TRY(check_admitting());
    const config::ServerSpec& spec = deployment_->spec;
    call->reply({{"name", spec.name},
                 {"description", spec.description},
                 {"server_description", spec.server_description},
                 {"python", deployment_->environment.empty() ? "python3" : "python"},
                 {"tools", spec.sessions.tools},
                 {"tools_directory", deployment_->site.working_directory},
                 {"session_uid", deployment_->site.session_user.uid},
                 {"policy", policy_json(spec)}});
    return {};
  }

  Result<> run(const SessionCall& call, const Parameters& parameters) {
    const std::vector<Fd> descriptors = call->take_descriptors();
    TRY(check_admitting());
    if (sessions_.size() >= deployment_->spec.sessions.max_sessions) {
      return fail("{} has {} open, which is its max_sessions; end one, or raise the limit",
                  deployment_->spec.name, counted(sessions_.size(), "session"));
    }
    const host::Launch launch =
        TRY(session_launch(last_id_ + 1, *call, parameters, descriptors, *deployment_));
    std::string key = TRY(random_session_key());
    const SessionId id = ++last_id_;
    ids_[key] = id;
    OpenSession& open = sessions_[id] = {.key = std::move(key),
                                         .command = launch.argv.front(),
                                         .opened = monotonic_now(),
                                         .deployment = deployment_,
                                         .run = call,
                                         .turn_overdue = Timer([this, id] { end_overdue_turn(id); })};
    open.child = launcher_.spawn(launch, events_of(id, open));
    call->on_abandoned([this, id] {
      if (sessions_.contains(id)) sessions_.at(id).child->stop();
    });
    changed_();
    return {};
  }

  host::Child::Events events_of(SessionId id, OpenSession& open) {
    return {.started =
                [&open] {
                  open.executing = true;
                  open.run->notify({{"key", open.key}});
                },
            .exited = [&open] { open.executing = false; },
            .ended = [this, id](const host::Outcome& outcome) { close(id, outcome); }};
  }

  void close(SessionId id, const host::Outcome& outcome) {
    const OpenSession open = std::move(sessions_.extract(id).mapped());
    ids_.erase(open.key);
    const std::optional<std::string> notice = notice_for(open, outcome);
    if (outcome.oom_killed) log::warning(fmt::format("session {} {}", id, *notice));
    open.run->reply({{"outcome",
                      {{"status", outcome.shell_status()},
                       {"signal", outcome.signal},
                       {"description", notice.value_or(outcome.describe())},
                       {"notice", notice ? Json(*notice) : Json()}}}});
    turns_.release(id);
    grant_turns();
    changed_();
  }

  Result<SessionId> named_session(const Parameters& parameters) const {
    const auto found = ids_.find(parameters.required<std::string>("key"));
    if (found == ids_.end()) return fail("there is no such session");
    return found->second;
  }

  Result<> signal(const SessionCall& call, const Parameters& parameters) {
    const OpenSession& open = sessions_.at(TRY(named_session(parameters)));
    const auto number = parameters.required<int64_t>("signal");
    if (number < 1 || number >= NSIG) return fail("{} is not a signal's number", number);
    if (number == SIGKILL) {
      open.child->kill();
    } else if (!parameters.optional<bool>("group")) {
      open.child->signal(static_cast<int>(number));
    } else if (open.executing) {
      killpg(open.child->pid(), static_cast<int>(number));
    }
    call->reply(Json::object());
    return {};
  }

  Result<> request_turn(const SessionCall& call, const Parameters& parameters) {
    const SessionId id = TRY(named_session(parameters));
    OpenSession& open = sessions_.at(id);
    open.turn = parameters.required<int64_t>("turn");
    open.turn_overdue.cancel();
    turns_.release(id);
    turns_.request(id);
    grant_turns(id);
    call->reply({{"granted", open.turn_overdue.armed()}, {"policy", policy_json(deployment_->spec)}});
    return {};
  }

  Result<> release_turn(const SessionCall& call, const Parameters& parameters) {
    const SessionId id = TRY(named_session(parameters));
    sessions_.at(id).turn_overdue.cancel();
    turns_.release(id);
    grant_turns();
    call->reply(Json::object());
    return {};
  }

  // The session that is `asking` learns of its turn from the reply.
  void grant_turns(std::optional<SessionId> asking = std::nullopt) {
    for (const SessionId id : turns_.grant()) {
      OpenSession& open = sessions_.at(id);
      // Callers enforce the timeout. This is for one that cannot, such as a suspended job.
      const config::ServerSpec& spec = open.deployment->spec;
      const Duration longest = std::max(spec.sessions.max_timeout, deployment_->spec.sessions.max_timeout);
      open.turn_overdue.fire_in(longest +
                                std::max(interrupt_grace(spec), interrupt_grace(deployment_->spec)) + 5s);
      if (id != asking) open.run->notify({{"turn", open.turn}});
    }
  }

  void end_overdue_turn(SessionId id) {
    OpenSession& open = sessions_.at(id);
    open.notice = "was killed because its caller did not end the execution at max_timeout";
    log::warning(fmt::format("session {} {}", id, *open.notice));
    open.child->kill();
  }

  host::Launcher& launcher_;
  std::function<void()> changed_;
  lifecycle::DeploymentPtr deployment_;
  bool stopping_ = false;
  SessionId last_id_ = 0;
  std::map<SessionId, OpenSession> sessions_;
  std::map<std::string, SessionId> ids_;
  TurnQueue turns_;
};

}  // namespace

std::unique_ptr<Sessions> Sessions::create(control::Server& control, host::Launcher& launcher,
                                           std::function<void()> changed) {
  return std::make_unique<SessionService>(control, launcher, std::move(changed));
}

}  // namespace sidecard::supervisor
