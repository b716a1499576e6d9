#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "lifecycle/machine.h"
#include "lifecycle/room.h"

namespace sidecard::lifecycle {
namespace {

// Memory can come free without any event of ours.
constexpr Duration measuring_pause = 100ms;

}  // namespace

void Machine::on(const event::Tick& /*tick*/) {
  for (Service& service : services_) {
    const auto deadline = service.idle_deadline();
    if (deadline && *deadline <= now_)
      unload(service, {false, "had no call for " + format_duration(*service.spec().idle_timeout)});
  }
}

void Machine::unload(Service& service, Unloads::Cause cause) {
  service.goal = Goal::idle;
  ++(cause.evicted ? service.unloads.evicted : service.unloads.idle);
  effects_.emplace_back(effect::Note{service.name(), "is unloaded: it " + cause.message});
  service.unloads.last = std::move(cause);
}

bool Machine::wait_for_room(Service& service) {
  if (!service.definition.is_on_demand() && service.runs.empty()) return false;
  if (!service.wants_room_since) {
    service.wants_room_since = now_;
    measure_not_before_ = {};
  }
  if (now_ < measure_not_before_) {
    wake_at(measure_not_before_);
  } else if (!std::exchange(measuring_, true)) {
    effects_.emplace_back(effect::MeasureRoom{});
  }
  return true;
}

void Machine::on(const event::Weighed& weighed) {
  const auto [service, run] = locate(weighed.run);
  if (run != nullptr) service->record_working_set(*run, weighed.working_set);
}

void Machine::on(const event::RoomMeasured& measured) {
  measuring_ = false;
  measure_not_before_ = now_ + measuring_pause;
  std::vector<Service*> applicants;
  for (Service& service : services_) {
    for (Run& run : service.runs) {
      const auto found = measured.working_sets.find(run.id);
      if (found != measured.working_sets.end()) service.record_working_set(run, found->second);
    }
    if (service.wants_room_since) applicants.push_back(&service);
  }
  std::ranges::stable_sort(applicants, {}, &Service::wants_room_since);

  Room room(services_, measured);
  for (Service* const service : applicants) {
    const Room::Verdict verdict = room.request(*service);
    for (const size_t evicted : verdict.evictions) {
      unload(services_[evicted], {true, fmt::format("had to make room for {}, which needs {}",
                                                    service->name(), format_bytes(verdict.need))});
    }
    service->outlook.has_room = verdict.answer == Room::Answer::start;
    const bool timed_out = now_ >= *service->wants_room_since + service->spec().readiness_timeout;
    if (service->outlook.has_room || (verdict.answer == Room::Answer::wait && !timed_out)) continue;
    const char* cause =
        verdict.answer == Room::Answer::wait ? "the other sidecars stayed busy"
        : service->runs.empty()
            ? "unloading others would not be enough"
            : "two copies do not fit side by side; stop it first, or give it a memory_max that fits";
    // Busy neighbours pass by themselves, but a sidecar that can never fit needs an operator.
    if (service->runs.empty()) service->recovery.cannot_load = verdict.answer == Room::Answer::never;
    failed(*service, nullptr,
           {Reason::no_room, fmt::format("has no room: it needs {}, {} is free, and {}",
                                         format_bytes(verdict.need), format_bytes(verdict.free), cause)});
  }
}

}  // namespace sidecard::lifecycle
