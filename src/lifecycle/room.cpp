#include "lifecycle/room.h"

#include <algorithm>
#include <set>

namespace sidecard::lifecycle {
namespace {

// Returns what was missing.
uint64_t take_from(uint64_t& pool, uint64_t amount) {
  const uint64_t taken = std::min(pool, amount);
  pool -= taken;
  return amount - taken;
}

}  // namespace

Room::Room(const std::vector<Service>& services, const event::RoomMeasured& measured)
    : services_(services), physical_(measured.physical), free_(measured.available) {
  for (const Service& service : services) {
    if (service.definition.is_on_demand())
      largest_on_demand_ = std::max(largest_on_demand_, service.footprint.bytes);
  }
  for (const Service& service : services) {
    for (const Run& run : service.runs) {
      if (run.stage > Run::Stage::serving || !service.is_wanted()) {
        leaving_ += run.working_set;
        continue;
      }
      // What a run has yet to load is spoken for.
      const bool loads = run.stage == Run::Stage::loading;
      const uint64_t size = loads ? std::max(run.working_set, likely_need(service)) : run.working_set;
      take_from(free_, size - run.working_set);
      if (!service.definition.is_on_demand()) continue;
      reclaimable_[&service] += size;
      unknown_is_loading_ = unknown_is_loading_ || (loads && known_need(service) == 0);
    }
  }
}

// 0 if it has none.
uint64_t Room::limit_of(const Service& service) const {
  const auto& limit = service.spec().limits.memory_max;
  if (!limit) return 0;
  return limit->is_share ? physical_ / 10000 * limit->value : limit->value;
}

// 0 if there is only a guess. A copy that serves must not pay for a wrong one, so beside it, its size binds.
uint64_t Room::known_need(const Service& service) const {
  const auto [basis, bytes] = service.footprint;
  const uint64_t limit = limit_of(service);
  if (basis == Footprint::Basis::inherited && !service.is_serving()) return 0;
  if (basis == Footprint::Basis::unknown || basis == Footprint::Basis::outgrown) return limit;
  return limit > 0 ? std::min(bytes, limit) : bytes;
}

// One that has never run and has no limit is taken to be like the largest of its kind. If it has proved
// that wrong, it gets all there is.
uint64_t Room::likely_need(const Service& service) const {
  if (const uint64_t known = known_need(service); known > 0) return known;
  if (const uint64_t limit = limit_of(service); limit > 0) return limit;
  if (service.footprint.basis == Footprint::Basis::inherited) return service.footprint.bytes;
  if (!service.definition.is_on_demand()) return 0;
  return service.footprint.basis == Footprint::Basis::outgrown ? physical_ : largest_on_demand_;
}

// What the applicant or a sidecar that always runs depends on will never be unloaded for it.
uint64_t Room::reclaimable_for(const Service& applicant) const {
  std::set<const Service*> pinned;
  std::vector<const Service*> pinning{&applicant};
  for (const Service& service : services_) {
    if (!service.definition.is_on_demand() && service.is_wanted()) pinning.push_back(&service);
  }
  for (size_t next = 0; next < pinning.size(); ++next) {
    for (const size_t index : pinning[next]->dependencies) {
      if (pinned.insert(&services_[index]).second) pinning.push_back(&services_[index]);
    }
  }
  uint64_t sum = 0;
  for (const auto& [service, size] : reclaimable_) sum += pinned.contains(service) ? 0 : size;
  return sum;
}

Room::Verdict Room::request(const Service& service) {
  Verdict verdict{.need = likely_need(service), .free = free_};
  const bool guessed = known_need(service) == 0;
  // Under a limit, sidecars of unknown size load one at a time, so that the next can go by the first.
  if (guessed && unknown_is_loading_ && service.definition.deployment->spec.memory_max &&
      service.runs.empty()) {
    verdict.answer = Answer::wait;
    return verdict;
  }
  const bool may_evict = service.runs.empty();  // A replacement that does not fit changes nothing.
  const uint64_t attainable = free_ + leaving_ + (may_evict ? reclaimable_for(service) : 0);
  if (guessed) verdict.need = std::min(verdict.need, attainable);  // A guess is no reason to refuse.
  if (verdict.need > attainable) {
    verdict.answer = Answer::never;
    return verdict;
  }
  if (verdict.need > free_) {
    verdict.answer = Answer::wait;
    if (may_evict) evict_for(verdict);
    if (verdict.need <= free_ + leaving_) take_from(leaving_, take_from(free_, verdict.need));
    return verdict;
  }
  take_from(free_, verdict.need);
  if (service.definition.is_on_demand()) reclaimable_[&service] += verdict.need;
  unknown_is_loading_ = unknown_is_loading_ || guessed;
  return verdict;
}

void Room::evict_for(Verdict& verdict) {
  std::vector<size_t> idle;
  for (size_t index = 0; index < services_.size(); ++index) {
    if (services_[index].is_unloadable()) idle.push_back(index);
  }
  std::ranges::stable_sort(idle, {}, [this](size_t index) { return services_[index].calls.last; });
  for (const size_t index : idle) {
    if (verdict.need <= free_ + leaving_) return;
    const uint64_t size = services_[index].run_in(Run::Stage::serving)->working_set;
    take_from(reclaimable_[&services_[index]], size);
    leaving_ += size;
    verdict.evictions.push_back(index);
  }
}

}  // namespace sidecard::lifecycle
