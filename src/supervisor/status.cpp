#include "supervisor/status.h"

#include <unistd.h>

#include "base/json.h"
#include "config/unit_names.h"
#include "host/fork.h"
#include "supervisor/summary.h"
#include "version.h"

namespace sidecard::supervisor {
namespace {

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

void add_usage(Json& status, const host::Usage& usage) {
  status["memory"] = {{"source", usage.is_pss ? "pss" : "cgroup"},
                      {"anonymous_bytes", usage.anonymous},
                      {"mapped_bytes", usage.mapped},
                      {"cache_bytes", usage.cache},
                      {"peak_bytes", or_null(usage.peak)},
                      {"max_bytes", or_null(usage.memory_max)},
                      {"high_bytes", or_null(usage.memory_high)},
                      {"throttled", usage.throttled},
                      {"pressure", or_null(usage.memory_pressure)}};
  status["cpu_s"] = to_seconds(usage.cpu_time);
  status["cpu_pressure"] = or_null(usage.cpu_pressure);
}

void add_relay(Json& status, const lifecycle::Service& service, const relay::Traffic& traffic) {
  status["traffic"] = {{"waiting", traffic.waiting},
                       {"in_flight", traffic.in_flight},
                       {"calls", traffic.calls},
                       {"connections", traffic.connections}};
  status["unloads"] = {{"idle", service.idle_unloads}, {"evicted", service.evictions}};
  if (const auto& unload = service.last_unload) {
    status["last_unload"] = {{"reason", unload->evicted ? "evicted" : "idle"}, {"message", unload->message}};
  }
}

}  // namespace

void StatusSource::fetch(Callback callback) {
  fetch_text([callback = std::move(callback)](const Result<std::string>& text) {
    if (!text) return callback(Failed(text.error()));
    const Json status = Json::parse(*text);
    callback(&status);
  });
}

void StatusSource::fetch_text(TextCallback callback) {
  waiting_.push_back(std::move(callback));
  if (!measuring_) measure();
}

void StatusSource::measure() {
  measuring_ = true;
  const auto deliver = [this, callbacks = std::exchange(waiting_, {})](const Result<std::string>& text) {
    measuring_ = false;
    for (const auto& callback : callbacks) callback(text);
    if (!measuring_ && !waiting_.empty()) measure();
  };
  host::run_in_helper([this] { return to_text(describe_server()); }, deliver);
}

Json StatusSource::describe(const lifecycle::Service& service) const {
  const Instant now = monotonic_now();
  Json status{{"name", service.name()},
              {"state", to_string(service.state(now))},
              {"detail", describe_service(parts_.machine, service, now)},
              {"url", service.definition.is_hosted() ? Json() : Json(service.spec().endpoint.url())},
              {"pid", nullptr},
              {"unit", nullptr},
              {"restarts", service.restarts},
              {"load_time_s", service.load_time ? Json(to_seconds(*service.load_time)) : Json()},
              {"unloads", Json::object()}};
  parts_.reports.describe(service.name(), status);
  if (const relay::Relay* relay = parts_.doors.find(service.name()))
    add_relay(status, service, relay->traffic());

  const lifecycle::Run* serving = service.run_in(lifecycle::Run::Stage::serving);
  uint64_t memory = 0;
  for (const lifecycle::Run& run : service.runs) {
    const host::Child* child = parts_.fleet.at(run.id).child();
    if (child == nullptr) continue;
    const host::Usage usage = child->meter().usage();
    memory += usage.memory;
    if (serving != nullptr && serving != &run) continue;
    status["pid"] = child->pid();
    if (!child->unit().empty()) status["unit"] = child->unit();
    status["uptime_s"] = to_seconds(now - run.started);
    if (run.failing_since) status["last_probe"] = parts_.fleet.at(run.id).evidence().last_probe;
    add_usage(status, usage);
  }
  status["memory_bytes"] = memory;
  return status;
}

Json StatusSource::describe_server() const {
  const config::ServerSpec& spec = parts_.plan.spec;
  Json status{{"name", spec.name},
              {"description", spec.description},
              {"state", server_state(parts_.machine, monotonic_now())},
              {"summary", parts_.summary()},
              {"pid", getppid()},
              {"version", embedded::version},
              {"uptime_s", to_seconds(monotonic_now() - since_)},
              {"slice", parts_.backend.has_units() ? Json(config::slice_name(spec.name)) : Json()},
              {"sidecars", Json::array()},
              {"hosted_server", nullptr},
              {"sessions", parts_.sessions.describe()}};
  uint64_t sum = 0;
  for (const Json& session : status["sessions"]) sum += session.value("memory_bytes", uint64_t{0});
  for (const lifecycle::Service& service : parts_.machine.services()) {
    Json entry = describe(service);
    sum += entry["memory_bytes"].get<uint64_t>();
    (service.definition.is_hosted() ? status["hosted_server"] : status["sidecars"].emplace_back()) =
        std::move(entry);
  }
  const host::Meter slice = parts_.backend.server_meter();
  const auto charged = slice.charged();
  status["memory_bytes"] = charged.value_or(sum);
  status["memory_source"] = charged || sum == 0 ? "cgroup" : "pss";
  status["memory_max_bytes"] =
      spec.memory_max ? Json(host::to_bytes(*spec.memory_max)) : or_null(slice.limit());
  return status;
}

}  // namespace sidecard::supervisor
