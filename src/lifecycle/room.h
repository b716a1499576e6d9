#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "lifecycle/events.h"
#include "lifecycle/service.h"

namespace sidecard::lifecycle {

// Shares one measurement of the free memory out among the sidecars that want to start.
class Room {
 public:
  enum class Answer { start, wait, never };
  struct Verdict {
    Answer answer = Answer::start;
    uint64_t need = 0;
    uint64_t free = 0;
    std::vector<size_t> evictions;  // To be unloaded before the next request.
  };

  Room(const std::vector<Service>& services, const event::RoomMeasured& measured);

  Verdict request(const Service& service);

 private:
  [[nodiscard]] uint64_t limit_of(const Service& service) const;
  [[nodiscard]] uint64_t known_need(const Service& service) const;
  [[nodiscard]] uint64_t likely_need(const Service& service) const;
  [[nodiscard]] uint64_t reclaimable_for(const Service& applicant) const;
  void evict_for(Verdict& verdict);

  const std::vector<Service>& services_;
  uint64_t physical_;
  uint64_t largest_on_demand_ = 0;
  uint64_t free_;
  uint64_t leaving_ = 0;  // Held by runs that are on their way out.
  // Held by or promised to on-demand runs, which will be idle some day.
  std::map<const Service*, uint64_t> reclaimable_;
  bool unknown_is_loading_ = false;
};

}  // namespace sidecard::lifecycle
