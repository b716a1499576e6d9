#include "supervisor/front_doors.h"

#include <set>

#include "supervisor/port_check.h"

namespace sidecard::supervisor {

Result<> FrontDoors::open(const config::ServerSpec& spec) {
  for (const auto& sidecar : spec.sidecars) {
    if (!sidecar.is_relayed() || relays_.contains(sidecar.name)) continue;
    auto relay = relay::Relay::listen(
        sidecar.endpoint, {.traffic_changed = [this] { post_(lifecycle::event::Traffic{}); },
                           .drained = [this](uint64_t run) { post_(lifecycle::event::Drained{run}); }});
    if (!relay) return Failed(explain_listen_error(relay.error(), sidecar.endpoint).within(sidecar.name));
    relays_.emplace(sidecar.name, std::move(*relay));
  }
  return {};
}

void FrontDoors::close_all_but(const config::ServerSpec& spec) {
  std::set<std::string_view> kept;
  for (const auto& sidecar : spec.sidecars) kept.insert(sidecar.name);
  std::erase_if(relays_, [&kept](const auto& entry) { return !kept.contains(entry.first); });
}

relay::Relay* FrontDoors::find(const std::string& sidecar) const {
  const auto found = relays_.find(sidecar);
  return found == relays_.end() ? nullptr : found->second.get();
}

lifecycle::event::Traffic FrontDoors::traffic() const {
  lifecycle::event::Traffic all;
  for (const auto& [name, relay] : relays_) {
    const relay::Traffic traffic = relay->traffic();
    all.entries.push_back({name, traffic.waiting > 0, traffic.on_target > 0, traffic.last_call});
  }
  return all;
}

Error explain_listen_error(const Error& error, const Endpoint& endpoint) {
  if (error.code != EADDRINUSE) return error;
  const auto check = check_port(endpoint, host::Meter());
  return check && check->stranger ? Error{describe_conflict(*check->stranger), error.code} : error;
}

}  // namespace sidecard::supervisor
