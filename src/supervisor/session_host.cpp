#include "supervisor/session_host.h"

#include "base/log.h"

namespace sidecard::supervisor {

SessionHost::SessionHost(control::Server& control, host::Launcher& launcher,
                         const lifecycle::Deployment& first, std::function<void()> changed)
    : launcher_(launcher),
      changed_(std::move(changed)),
      folders_(first.spec.name, first.site, [this] { changed_.fire_in(0ms); }),
      templates_(launcher, folders_, [this] { changed_.fire_in(0ms); }),
      service_(control, launcher, folders_, [this] { changed_.fire_in(0ms); }),
      table_(folders_, [this](const std::string& id) {
        if (table_.find(id) == nullptr) service_.forget(id);
        changed_.fire_in(0ms);
      }) {
  if (const std::optional<std::string>& obstacle = folders_.obstacle()) {
    log::info(fmt::format("sessions share the user {} and are not isolated, because {}",
                          first.site.session_user.name, *obstacle));
  }
}

void SessionHost::admit(lifecycle::DeploymentPtr in_force) {
  deployment_ = std::move(in_force);
  templates_.admit(deployment_);
  table_.configure(deployment_->spec);
  turns_.configure(deployment_);
}

void SessionHost::stop_all() {
  table_.end_all("was stopped because the server is stopping");
  templates_.retire_all();
}

bool SessionHost::has_children() const {
  return !table_.all().empty() || templates_.running() > 0 || service_.running() > 0 ||
         folders_.is_removing();
}

Result<> SessionHost::start_process(Session& session, ProcessRequest request,
                                    const std::shared_ptr<control::Call>& call, bool session_ends_with_it) {
  constexpr size_t most_per_session = 16;  // Each has the limits of a whole session.
  if (session.processes.size() >= most_per_session)
    return fail("the session runs {} commands and kernels already; wait for one to end", most_per_session);
  const uint64_t number = ++last_number_;
  const SessionProcess::Origin origin{launcher_, folders_, deployment_,
                                      request.is_kernel() ? templates_.in_force() : nullptr};
  const auto ended = [=, this] { forget_process(number, session_ends_with_it); };
  const auto added = processes_.try_emplace(number, number, session, std::move(request), call, origin, ended);
  numbers_[added.first->second.key()] = number;
  table_.review(session);
  return {};
}

void SessionHost::forget_process(uint64_t number, bool session_ends_with_it) {
  SessionProcess& process = processes_.at(number);
  Session& session = process.session();
  turns_.release(process, {.outcome = "was lost"});
  numbers_.erase(process.key());
  processes_.erase(number);
  templates_.stop_unused();
  session_ends_with_it ? table_.end(session, {}) : table_.review(session);
}

Result<SessionProcess*> SessionHost::find_process(const std::string& key) {
  const auto found = numbers_.find(key);
  if (found == numbers_.end()) return fail("there is no such session");
  return &processes_.at(found->second);
}

void SessionHost::kill_processes() {
  for (auto& [number, process] : processes_) process.kill();
}

}  // namespace sidecard::supervisor
